"""Votes that come in a file, or on a sheet, for the models of a sweep."""

from itertools import combinations

import pytest

import mtjudge
from support import THREE, invoke, write_jsonl
from voters import read_sheet


def test_votes_join_called_models_only_with_their_answers_or_the_users_word(lab):
    lab.questions([{"question_id": n, "turns": [f"What is {n} squared?"]} for n in range(10)])
    lab.run(models=THREE, modes=["pairwise-all"], orders="one")
    said = {(r["question_id"], r["model"]): r["text"] for r in lab.db.sql("from answers")}
    plain = [
        {"question_id": n, "model_a": a, "model_b": b, "winner": "model_b"}
        for n in range(10)
        for a, b in combinations(["weak", "fair", "good"], 2)
    ]

    def take(voter, rows, *flags):
        file = write_jsonl(lab.folder / "votes.jsonl", [row | {"voter": voter} for row in rows])
        done = invoke("import", file, "--bench", "small", "--db", lab.db.path, *flags)
        stored = lab.db.sql(f"select model_a || model_b as pair from votes where voter = '{voter}'")
        return done.stderr, ["@" in row["pair"] for row in stored]

    def with_answers(row, end):
        texts = (said[str(row["question_id"]), row[f"model_{side}"]] + end for side in "ab")
        return row | dict(zip(("answer_a", "answer_b"), texts, strict=True))

    notice, apart = take("p", plain)
    assert "kept apart, under fair@v2, good@v2, weak@v2" in notice and apart == [True] * 30
    assert take("q", [with_answers(row, "\r\n") for row in plain])[1] == [False] * 30
    assert take("r", [with_answers(row, "!") for row in plain], "--random-votes")[1] == [True] * 30
    foreign = [*plain, plain[0] | {"model_a": "stranger"}]
    assert take("s", foreign, "--random-votes")[1] == [True] * 31
    with pytest.raises(mtjudge.InputError, match="30 votes with no record"):
        lab.db.results(corrected=True)

    # The remedy moves the votes that were kept apart, and they stay there.
    assert take("p", plain, "--random-votes")[1] == take("p", plain)[1] == [False] * 30
    found = {r["model"]: (r["win_rate"], r["voted"]) for r in lab.db.results(corrected=True)}
    assert found == {"weak": (0, 20), "fair": (0.5, 20), "good": (1, 20)}

    # With one order too, a sheet is drawn from all the judge's matches.
    lab.db.ballots(sheet := lab.folder / "sheet.csv", n=50)
    assert len(read_sheet(sheet)) == 30
