"""FastChat's files of answers, grades and pairwise verdicts: how they are read, then written.

A score or a winner is read as written, whatever the judge's reply says. Rows are written with some
fields that FastChat lacks and ignores, which an import needs in order to give the same figures.
"""

import json
import logging
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import asdict, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import cast

from mtjudge.benches.conversations import replies_in
from mtjudge.benches.files.cells import number
from mtjudge.config.definitions import BenchDefinition, JudgeDefinition, Question, digest
from mtjudge.config.value_types import Scale, read_scale
from mtjudge.config.versions import Versions
from mtjudge.interop import fields, layout
from mtjudge.interop.fields import UnreadableError
from mtjudge.interop.formats import Format
from mtjudge.interop.provenance import with_provenance
from mtjudge.interop.result_file import Entry, FileKind, Item, Note
from mtjudge.judging import method_for, templates
from mtjudge.judging.markers import STRONG, Choice, Context, read_score
from mtjudge.judging.reading import UNUSABLE
from mtjudge.judging.rubrics import USUAL_SCALE
from mtjudge.providers.values import data_url
from mtjudge.store.keys import NOBODY, Conversation
from mtjudge.store.reader import Reader
from mtjudge.tables import Row

_USUAL_BASELINE = "gpt-3.5-turbo"
_COLUMNS = {"model", "model_id", "choices", "judge", "score", "turn"}
_COLUMNS |= {"model_1", "model_2", "g1_winner", "g2_winner"}
_DOUBLE = re.compile(r"\[\[(\d{1,9}(?:\.\d*)?)\]\]")

_MINUS_ONE = Note("score_minus_1", "no value", "the score is -1")
_NO_SCORE = Note("no_score", "no value", "the score is not a number")
_FRACTION = Note("fractional_score", "kept", "the score is not whole")
_LIST = Note("list_score", "kept", "a list of scores; the mean of those on the scale is taken")
_SINGLE_BRACKET = Note("single_bracket_rating", "kept", "the reply has only [n], and no [[n]]")
_CONFLICT = Note("conflicting_ratings", "kept", "the reply has two different [[n]]")
_OTHER_SCORE = Note("other_score", "kept", "the judge's reply ends on another score than the row's")


def _recognise(row: Row) -> FileKind | None:
    if "g1_winner" in row:
        return "verdicts"
    if not fields.has_id(row):
        return None
    if "score" in row and ("model" in row or "judge" in row):
        return "grades"
    return "answers" if "choices" in row else None


def _read_grade(row: Row, scale: Scale | None) -> Item:
    item = fields.item_of(row)
    model = fields.name(row.get("model"), "model")
    grade = fields.with_judge_texts(_judgment(row, item, model), row, item)
    own_scale, scale = row.get("scale"), None if scale == USUAL_SCALE else scale
    try:
        item.scale = read_scale(fields.listed(own_scale) or own_scale) if own_scale else scale
    except ValueError:
        raise UnreadableError("'scale' is not the lowest and the highest score") from None
    several = fields.listed(row.get("score"))
    item.notes += [] if several else _signs_of_a_wrong_score(grade.reply or "")
    scores = [number(each) for each in several or [row.get("score")]]
    item.scores = [] if own_scale else [s for s in scores if s is not None and s != -1]
    low, high = item.scale or USUAL_SCALE
    if valid := [score for score in scores if score is not None and low <= score <= high]:
        grade = grade._replace(score=fmean(valid))
        item.notes += [_LIST] if several else [_FRACTION] if valid[0] % 1 else []
        if not several and _score_in(grade, (low, high)) not in (None, grade.score):
            item.notes.append(_OTHER_SCORE)
    elif scores[0] in (-1, None):
        grade = item.fail(grade, _status(row, "status"), _MINUS_ONE if scores[0] else _NO_SCORE)
    else:
        cause = f"the score is not from {low:g} to {high:g}; for another range, use --scale"
        grade = item.fail(grade, "unparsed", Note("score_out_of_range", "no value", cause))
    # Of several samples, one may fail and the others stand.
    item.entries = [grade if several and valid else fields.unless_call_failed(item, grade)]
    return item


