"""The script show_result, which lays out a file of judgments as pandas would print it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean

from mtjudge.display import counted, name_lines
from mtjudge.errors import InputError, refuse, some, suggest
from mtjudge.interop import layout
from mtjudge.interop.result_file import ResultFile

_DOUBTS = ("other_score", "other_winner", "doubtful_scale", "parts_left_out")
_OUTCOMES = {("first", "second"): "win", ("second", "first"): "loss"}

Tables = tuple[str, dict[str, int]]
"""The text to print, and the number of results that each model's figures rest on."""


def judgment_file(bench_name: str, judge: str, mode: str) -> Path:
    kind = "single" if mode == "single" else "pair"
    return layout.bench_folder(bench_name) / layout.JUDGMENTS / f"{judge}_{kind}.jsonl"


def find_judgments(bench_name: str, judge: str, mode: str) -> Path:
    """Return the judge's file, which gen_judgment names without the provider."""
    path = judgment_file(bench_name, judge, mode)
    bare = judgment_file(bench_name, judge.partition("/")[2] or judge, mode)
    return bare if bare.exists() and not path.exists() else path


def describe_counts(counts: Mapping[str, int]) -> Iterator[str]:
    models: defaultdict[int, list[str]] = defaultdict(list)
    for model, count in sorted(counts.items()):
        models[count].append(model)
    for count in sorted(models, reverse=True):
        yield f"Resting on {counted(count, 'result')}: {some(models[count])}"


def describe_notes(file: ResultFile) -> Iterator[str]:
    """Yield a line for each kind of row that does not count, or that casts doubt on a figure."""
    for note, lines in file.notes.items():
        if note.effect != "kept" or note.code in _DOUBTS:
            rows = counted(len(lines), "row")
            yield f"{file.path}: {note.effect}, {rows}: {note.cause} ({name_lines(sorted(lines))})"


def show_scores(file: ResultFile, model_list: Sequence[str], by_turn: bool) -> Tables:
    _check(file, "grades", model_list)
    scores: defaultdict[int | None, defaultdict[str, list[float]]]
    scores = defaultdict(lambda: defaultdict(list))
    for _, grade in file.entries():
        if grade.score is not None and (not model_list or grade.model in model_list):
            for turn in (grade.turn, None):
                scores[turn][grade.model].append(grade.score)
    titles = {1: "First turn"} | ({2: "Second turn", None: "Average"} if by_turn else {})
    tables = []
    for turn, title in titles.items():
        means = {model: {"score": fmean(each)} for model, each in scores[turn].items()}
        tables.append(f"\n########## {title} ##########\n{as_pandas_prints(means, turn)}")
    counts = {model: len(each) for model, each in scores[None if by_turn else 1].items()}
    return "\n".join(tables), counts


def show_win_rates(file: ResultFile, model_list: Sequence[str], baseline: str | None) -> Tables:
    _check(file, "verdicts", [*model_list, *filter(None, [baseline])])
    outcomes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for item in file.items:
        games = [game for game in item.entries if game.choice]
        players = {game.model for game in games}
        chosen = not model_list or players <= {*model_list, baseline}
        if len(games) == 2 and chosen and baseline in (None, *players):
            for own, other in (games, games[::-1]):
                outcomes[own.model][_OUTCOMES.get((str(own.choice), str(other.choice)), "tie")] += 1
    outcomes.pop(baseline or "", None)
    rows = {
        model: {outcome: counts[outcome] for outcome in ("win", "loss", "tie")}
        | {
            "win_rate": counts["win"] / counts.total(),
            "loss_rate": counts["loss"] / counts.total(),
            "win_rate_adjusted": (counts["win"] + counts["tie"] / 2) / counts.total(),
        }
        for model, counts in outcomes.items()
    }
    return as_pandas_prints(rows), {model: counts.total() for model, counts in outcomes.items()}


def _check(file: ResultFile, kind: str, models: Sequence[str]) -> None:
    if file.kind != kind:
        raise InputError(f"{file.path}: holds {file.kind}, not {kind}. Check --mode.")
    if len(judges := sorted({entry.judge for _, entry in file.entries()})) > 1:
        raise InputError(
            f"{file.path}: mixes the judges {some(judges)}. To see each: mtjudge import, and then "
            "mtjudge results."
        )
    known = {entry.model: None for _, entry in file.entries()}
    absent = [model for model in models if model not in known]
    refuse([f"{file.path}: has no row of '{model}'. {suggest(model, known)}" for model in absent])


def as_pandas_prints(rows: Mapping[str, Mapping[str, float]], turn: int | None = None) -> str:
    """Lay out rows by their last column, highest first. Unlike pandas, cut nothing out."""
    if not rows:
        return "No results."
    fields = list(next(iter(rows.values())))
    models = sorted(sorted(rows), key=lambda model: -rows[model][fields[-1]])
    index = [["", "model", *models], *([["", "turn", *[str(turn)] * len(models)]] if turn else [])]
    figures = [[field, "", *_figures([rows[m][field] for m in models])] for field in fields]
    columns = [[cell.ljust(max(map(len, column))) for cell in column] for column in index]
    columns += [[cell.rjust(max(map(len, column)) + 1) for cell in column] for column in figures]
    return "\n".join(" ".join(line) for line in zip(*columns, strict=True))


def _figures(values: Sequence[float]) -> list[str]:
    """Format with six decimals, less the zeros that all the values end in."""
    if all(isinstance(value, int) for value in values):
        return list(map(str, values))
    places = max(1, *(len(f"{value:.6f}".rstrip("0").partition(".")[2]) for value in values))
    return [f"{value:.{places}f}" for value in values]
