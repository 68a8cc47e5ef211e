"""Arena-Hard (Li et al., 2024): two games against a baseline, with verdicts on five levels."""

from functools import partial
from typing import NamedTuple

from mtjudge.benches.bench import Bench, PublicBench
from mtjudge.benches.fetch import PinnedFile, fetch
from mtjudge.benches.prompts import GENERAL_PROMPTS, GROUND_RULES
from mtjudge.config.definitions import BenchDefaults, Prompt, Question
from mtjudge.tables import read_rows

_UPSTREAM = (
    "https://raw.githubusercontent.com/lmarena/arena-hard-auto/"
    "196f6b826783b3da7310e361a805fa36f0be83f3/data"
)


class _Release(NamedTuple):
    version: str
    questions_sha256: str
    baselines: dict[str, str]
    answers_sha256: dict[str, str]
    answer_cap: int
    judge_cap: int

    def file(self, path: str, sha256: str) -> PinnedFile:
        url = f"{_UPSTREAM}/arena-hard-{self.version}/{path}"
        return PinnedFile(f"arena_hard/{self.version}/{path}", sha256, url)


_RELEASES = (
    _Release(
        "v0.1",
        "2650242d2883f22b2abd498f273b6a7e02253cce533f5c91a858e1d44aa3002f",
        {"arena-hard-v0.1": "gpt-4-0314"},
        {"gpt-4-0314": "0f6abc84de4600fde987d9db70f838f4ecdbd27a2f1f4058c12aa322a6f791b2"},
        answer_cap=4096,
        judge_cap=4096,
    ),
    _Release(
        "v2.0",
        "a75cef6623db6b27aec810497b059f0659705d7ff48dcbccc5bd5b130728ac73",
        {"hard_prompt": "o3-mini-2025-01-31", "creative_writing": "gemini-2.0-flash-001"},
        {"o3-mini-2025-01-31": "c23a7c255eead99f7f86ad48aa1d8ccdb5b3334f2097e0e1e09184df87265e03"},
        answer_cap=8192,
        judge_cap=16_000,
    ),
)

_TASK = (
    "Two AI assistants, A and B, answered the same request. You decide which answer is better, "
    "and by how much. The order in which they are shown means nothing."
)
_SOLVE_FIRST = (
    "Before you read closely, work out an answer of your own and write it down. Hold each of "
    "theirs against it, and point out and put right whatever they get wrong."
)
_WEIGH = (
    "Look for errors first. Then ask whether each answer gives the user what they wanted, keeps to "
    "the point, and wastes no words. Where the request could mean several things, asking which is "
    "better than guessing. Credit originality where the request calls for it, and note anything "
    "of weight that an answer leaves out."
)
_CONCLUDE = (
    "End with a line of the form 'Verdict: LABEL', with exactly one of these labels:\n"
    "[[A>>B]] if A is much better\n"
    "[[A>B]] if A is a little better\n"
    "[[A=B]] if they are about as good\n"
    "[[B>A]] if B is a little better\n"
    "[[B>>A]] if B is much better"
)
_TEMPLATE = (
    "<request>\n{question}\n</request>\n\n"
    "<answer_a>\n{answer_a}\n</answer_a>\n\n"
    "<answer_b>\n{answer_b}\n</answer_b>"
)


def _prompt(*steps: str) -> Prompt:
    return Prompt(system="\n\n".join([_TASK, *steps, GROUND_RULES, _CONCLUDE]), template=_TEMPLATE)


def _load(name: str, release: _Release, question_file: PinnedFile) -> Bench:
    [path] = fetch([question_file])
    questions = []
    for _, row in read_rows(path):
        tags = (row["subcategory"],) if "subcategory" in row else ()
        questions.append(Question(row["uid"], row["category"], (row["prompt"],), tags=tags))
    prompts = {"single": GENERAL_PROMPTS["single-v1"], "pair": _prompt(_SOLVE_FIRST, _WEIGH)}
    if "creative_writing" in release.baselines:
        prompts["pair:creative_writing"] = _prompt(_WEIGH)
    defaults = BenchDefaults(
        prompts=prompts,
        scale=(1, 10),
        answer_params={"temperature": 0, "max_tokens": release.answer_cap},
        category_temperatures={},
        judge_params={"temperature": 0, "max_tokens": release.judge_cap},
        modes=("pairwise-baseline",),
        baselines=release.baselines,
        weighted=True,
        caveat="The judge prompt is mtjudge's own wording, so these are not the paper's scores. "
        "To use the official text, give it to the judge as 'prompts'.",
    )
    published = {
        model: partial(_answers, release.file(f"model_answer/{model}.jsonl", sha256))
        for model, sha256 in release.answers_sha256.items()
    }
    return Bench(name, name, questions, defaults, published=published)


def _answers(file: PinnedFile) -> dict[str, str]:
    [path] = fetch([file])
    return {row["uid"]: row["messages"][-1]["content"]["answer"] for _, row in read_rows(path)}


def _public(release: _Release) -> tuple[str, PublicBench]:
    name = f"arena-hard-{release.version}"
    file = release.file("question.jsonl", release.questions_sha256)
    return name, PublicBench(partial(_load, name, release, file), file)


BENCHES = dict(map(_public, _RELEASES))
