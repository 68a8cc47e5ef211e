"""Judging for the clients that have no bench of their own. Texts are as long as MT-Bench's."""

import random
from itertools import permutations
from typing import Any

_VOCABULARY = (
    "river stone market letter winter engine garden number window travel "
    "is of on to and with under before slowly never small bright carries finds"
)
_TURN_1 = "Question: {question}\n\nA: {answer_a}\n\nB: {answer_b}"
_TURN_2 = (
    "Questions: {question_1}\n{question_2}\n\n"
    "A: {answer_a_1}\n{answer_a_2}\n\nB: {answer_b_1}\n{answer_b_2}"
)


def judging_job(models: int, questions: int) -> dict[str, Any]:
    """Return every pair in both orders for two turns, both as prompts and as their parts."""
    rng, words = random.Random(0), _VOCABULARY.split()

    def turns(fewest_words: int, most_words: int) -> list[str]:
        sizes = (rng.randint(fewest_words, most_words) for _ in range(2))
        return [" ".join(rng.choices(words, k=size)) for size in sizes]

    system = f"End with [[A]], [[B]] or, for a tie, [[C]]. {turns(140, 140)[0]}"
    asked = [turns(10, 60) for _ in range(questions)]
    answers = {f"m{n:02}": [turns(100, 300) for _ in asked] for n in range(models)}
    prompts = []
    for number, question in enumerate(asked):
        for a, b in permutations(answers.values(), 2):
            fields: dict[str, str] = {}
            for name, texts in (
                ("question", question),
                ("answer_a", a[number]),
                ("answer_b", b[number]),
            ):
                fields |= {name: texts[0], f"{name}_1": texts[0], f"{name}_2": texts[1]}
            prompts += [_TURN_1.format_map(fields), _TURN_2.format_map(fields)]
    return {
        "system": system,
        "prompts": prompts,
        "templates": [_TURN_1, _TURN_2],
        "questions": asked,
        "answers": answers,
    }
