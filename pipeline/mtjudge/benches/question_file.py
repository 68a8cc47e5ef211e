"""A bench of the user's own: any number of turns, MT-Bench's sampling, and our judge prompts."""

from pathlib import Path

from mtjudge.benches.bench import Bench
from mtjudge.benches.mt_bench import METHOD
from mtjudge.benches.prompts import GENERAL_PROMPTS
from mtjudge.benches.questions import read_questions
from mtjudge.tables import stem

DEFAULTS = METHOD.model_copy(update={"prompts": GENERAL_PROMPTS})


def load(path: Path) -> Bench:
    questions, notices = read_questions(path)
    # In FastChat's layout every bench is a question.jsonl, in a folder that names it.
    name = path.resolve().parent.name if stem(path) == "question" else stem(path)
    return Bench(name, "file", questions, DEFAULTS, notices)