def _read_pair(row: Row, _: object) -> Item:
    """Read the two games, whose winners are already mapped back to model_1 and model_2."""
    item = fields.item_of(row)
    one, two = fields.pair(row, "model_1", "model_2")
    match = _judgment(row, item, one)
    games = {"g1_": (one, two, "model_1", "model_2"), "g2_": (two, one, "model_2", "model_1")}
    for game, (model, opponent, first, second) in games.items():
        if row.get(f"{game}status") == "missing":
            continue
        verdict = match._replace(model=model, opponent=opponent)
        verdict = fields.with_judge_texts(verdict, row, item, game)
        choices: dict[str, Choice] = {first: "first", second: "second", "tie": "tie"}
        if choice := choices.get(str(row.get(f"{game}winner")).strip().lower()):
            weight = STRONG if number(row.get(f"{game}weight")) == STRONG else 1
            verdict = fields.with_choice(item, verdict, choice, weight)
        else:
            verdict = item.fail(verdict, _status(row, f"{game}status"), fields.NO_WINNER)
        item.entries.append(fields.unless_call_failed(item, verdict))
    return item


def _judgment(row: Row, item: Item, model: str) -> Entry:
    named = fields.first(row, *fields.JUDGE_FIELDS)
    judge, prompt, *_ = [*(fields.listed(named) or [named]), row.get("judge_prompt")]
    if "turn" not in row and str(prompt).endswith("-multi-turn"):
        row["turn"] = 2
    turn = fields.turn_of(row, item)
    if question := fields.text(row.get("question")):
        item.asked[turn] = question
    return Entry(turn, model, fields.name(judge, "judge"), prompt_name=fields.text(prompt))


def _status(row: Row, field: str) -> str:
    """Return why a value is missing, which only our own exports say."""
    return str(row[field]) if row.get(field) in ("failed", *UNUSABLE) else "unparsed"


def _score_in(grade: Entry, scale: Scale) -> float | None:
    """Return the score that the reply ends on, even if it is off the scale."""
    reply = grade.reply or ""
    if (last := _DOUBLE.findall(reply)[-1:]) and not scale[0] <= float(last[0]) <= scale[1]:
        return float(last[0])
    return read_score(reply, Context(prompt=grade.prompt or ""), scale)


def _signs_of_a_wrong_score(reply: str) -> list[Note]:
    if doubles := _DOUBLE.findall(reply):
        return [_CONFLICT] if len(set(map(float, doubles))) > 1 else []
    return [_SINGLE_BRACKET] if re.search(r"\[\d{1,9}(\.\d*)?\]", reply) else []


def _spoken(question: Question) -> Question:
    """Nothing comes before a log's greeting, and a file of questions may have no blank turn."""
    if not question.recorded:
        return question
    return replace(question, turns=tuple(t if t.strip() else "..." for t in question.turns))


