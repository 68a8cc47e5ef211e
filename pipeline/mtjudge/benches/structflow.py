"""StructFlowBench (Li et al., 2025): dialogues with a fixed history, and a checklist a turn."""

from mtjudge.benches.bench import Bench, PublicBench
from mtjudge.benches.fetch import PinnedFile, fetch
from mtjudge.benches.prompts import GENERAL_PROMPTS, write_prompts
from mtjudge.config.definitions import BenchDefaults, Question, digest
from mtjudge.tables import Row, read_rows

NAME = "structflow"
SCALE = 0, 1
_FILE = PinnedFile(
    "structflow/StructFlowBench.json",
    "583361617349bc0d3e8b8fabebd411490acf5f7768e96ed3d6cd3449243967fa",
    "https://raw.githubusercontent.com/MLGroupJLU/StructFlowBench/"
    "5a65141d21285c2519d82380eeb828c2d70a593d/StructFlowBench.json",
)
_STANDARD = (
    "Judge by the numbered criteria alone, and take each by itself. Each is a question, and is met "
    "only if the answer to it is plainly yes: a doubt, or compliance in part, is a no. The names "
    "c1, c2 and so on mean the first turn of the conversation, the second and so on."
)


def load() -> Bench:
    [path] = fetch([_FILE])
    defaults = BenchDefaults(
        prompts=GENERAL_PROMPTS | write_prompts(_STANDARD, "criteria"),
        scale=SCALE,
        answer_params={"temperature": 0, "max_tokens": 4096},
        category_temperatures={},
        judge_params={"temperature": 0, "max_tokens": 2048},
        checklist_column="checklist",
        caveat="The judge's prompt is mtjudge's own, and the history is sent as messages, "
        "so these are not the paper's scores.",
    )
    return Bench(NAME, NAME, [_dialogue(row) for _, row in read_rows(path)], defaults)


def checklist(turn: Row) -> list[str]:
    return [" ".join(check["content"].split()) for check in turn["constraints"]]


def dialogue_id(turns: list[Row]) -> str:
    """The dialogues have no ids, and a judged file may hold some of them, in any order."""
    return "d" + digest([(turn["user_prompt"].split(), checklist(turn)) for turn in turns])[:8]


def _dialogue(row: Row) -> Question:
    turns = row["whole_conv"]
    return Question(
        dialogue_id(turns),
        row["conv_task"].partition(":")[0],
        turns=tuple(turn["user_prompt"] for turn in turns),
        history=tuple(turn["assistant_answer"] for turn in turns[:-1]),
        meta={
            "checklist": [[*checklist(turn)] for turn in turns],
            "check_types": [[check["type"] for check in turn["constraints"]] for turn in turns],
        },
    )


BENCHES = {NAME: PublicBench(load, _FILE)}
