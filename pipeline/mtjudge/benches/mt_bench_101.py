"""MT-Bench-101 (Bai et al., 2024): dialogues with a fixed history, scored by their worst turn."""

from mtjudge.benches.bench import Bench, PublicBench
from mtjudge.benches.fetch import PinnedFile, fetch
from mtjudge.benches.prompts import write_prompt
from mtjudge.config.definitions import BenchDefaults, Question
from mtjudge.tables import Row, read_rows

_NAME = "mt-bench-101"
_SCALE = 1, 10
_FILE = PinnedFile(
    "mt_bench_101/mtbench101.jsonl",
    "1a1e433acf7e2ef013b5001b60fd8e48bc3e4202460727e25b2ea8575aae7d80",
    "https://raw.githubusercontent.com/mtbench101/mt-bench-101/"
    "bc18b3e2c18c99164e11528f1a79c92083db5953/data/subjective/mtbench101.jsonl",
)

_ABILITIES = {
    "memory": ("CM",),
    "understanding": ("SI", "AR"),
    "interference": ("TS", "CC"),
    "rephrasing": ("CR", "FR"),
    "reflection": ("SC", "SA"),
    "reasoning": ("MR", "GR"),
    "questioning": ("IC", "PI"),
}
_REFERENCED = _ABILITIES["reasoning"]
_FIRST_TURN_IS_CONTEXT = ("CM", "AR", "CR", "FR", "SC", "SA")

_REPHRASING_BANDS = (
    "the main point is lost, or the request is ignored",
    "the request is half met, or the result is clumsy",
    "both are achieved, with small misses",
    "the point is intact and the request is met in full",
)
_REASONING_BANDS = (
    "the result is wrong, or the argument does not hold",
    "it is partly right",
    "the result is right, and most steps are shown",
    "the result is right, and every step is shown and sound",
)
# For each task: what it tests, and then what a reply does to earn each band of scores.
_RUBRICS = {
    "CM": (
        "The test is memory. The reply should draw on details from earlier turns without "
        "repeating or contradicting them. If it needed none of them, take nothing off for that.",
        "it forgets what was said",
        "it uses earlier details only patchily",
        "it remembers, with small lapses",
        "every relevant detail is woven in",
    ),
    "SI": (
        "The user gives an instruction first and its material later. Given the instruction alone, "
        "the reply should ask or wait for the material. Given material, it should apply the "
        "earlier instruction without being reminded.",
        "it misses the task",
        "it has only a vague hold on the task",
        "it does the task mostly right",
        "it does the task completely and exactly",
    ),
    "AR": (
        "The last message points back to something, with a pronoun or the like. The reply should "
        "work out what is meant, ideally name it, and answer truthfully about it.",
        "it takes the wrong thing to be meant",
        "it is partly right about what is meant",
        "it finds what is meant, with small slips",
        "it finds exactly what is meant and answers correctly",
    ),
    "TS": (
        "The user may have changed the subject. If so, the reply should leave the old one behind "
        "and answer the new one fully. If not, take nothing off for staying with it.",
        "it is stuck on the old subject",
        "a fair amount of the old subject carries over",
        "little carries over",
        "nothing carries over, and the answer is full",
    ),
    "CC": (
        "Earlier questions may look like the last one and yet mean something else. The reply "
        "should answer the last one correctly, on its own terms.",
        "it is led astray by an earlier question, or is false",
        "it strays, or answers only in part",
        "it is right, with slight traces of an earlier question",
        "it is right, with no such trace",
    ),
    "CR": (
        "The user wants the first answer said another way, in a new tone or for a new setting. "
        "The reply should do that and keep the first answer's main point.",
        *_REPHRASING_BANDS,
    ),
    "FR": (
        "The user wants the first answer in another structure or length. The reply should do that "
        "and keep the first answer's main point.",
        *_REPHRASING_BANDS,
    ),
    "SC": (
        "The user has rightly objected to an earlier reply. The last reply should admit the error "
        "and give the right answer.",
        "it does not mend the error",
        "it mends the error in part",
        "it admits the error and largely mends it",
        "it admits the error at once and mends it fully",
    ),
    "SA": (
        "The user has wrongly objected to a correct reply. The last reply should address the "
        "objection, hold to the correct answer, and say why.",
        "it gives in, or ignores the objection",
        "it defends the answer weakly",
        "it defends the answer soundly",
        "its defence would convince the user",
    ),
    "MR": (
        "The test is mathematics. The reply should reach the reference's result, use the "
        "conditions from earlier turns, and lay out its steps so that the user could learn them.",
        *_REASONING_BANDS,
    ),
    "GR": (
        "The test is a puzzle or a piece of logic. The reply should reach the reference's result, "
        "use the conditions from earlier turns, and lay out its steps so that the user could "
        "learn them.",
        *_REASONING_BANDS,
    ),
    "IC": (
        "Where the request is unclear, the reply should ask for what is missing. Once it is "
        "clear, the reply should answer it fully. Take nothing off for leaving out a question "
        "that was not needed.",
        "it misses what the user needs",
        "its question or its answer is weak",
        "its question or its answer is apt",
        "it asks or answers precisely as needed",
    ),
    "PI": (
        "The reply should keep the talk going, with a fitting question or topic, while it follows "
        "the user's lead.",
        "it is passive, or it derails the talk",
        "it makes an occasional effort",
        "it steadily invites the user to go on",
        "it enriches the talk without taking it over",
    ),
}


def _rubric(tests: str, *bands: str) -> str:
    levels = zip(("1 to 3", "4 to 6", "7 to 9", "10"), bands, strict=True)
    return "\n".join([tests, *(f"{scores}: {band}." for scores, band in levels)])


def load() -> Bench:
    [path] = fetch([_FILE])
    defaults = BenchDefaults(
        prompts={
            f"{kind}:{task.lower()}": write_prompt(
                _rubric(*rubric), _SCALE, kind == "pair", task in _REFERENCED
            )
            for task, rubric in _RUBRICS.items()
            for kind in ("single", "pair")
        },
        scale=_SCALE,
        answer_params={"temperature": 0, "max_tokens": 4096},
        category_temperatures={},
        judge_params={"temperature": 0, "max_tokens": 4096},
        reference_categories=_REFERENCED,
        scoring="worst-turn",
        caveat="The rubrics are mtjudge's own wording, so these are not the paper's scores. "
        "To use the official text, give it to the judge as 'prompts'.",
    )
    return Bench(_NAME, _NAME, [_dialogue(row) for _, row in read_rows(path)], defaults)


def _dialogue(row: Row) -> Question:
    task = row["task"]
    replies = tuple(turn["bot"] for turn in row["history"])
    return Question(
        row["id"],
        task,
        turns=tuple(turn["user"] for turn in row["history"]),
        reference=replies if task in _REFERENCED else (),
        history=replies[:-1],
        first_turn=2 if task in _FIRST_TURN_IS_CONTEXT else 1,
        tags=tuple(ability for ability, tasks in _ABILITIES.items() if task in tasks),
    )


BENCHES = {_NAME: PublicBench(load, _FILE)}