class StoredBench:
    """The stored results of one bench, as the rows of FastChat's files."""

    def __init__(self, reader: Reader, versions: Versions, bench_id: int) -> None:
        self._reader, self._versions, self._id = reader, versions.by_id, bench_id
        self._defaults = cast("BenchDefinition", self._versions[bench_id].definition).defaults
        self._shown = [*versions.shown("model"), *versions.shown("judge")]
        self.questions = {key: _spoken(q) for key, q in reader.questions(bench_id).items()}

    def files(self) -> Iterator[tuple[str, Iterable[Row]]]:
        """Yield the path of each file within the bench's folder, and its rows."""
        if all(all(question.turns) for question in self.questions.values()):
            yield "question.jsonl", self._question_rows()
        by_name = sorted(self._shown, key=lambda v: (v.name, v.number))
        models = [version.id for version in by_name if version.kind == "model"]
        for version in by_name:
            name, author = layout.file_name(version.label), version.definition
            if version.kind == "model":
                answers = self.answer_rows(version.id)
                yield f"{layout.ANSWERS}/{name}.jsonl", with_provenance(answers, author)
            elif version.kind == "judge":
                grades = self.grade_rows(version.id, models)
                pairs = self.pair_rows(version.id, self._baseline_last(version.id, models))
                yield f"{layout.JUDGMENTS}/{name}_single.jsonl", with_provenance(grades, author)
                yield f"{layout.JUDGMENTS}/{name}_pair.jsonl", with_provenance(pairs, author)
        votes = self._reader.dicts("fastchat.votes", bench=self._id)
        yield f"{layout.JUDGMENTS}/votes.jsonl", votes

    def _baseline_last(self, judge_id: int, models: list[int]) -> list[int]:
        """Put last the model with the most opponents: FastChat needs a baseline as model_2."""
        met = dict(self._reader.rows("fastchat.opponents", bench=self._id, judge=judge_id))
        usual = {model for model in models if self._versions[model].name == _USUAL_BASELINE}
        return sorted(models, key=lambda model: (met.get(model, 0), model in usual))

    def _question_rows(self) -> Iterator[Row]:
        for question in self._reader.with_images(self.questions).values():
            given = {name: value for name, value in asdict(question).items() if value or value == 0}
            del given["id"]
            if question.first_turn == 1:
                del given["first_turn"]
            if question.recorded and question.first_turn > 1:
                given["history"] = [text for text, _ in replies_in(question)[:-1]]
            if question.images:
                given["images"] = [[*map(data_url, own)] for own in question.images]
            meta = given.pop("meta", {})
            yield {"question_id": _id(question)} | given | meta

    def answer_rows(self, model_id: int) -> Iterator[Row]:
        """Yield a row for each question. A failed turn is left out, or null before a later one."""
        said: dict[int, dict[int, Row]] = {key: {} for key in self.questions}
        for result in self._results(NOBODY, [model_id], pairwise=False):
            if result["status"] in ("ok", "empty"):
                said[result["question_key"]][result["turn"]] = result
        answers = self._reader.answers([(key, model_id, 1) for key in said])
        for key, results in ((key, results) for key, results in said.items() if results):
            numbers = range(1, max(results) + 1)
            turns = [results[n]["text"] or "" if n in results else None for n in numbers]
            details = [getattr(answers[key, model_id, 1].get(n), "details", None) for n in numbers]
            yield {
                "question_id": _id(self.questions[key]),
                "answer_id": digest([key, turns])[:22],
                "model_id": self._versions[model_id].label,
                "choices": [{"index": 0, "turns": turns}],
                "tstamp": results[numbers[-1]]["tstamp"],
            } | _non_empty(
                truncated_turns=[n for n, result in results.items() if result["truncated"]],
                missing_turns=[n for n in numbers if n not in results],
                details=any(details) and details,
            )

    def grade_rows(self, judge_id: int, model_ids: Collection[int]) -> Iterator[Row]:
        scale = getattr(self._versions[judge_id].definition, "scale", None)
        for grade in self._results(judge_id, model_ids, pairwise=False):
            name, prompt = self._prompt(judge_id, grade)
            score = -1 if grade["score"] is None else grade["score"]
            yield {
                "question_id": _id(self.questions[grade["question_key"]]),
                "model": self._versions[grade["model_id"]].label,
                "judge": [self._versions[judge_id].label, name],
                "user_prompt": prompt,
                "judgment": grade["reply"],
                "score": score if score % 1 else int(score),
                "turn": grade["turn"],
                "tstamp": grade["tstamp"],
            } | _non_empty(status=score == -1 and grade["status"], scale=scale)

    def pair_rows(self, judge_id: int, model_ids: list[int]) -> Iterator[Row]:
        """Yield a row for each match, with the earlier of the two in `model_ids` as model_1."""
        verdicts = self._results(judge_id, model_ids, pairwise=True)
        for (key, turn, pair), games in groupby(verdicts, _match):
            shown_first = {game["model_id"]: game for game in games}
            one, two = sorted(pair, key=model_ids.index)
            some_game = next(iter(shown_first.values()))
            yield {
                "question_id": _id(self.questions[key]),
                "model_1": self._versions[one].label,
                "model_2": self._versions[two].label,
                "judge": [self._versions[judge_id].label, self._prompt(judge_id, some_game)[0]],
                **self._game(judge_id, shown_first.get(one), 1),
                **self._game(judge_id, shown_first.get(two), 2),
                "turn": turn,
                "tstamp": max(game["tstamp"] for game in shown_first.values()),
            }

    def _game(self, judge_id: int, verdict: Row | None, number: int) -> Row:
        game: Row = {"winner": "error", "status": "missing"}
        if verdict:
            winners = {"first": f"model_{number}", "second": f"model_{3 - number}", "tie": "tie"}
            game = {
                "winner": winners.get(verdict["choice"], "error"),
                "user_prompt": self._prompt(judge_id, verdict)[1],
                "judgment": verdict["reply"],
            } | _non_empty(
                status=verdict["status"] != "ok" and verdict["status"],
                weight=verdict["weight"] != 1 and verdict["weight"],
            )
        return {f"g{number}_{field}": value for field, value in game.items()}

    def _prompt(self, judge_id: int, result: Row) -> tuple[str | None, str | None]:
        """Return the name of the judge's prompt, and the user message that it was sent."""
        judge = self._versions[judge_id].definition
        if not isinstance(judge, JudgeDefinition) or result["is_imported"]:
            return result["prompt_name"], result["prompt"]
        if judge.check:
            return None, None
        key, turn, _ = _match(result)
        question, in_order = self.questions[key], (result["model_id"], result["opponent_id"])
        shown = [question.conversation(self._answers[key, id_, 1], turn) for id_ in in_order if id_]
        reference = templates.reference_for(self._defaults, judge, question)
        case = templates.case_of(question, reference, len(shown) == 2, turn)
        models = [self._versions[id_].definition for id_ in in_order if id_]
        request = method_for(self._defaults, judge, len(shown)).request(question, shown, models)
        return templates.choose(self._defaults, judge, case)[0], request.messages[-1].text

    @cached_property
    def _answers(self) -> dict[Conversation, dict[int, str]]:
        answered = self._reader.rows("fastchat.conversations", bench=self._id)
        return self._reader.answers([(key, model, 1) for key, model in answered])

    def _results(self, judge: int, models: Collection[int], pairwise: bool) -> Iterator[Row]:
        return self._reader.dicts(
            "fastchat.results", bench=self._id, judge=judge, models=[*models], pairwise=pairwise
        )


