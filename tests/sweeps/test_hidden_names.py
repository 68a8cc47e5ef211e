"""A hidden name is in no figure, and a run notices a name that is hidden or stored as another."""

import pytest

import mtjudge
from support import invoke

BILLS = {"calls", "costs", "daily_costs", "total_costs", "savings", "candidate_costs", "runs"}
KEYS = {"modes": ["single", "pairwise-all"], "questions": {"limit": 3}}
KEPT = {"models": ["sim-openai/weak", "sim-openai/good"], "judges": ["sim-openai/judge"]}
ALL = {
    "models": [*KEPT["models"], "sim-openai/fair"],
    "judges": [*KEPT["judges"], "sim-openai/judge2"],
}


def figures(db):
    """Every view but the bills, and every statistic, without what tells two databases apart."""
    views = db.sql("select table_name from information_schema.tables where table_schema = 'main'")
    names = {row["table_name"] for row in views} - BILLS - {"latency"}
    tables = {name: db.sql(f"from {name} order by all") for name in names}
    tables |= {kind: db.audit(kind) for kind in ("position", "verbosity", "agreement")}
    tables |= {"results": db.results(), "compare": db.compare("weak", "good", on="matches")}
    return {
        name: [
            {
                column: round(value, 6) if isinstance(value, float) else value
                for column, value in row.items()
                if column not in ("created_at", "measured_at")
            }
            for row in rows
        ]
        for name, rows in tables.items()
    }


def test_every_figure_is_that_of_a_database_that_never_had_them(lab):
    steady = [{"model": each, "params": {"temperature": 0}} for each in ALL["models"]]
    never = mtjudge.connect("never.duckdb")
    sweep = mtjudge.Sweep(**lab.keys(**KEYS, **KEPT | {"models": steady[:2]}))
    mtjudge.run(sweep, never.path, workers=0)
    lab.run(**KEYS, **ALL | {"models": steady})
    spend = lab.sql("from costs order by all")
    lab.db.hide("fair")
    lab.db.hide("judge2")
    assert figures(lab.db) == figures(never)
    assert lab.sql("from costs order by all") == spend


def test_a_run_leaves_a_hidden_name_out_until_it_is_edited(lab, capsys):
    lab.run(**ALL, questions={"limit": 1})
    lab.db.hide("fair")
    lab.db.hide("judge2")
    assert lab.run(**ALL).complete
    assert set(lab.billed) == {"weak", "good", "judge"}
    assert "left out of this sweep: fair, judge2" in capsys.readouterr().err
    with pytest.raises(mtjudge.InputError, match=r"'fair' is hidden.*hide --undo fair"):
        lab.run(**ALL, modes="pairwise-baseline", baseline="fair")
    with pytest.raises(mtjudge.InputError, match="'fair' is hidden"):
        lab.db.compare("weak", "fair")
    lab.run(models=[{"model": "sim-openai/fair", "system": "Mended."}])
    assert lab.sql("select model from scores where model like 'fair%'") == [("fair",)]


def test_a_plan_says_that_a_new_name_has_a_stored_definition(lab):
    lab.run(questions={"limit": 1})
    twin = {"name": "better name", "model": "sim-openai/weak"}
    assert "mtjudge rename weak 'better name'" in invoke("plan", lab.file(models=[twin])).stderr
    for models in ([twin, "sim-openai/weak"], [twin | {"system": "Be brief."}]):
        assert "rename" not in invoke("plan", lab.file(models=models)).stderr


def test_a_name_that_was_given_up_does_not_get_its_old_replies(lab):
    lab.one_question()
    lab.run()
    lab.db.rename("weak", "first")
    lab.run()
    assert lab.billed["weak"] == 1
