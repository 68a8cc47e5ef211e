"""A row's other columns are kept, start no version, and limit a judge to some rows."""

import json

import pytest

import mtjudge

GOLD = {"name": "gold", "model": "sim-openai/judge2", "where": {"Customer.plan": "GOLD"}}
JUDGES = ["sim-openai/judge", GOLD]


def write(lab, *plans):
    rows = [{"id": n, "question": f"Q{n}?", "customer": {"plan": p}} for n, p in enumerate(plans)]
    lab.questions(rows)


def graded_by_gold(lab):
    return [int(id_) for (id_,) in lab.sql("select question_id from grades where judge = 'gold'")]


def test_a_judge_is_paid_only_for_its_rows_and_follows_an_edit(lab):
    write(lab, "gold", "free", "gold", "free")
    assert lab.plan(judges=JUDGES) == {"weak": 4, "judge": 4, "gold": 2}
    run = lab.run(judges=JUDGES)
    assert (run.complete, sorted(graded_by_gold(lab))) == (True, [0, 2])
    assert [(row["graded"], row["expected"]) for row in run.results] == [(2, 2), (4, 4)]

    write(lab, "gold", "gold", "free", "free")
    assert lab.run(judges=JUDGES).complete
    assert (lab.billed, sorted(graded_by_gold(lab))) == ({"judge2": 1}, [0, 1])
    meta = lab.value("select meta from questions where question_id = '1'")
    assert json.loads(meta) == {"customer": {"plan": "gold"}}

    write(lab, "gold", "free", "gold", "free")
    lab.run(judges=JUDGES)
    assert (lab.billed, sorted(graded_by_gold(lab))) == ({}, [0, 2])
    assert lab.sql("select version from benches union select version from judges") == [(1,)]
    assert lab.sql("from failures where run_id = 3") == []


@pytest.mark.parametrize(
    ("where", "said"),
    [
        ({"customr": "gold"}, "no row has a column 'customr'. Did you mean 'customer'"),
        ({"customer.plan": ["gold", "glod"]}, "no row has 'glod' in 'customer.plan'"),
        ({"customer.plan": "gold", "id": 1}, "no row fits"),
    ],
)
def test_a_choice_of_rows_that_is_mistyped_is_refused(lab, where, said):
    write(lab, "gold", "free")
    with pytest.raises(mtjudge.InputError, match=said):
        lab.run(judges=[GOLD | {"where": where}])


def test_checks_and_criteria_grade_and_leave_the_matches_to_other_judges(lab):
    lab.one_question()
    check = {"name": "check", "check": "contains", "value": "4"}
    criteria = {"name": "criteria", "model": "sim-openai/judge2", "criteria": ["Is short"]}
    keys = {
        "models": ["sim-openai/weak", "sim-openai/good"],
        "judges": [check, criteria, JUDGES[0]],
    }
    assert lab.run(**keys, modes=["single", "pairwise-all"]).complete
    assert lab.sql("select distinct judge from verdicts") == [("judge",)]
    assert lab.value("select count(*) from grades") == 6
    with pytest.raises(mtjudge.InputError, match="single"):
        lab.run(**keys, modes="pairwise-all")


def test_results_of_an_earlier_value_never_pass_for_those_of_the_present_one(lab, capsys):
    polite = {"model": "sim-openai/judge2", "rubric": "Is it polite to a {customer.plan} customer?"}
    write(lab, "free")
    lab.run(judges=[polite])
    lab.db.snapshot("earlier.duckdb")
    write(lab, "gold")
    lab.run()
    assert "edited since judge2 read them" in capsys.readouterr().err
    assert lab.db.show(0, "weak", judge="judge2")[-1]["messages"] == []
    with pytest.raises(mtjudge.InputError, match=r"other values .*customer\.plan.* question 0"):
        lab.db.merge("earlier.duckdb")

    lab.run(models=["sim-openai/good"], judges=[polite])
    assert "as in {name: weak@v1}" in capsys.readouterr().err
    assert lab.sql("select model from grades where judge = 'judge2'") == [("good",)]
    lab.run(models=[{"name": "weak@v1"}], judges=[polite])
    assert lab.billed == {"judge2": 1}
