"""What the views, the commands and housekeeping make of a model that is measured many times."""

import json
import shutil

import duckdb
import pytest

import mtjudge
from mtjudge.simulator import Completion
from support import error, invoke

MODELS = [
    {"name": "bot", "model": "sim-openai/weak"},
    {"name": "rival", "model": "sim-openai/fair"},
]
HISTORY = "select model, measurement, score, label from score_history where model like 'bot%'"


def measure(lab, label, score, db=None, **keys):
    """The bot's answer names its grade. It beats the rival, who gets a 5, with any higher one."""

    def judge(prompt):
        text = str(prompt)
        if "[[A]]" not in text:
            return Completion(f"Rating: [[{score if 'Worth ' in text else 5}]]")
        is_first = text.index("Worth ") < text.index("Plain.")
        return Completion("[[A]]" if is_first == (score > 5) else "[[B]]")

    lab.unscript()
    lab.script("weak", lambda _: Completion(f"Worth {score}.") if score else error(401))
    lab.script("fair", lambda _: Completion("Plain."))
    lab.script("judge", judge)
    sweep = mtjudge.Sweep(**lab.keys(**{"models": MODELS[:1]} | keys))
    return mtjudge.run(sweep, db or lab.db.path, workers=0, fresh=label)


def accept(db, label):
    with duckdb.connect(db.path) as connection:
        connection.execute(
            "insert into _store.acceptances select model.id, bench.id, now(), 'ann', null from"
            " _store.definitions model, _store.definitions bench"
            " where model.measurement = ? and bench.kind = 'bench'",
            [label],
        )


def test_figures_count_the_latest_measurement_and_the_earlier_ones_stay_in_reach(lab):
    lab.many_questions(2)
    modes = ["single", "pairwise-all"]
    measure(lab, None, 9, models=MODELS, modes=modes)
    measure(lab, "b", 3, models=[MODELS[0], {"name": "rival"}], modes=modes)

    assert lab.sql(HISTORY) == [("bot", None, 9, "bot@v1#1"), ("bot", "b", 3, "bot@v1#2")]
    assert lab.sql("select label from models order by 1") == [("bot",), ("rival",)]
    assert lab.sql("select model, score from scores order by 1") == [("bot", 3), ("rival", 5)]
    rates = "select model, wins, losses, opponents from win_rates order by 1"
    assert lab.sql(rates) == [("bot", 0, 2, 1), ("rival", 2, 0, 1)]
    rated = "select model, matches, stale from ratings order by rating"
    assert lab.sql(rated) == [("bot", 2, False), ("rival", 2, False)]
    assert lab.value("select max(matches) from position_bias") == 2
    assert lab.value("select max(total) from agreement") == 2
    assert lab.sql("select distinct model from grades where score = 9") == [("bot@v1#1",)]
    assert lab.sql("select calls from total_costs where name like 'bot%'") == [(4,)]
    assert lab.sql("select model from candidate_costs order by 1") == [("bot",), ("rival",)]

    def board(**flags):
        rows = lab.db.results(**flags)
        assert all(row["rating"] and not row["notes"] for row in rows)
        return [(row["model"], row["score"], row["wins"]) for row in rows]

    assert board(all_versions=True) == [("rival", 5, 2), ("bot", 3, 0)]
    assert board(run=1) == [("bot@v1#1", 9, 2), ("rival", 5, 0)]
    assert [row["delta"] for row in lab.db.results(against="bot@v1#1")] == [-4, -6]
    first = lab.db.status(run=1)[0]
    assert (first["name"], first["ok"], first["calls"]) == ("bot", 2, 2)
    assert lab.db.show(0, "bot@v1#1")[0]["text"] == "Worth 9."
    assert lab.db.compare("bot@v1#1", "bot")[0]["delta"] == -6
    assert lab.db.compare("bot@v1#1", "bot", on="matches")[0]["delta"] == -1

    written = lab.db.export("out")
    assert not any("#" in row["file"] for row in written)
    lab.db.import_files("out")
    assert lab.value("select count(*) from models") == 2
    mtjudge.rejudge("sim-openai/judge2", mtjudge.Sweep(**lab.keys(models=MODELS)), workers=0)
    assert lab.value("select count(*) from grades where judge = 'judge2'") == 4


def test_a_history_keeps_a_failed_night_and_follows_its_model(lab):
    lab.one_question()
    advice = invoke("results", "--history").stderr
    assert ("matches give none" in advice, "--all-versions" in advice) == (True, False)
    for label, score in (("a", 9), ("b", None), ("c", 4)):
        measure(lab, label, score)
    measure(lab, None, 7, models=[MODELS[0] | {"revision": "2"}])
    accept(lab.db, "a")
    lab.db.rename("bot", "bot2")
    rows = json.loads(invoke("results", "--history", "-m", "bot2", "--format", "json").stdout)
    assert [(r["model"], r["score"], r["graded"], r["is_accepted"]) for r in rows] == [
        ("bot2@v1", 9, 1, True),
        ("bot2@v1", None, 0, False),
        ("bot2@v1", 4, 1, False),
        ("bot2", 7, 1, False),
    ]
    assert "bot2@v1#3" in invoke("results", "--history").stdout
    with pytest.raises(mtjudge.InputError, match="goes only with"):
        lab.db.results("turn", history=True)
    with pytest.raises(mtjudge.InputError, match="one measurement"):
        lab.db.hide("bot2@v1#1")
    assert len(lab.db.hide("bot2@v1")) == 1
    assert lab.sql("select model from answers") == [("bot2",)]


def test_two_databases_merge_into_one_history(lab):
    lab.one_question()
    other, new = (
        mtjudge.connect(shutil.copy(lab.db.path, f"{n}.duckdb")) for n in ("other", "new")
    )
    nights = (other, None, 9), (lab.db, "a", 8), (other, "a", 1), (lab.db, "b", 7), (other, "b", 6)
    for db, label, score in nights:
        measure(lab, label, score, db.path)
    accept(other, "b")
    expected = [(None, 9), ("a", 8), ("b", 7), ("b", 6)]
    expected = [("bot", *each, f"bot@v1#{n}") for n, each in enumerate(expected, 1)]
    lab.db.hide("bot")
    lab.db.merge(other.path)
    assert not lab.sql("from answers")
    lab.db.hide("bot", undo=True)
    whole, again = new.merge(lab.db.path, other.path)
    assert (whole["versions"], again["results"]) == (3, 0)
    for db in (lab.db, new):
        assert [tuple(row.values()) for row in db.sql(HISTORY)] == expected
        assert db.sql("select score from score_history where is_accepted")[0]["score"] == 6
        assert len(db.sql("from _store.acceptances")) == 1
        assert db.sql("select text from answers where model = 'bot'")[0]["text"] == "Worth 6."
