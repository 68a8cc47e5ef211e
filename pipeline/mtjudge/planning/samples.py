"""Repeated answers: how many samples each model has, and which of them a result shows."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from mtjudge.config.definitions import BenchDefaults, ModelDefinition, Question
from mtjudge.config.value_types import Params
from mtjudge.display import counted
from mtjudge.errors import some
from mtjudge.judging.requests import answer_params
from mtjudge.store.keys import Conversation, Lineup, ResultKey


class Samples(dict[int, int]):
    """The number of samples, by model id."""

    def of_lineup(self, model_id: int, opponent_id: int) -> range:
        """Return the samples that are answered, graded or played."""
        return range(1, max(self[model_id], self.get(opponent_id, 1)) + 1)

    def shown(self, of: Lineup | ResultKey) -> list[tuple[int, int]]:
        """Return each model with its sample. One that has too few reuses its own in turn."""
        ids = (of.model_id, of.opponent_id) if of.opponent_id else (of.model_id,)
        return [(id_, (of.sample - 1) % self[id_] + 1) for id_ in ids]

    def conversations(self, key: ResultKey) -> list[Conversation]:
        """Return the conversations that a result's request shows."""
        return [(key.question_key, id_, sample) for id_, sample in self.shown(key)]


def repeats_at_temperature_zero(
    bench: BenchDefaults, repeated: Mapping[str, ModelDefinition], questions: Collection[Question]
) -> Iterator[str]:
    """Yield a notice for the models, among those with several samples, that will hardly vary."""
    example = {(each.category, each.required_temperature): each for each in questions}
    sizes = Counter((each.category, each.required_temperature) for each in questions)
    names_by_count: dict[int, list[str]] = {}
    for name, model in repeated.items():
        params = {kind: answer_params(bench, model, each) for kind, each in example.items()}
        if count := sum(sizes[kind] for kind in params if _is_fixed(params[kind])):
            names_by_count.setdefault(count, []).append(name)
    for count, names in names_by_count.items():
        share = "every question" if count == len(questions) else counted(count, "question")
        yield (
            "Repeats at temperature 0, or with a 'seed', buy little: the answers hardly vary. "
            f"That holds for {some(names)} on {share}. To save them, give a model 'samples: 1'."
        )


def _is_fixed(params: Params) -> bool:
    return params.get("temperature") == 0 or params.get("seed") is not None
