"""Answers whose right verdict or grade is known: JudgeBench's, LLMBar's or those in a file."""

import gzip
import json
from pathlib import Path
from urllib.parse import quote

from mtjudge.benches.fetch import PinnedFile, fetch
from mtjudge.benches.files.labelled_files import Item, LabelledSet, item_of, read_labelled
from mtjudge.config.definitions import Question
from mtjudge.errors import InputError, suggest
from mtjudge.tables import stem

_GITHUB = "https://raw.githubusercontent.com"
_JUDGEBENCH = PinnedFile(
    "judgebench/gpt.jsonl",
    "d5106306b38dead1b2e964ecf5534a3e7b2fc4b8d3b8da327599edfcebd76042",
    f"{_GITHUB}/ScalerLab/JudgeBench/e2c52c284e735e139b3daa61c206ee208f36c461/data/"
    + quote("dataset=judgebench,response_model=gpt-4o-2024-05-13.jsonl"),
)
_SOURCES = {
    "mmlu-pro": "knowledge",
    "livebench-reasoning": "reasoning",
    "livebench-math": "math",
    "livecodebench": "coding",
}
_LLMBAR_URL = f"{_GITHUB}/princeton-nlp/LLMBar/900616bff90b6c6c8e1681f7d079250637c55992"
_LLMBAR = {
    "Natural": "f7127b7aa78104cb8e03a2b1b3ac0077e95b125714dd441a8ee63666145a3375",
    "Adversarial/Neighbor": "6712c7eda6342602e0bc7c06c282fa95e2110d4e741a284026a62d937f9780a0",
    "Adversarial/GPTInst": "1002425f73c2cf54b6e6de99bce3f6c60fa2a17d13194772e37d7481c1351d42",
    "Adversarial/GPTOut": "1ff56e520d7607750a9866a3be0f5b850392ca4477a1f69d80f32bd3e310f561",
    "Adversarial/Manual": "0d9598769a39cdbbd265778c37e49939d41d5f76dcfb17bd75dcfa07516d3837",
}
_OF_CALLS = "Accuracy is the share of right verdicts, over both orders."
_METRICS = {
    "judgebench": "A pair is right if its two orders favour the right answer on balance, so a coin "
    "scores 25%.",
    "llmbar": f"{_OF_CALLS} A coin scores 50%.",
}
_OF_GRADES = "A grade is right if it passes or fails as labelled, or lies within a ninth of the "
_OF_GRADES += "scale from the label."


def how_scored(name: str, has_pairs: bool) -> list[str]:
    """Return what a reader needs to know of an accuracy on this set."""
    if name in _METRICS:
        return [
            _METRICS[name],
            "These pairs are public, so a judge may have seen them in training.",
        ]
    return [_OF_CALLS if has_pairs else _OF_GRADES]


def load_set(written: str) -> LabelledSet:
    """Return the public set of this name, or else read the file."""
    if (name := written.lower()) in _PUBLIC:
        return LabelledSet(name, _PUBLIC[name]())
    if not (path := Path(written).expanduser()).is_file():
        raise InputError(f"--set: '{written}' is no file or public set. {suggest(name, _PUBLIC)}")
    # A public set's name brings its metric, and must never stand for other pairs.
    is_taken = stem(path).lower() in _PUBLIC
    return read_labelled(path, f"{stem(path)}-file" if is_taken else stem(path))


def _judgebench() -> list[Item]:
    [file] = fetch([_JUDGEBENCH])
    items = []
    for row in map(json.loads, _content(file).splitlines()):
        [subset] = (name for start, name in _SOURCES.items() if row["source"].startswith(start))
        question = Question(row["pair_id"], subset, (row["question"],))
        items.append(item_of(question, (row["response_A"], row["response_B"]), row["label"][0]))
    return items


def _llmbar() -> list[Item]:
    items = []
    for folder, sha256 in _LLMBAR.items():
        subset, url = Path(folder).name, f"{_LLMBAR_URL}/Dataset/LLMBar/{folder}/dataset.json"
        [file] = fetch([PinnedFile(f"llmbar/{subset}.json", sha256, url)])
        for number, row in enumerate(json.loads(_content(file))):
            question = Question(f"{subset}-{number}", subset, (row["input"],))
            answers = row["output_1"], row["output_2"]
            items.append(item_of(question, answers, "AB"[row["label"] - 1]))
    return items


def _content(file: Path) -> bytes:
    return gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()


_PUBLIC = {"judgebench": _judgebench, "llmbar": _llmbar}