def _match(result: Row) -> tuple[int, int, frozenset[int]]:
    models = frozenset((result["model_id"], result["opponent_id"]))
    return result["question_key"], result["turn"], models


def _id(question: Question) -> int | str:
    """Return the id as a number where it is one, as FastChat's are."""
    return int(question.id) if re.fullmatch("0|[1-9][0-9]{0,14}", question.id) else question.id


def _non_empty(**values: object) -> Row:
    return {name: value for name, value in values.items() if value}


def as_line(row: Row) -> str:
    """Return a line of JSON in ASCII, because FastChat reads its files in the locale's encoding."""
    return json.dumps(row) + "\n"


def write_lines(path: Path, lines: Iterable[str]) -> int:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        return sum(1 for line in lines if file.write(line))


def _write(reader: Reader, bench: str | None, folder: Path) -> dict[Path, int]:
    versions = reader.versions()
    written = {}
    for version in versions.benches(bench):
        if any(reader.rows("fastchat.later_sample", bench=version.id)):
            logging.getLogger("mtjudge").warning(
                "FastChat judges one answer to a question, so these files hold only the first "
                "sample. For all of them, use --format parquet."
            )
        if any(reader.rows("fastchat.lone_verdict", bench=version.id)):
            logging.getLogger("mtjudge").warning(
                "FastChat needs both orders of a match, so it and `mtjudge import` will count none "
                "that was played in one. For those, use --format parquet."
            )
        own = "mt_bench" if version.name == "mt-bench" else layout.file_name(version.name)
        for name, rows in StoredBench(reader, versions, version.id).files():
            if count := write_lines(folder / own / name, map(as_line, rows)):
                written[folder / own / name] = count
    return written


def _superseded(written: Collection[Path]) -> list[Path]:
    """Find an earlier export's NAME@v1 that is now NAME, or the other way round."""

    def unnumbered(path: Path) -> Path:
        return path.with_name(re.sub(r"@v\d+(?=(_single|_pair)?\.jsonl$)", "", path.name))

    names = set(map(unnumbered, written))
    there = {path for folder in {new.parent for new in written} for path in folder.glob("*.jsonl")}
    return sorted(path for path in there - set(written) if unnumbered(path) in names)


FORMAT = Format(
    recognise=_recognise,
    read={"answers": fields.read_answers, "grades": _read_grade, "verdicts": _read_pair},
    columns=_COLUMNS,
    named_after_file=True,
    write=_write,
    subfolder="data",  # FastChat's scripts look for data/BENCH in the folder that they are run in.
    superseded=_superseded,
)
