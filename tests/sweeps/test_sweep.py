"""A sweep pays once for each call, whatever is added, edited or undone."""

import asyncio
import json
from collections import Counter
from itertools import pairwise

import pytest

import mtjudge
from mtjudge.benches import question_file
from mtjudge.benches.prompts import write_prompts
from mtjudge.engine import recorder
from mtjudge.planning import definitions
from mtjudge.simulator import Completion, SimulatedModel
from support import QUESTIONS, THREE, timing

BOTH = {"modes": ["single", "pairwise-all"], "models": THREE}


def test_each_change_pays_only_for_itself_and_plan_says_so_beforehand(lab):
    edited = [{"model": THREE[0], "system": "Be brief."}, *THREE[1:]]
    for change, expected in [
        ({}, {"weak": 8, "fair": 8, "good": 8, "judge": 72}),
        ({}, {}),
        ({"models": [*THREE, "sim-openai/extra"]}, {"extra": 8, "judge": 8 + 48}),
        ({"judges": ["sim-openai/judge", "sim-gemini/judge2"]}, {"judge2": 72}),
        ({"models": edited}, {"weak": 8, "judge": 8 + 32}),
        ({}, {}),
        ({"judges": [{"model": "sim-openai/judge", "parser": "fastchat"}]}, {}),
    ]:
        assert lab.plan(**BOTH | change) == Counter(expected)
        assert lab.run(**BOTH | change).complete
        assert lab.billed == expected


def test_a_changed_temperature_is_a_new_version_and_undoing_it_is_free(lab, capsys):
    lab.run()
    lab.run(models=[{"model": THREE[0], "params": {"temperature": 0.3}}])

    assert lab.billed["weak"] == 8
    assert "params.temperature was unset, now 0.3. This starts version 2" in capsys.readouterr().err
    assert lab.sql("select model, graded from scores order by 1") == [("weak", 8), ("weak@v1", 8)]
    assert [row["model"] for row in lab.db.results()] == ["weak"]
    assert len(lab.db.results(all_versions=True)) == 2
    assert lab.db.show(1, "weak@v2")[0]["model"] == "weak"

    lab.run()

    assert not lab.billed
    assert lab.sql("select version, is_current from models order by 1") == [(1, True), (2, False)]


def test_an_old_version_can_meet_the_new_one(lab):
    lab.script("weak", lambda prompt: Completion(f"{len(prompt.messages)} messages"))
    lab.run()
    new = {"model": THREE[0], "system": "Be brief."}
    lab.run(models=[new, {"name": "weak@v1"}], modes=["pairwise-all"])

    assert lab.billed == {"weak": 8, "judge": 16}
    assert lab.sql("select distinct model_a, model_b from matches") == [("weak@v1", "weak")]


def test_one_model_under_two_names_is_called_for_each(lab):
    models = [{"name": name, "model": THREE[0]} for name in ("one", "two")]
    lab.run(models=models)
    assert lab.billed["weak"] == 16
    assert lab.sql("select model, graded from scores order by 1") == [("one", 8), ("two", 8)]
    lab.run(models=models)
    assert not lab.billed


def test_identical_requests_share_one_call(lab):
    lab.questions([{"question_id": n, "turns": ["Say yes."]} for n in range(40)])
    for name in ("weak", "fair"):
        lab.script(name, lambda _: Completion("Yes."))

    run = lab.run(models=THREE[:2], modes=["single", "pairwise-all"])

    assert run.complete
    assert lab.billed == {"weak": 1, "fair": 1, "judge": 2}
    assert lab.value("select count(*) from verdicts") == 80


def test_editing_one_question_pays_for_it_alone_and_dropped_models_keep_the_rest(lab):
    lab.run(models=THREE[:2])
    lab.questions(
        [{**QUESTIONS[0], "turns": ["Describe a harbour.", "Now in fog."]}, *QUESTIONS[1:]]
    )
    lab.run()

    assert lab.billed == {"weak": 1, "judge": 1}
    assert lab.sql("select bench, model, graded, expected from scores order by all") == [
        ("small", "fair", 6, 8),
        ("small", "weak", 8, 8),
        ("small@v1", "fair", 8, 8),
        ("small@v1", "weak", 8, 8),
    ]


def test_what_is_not_a_definition_starts_no_version(lab, capsys):
    lab.run()
    lab.questions(QUESTIONS[::-1])
    moved = {"model": THREE[0], "base_url": f"{lab.simulator.url}/v2", "meta": {"step": 7}}
    lab.run(models=[moved], limits={"sim-openai": {"rpm": 60}})

    assert not lab.billed
    assert "Stored results are being kept. If other weights are served there, set 'revision'" in (
        capsys.readouterr().err
    )
    assert lab.sql("select version, meta ->> 'step' from models") == [(1, "7")]
    assert lab.value("select count(*) from benches") == 1
    lab.run(models=[moved | {"revision": "b"}])
    assert lab.billed["weak"] == 8


def test_new_defaults_in_a_later_release_pay_nothing(lab, monkeypatch):
    lab.run()
    monkeypatch.setattr(definitions, "defaults_for", lambda _: {"max_tokens": 9999})
    reworded = {"prompts": write_prompts("Judge in a new way.", (1, 10))}
    monkeypatch.setattr(
        question_file, "DEFAULTS", question_file.DEFAULTS.model_copy(update=reworded)
    )
    lab.questions([*QUESTIONS, {"question_id": 5, "turns": ["One more."]}])

    lab.run(judges=[{"model": "sim-openai/judge", "parser": "fastchat"}])

    assert lab.billed == {"weak": 1, "judge": 1}
    assert lab.value("select count(*) from models") == 1


@pytest.mark.parametrize("kept", [1, 10**6])
def test_every_turn_carries_the_models_own_earlier_answers(lab, monkeypatch, kept):
    monkeypatch.setattr(recorder, "CHARACTERS_KEPT", kept)
    lab.questions([{"question_id": n, "turns": [f"q{n}t{t}" for t in range(n)]} for n in (1, 5)])

    assert lab.run(**BOTH).complete

    assert lab.sql("select graded, expected from scores") == [(6, 6)] * 3
    for model in ("weak", "fair", "good"):
        bills = [
            b for b in lab.simulator.bills if b.prompt.model == model and "q5" in b.prompt.text
        ]
        assert len(bills) == 5
        for before, after in pairwise(bills):
            said = ("assistant", before.completion.text)
            assert after.prompt.messages[:-1] == (*before.prompt.messages, said)


def test_a_slow_step_is_named_and_a_quick_one_is_not(lab, capsys):
    lab.one_question()
    lab.run(answers_only=True)
    assert "..." not in capsys.readouterr().err
    timing(slow_step=0)
    lab.run()
    assert "] Finding the work that is left ...\n" in capsys.readouterr().err


def test_a_slow_model_holds_up_no_other(lab):
    lab.simulator.models["fair"] = SimulatedModel(5, seconds=1.5)
    lab.run(**BOTH)
    order = [bill.prompt for bill in lab.simulator.bills]
    second_turn = next(n for n, p in enumerate(order) if p.model == "fair" and len(p.messages) > 1)
    assert sum(prompt.model == "judge" for prompt in order[:second_turn]) >= 16 + 16


def test_baseline_mode_plays_only_the_baseline_in_both_orders(lab):
    lab.run(models=THREE, modes=["pairwise-baseline"], baseline="fair")
    assert lab.sql(
        "select model_a, model_b, position_order, count(*) from verdicts group by all order by all"
    ) == [("fair", other, order, 8) for other in ("good", "weak") for order in ("ab", "ba")]


def test_answers_only_needs_no_judge_key_and_leaves_the_judging_for_later(lab):
    assert lab.run(answers_only=True, judges=["openai/gpt-6.2-sol"]).complete
    assert lab.billed == {"weak": 8}
    lab.run(models=[{"name": "weak"}])
    assert lab.billed == {"judge": 8}


def test_a_limit_spreads_over_categories_and_expected_counts_the_whole_bench(lab):
    assert lab.run(questions={"limit": 3}).complete
    assert lab.sql("select distinct question_id from answers order by 1") == [
        ("1",),
        ("3",),
        ("4",),
    ]
    assert lab.sql("select graded, expected from scores") == [(6, 8)]


def test_plan_writes_nothing(lab):
    lab.db.path.unlink()
    lab.plan()
    assert not lab.db.path.exists()
    lab.run()
    before = lab.db.path.read_bytes()
    lab.plan(models=[{"model": THREE[0], "system": "New."}])
    assert lab.db.path.read_bytes() == before


def test_both_ways_to_run_work_inside_a_notebooks_loop(lab):
    async def notebook():
        first = await mtjudge.run_async(lab.file(), workers=0)
        return first, mtjudge.run(lab.file(), workers=0)

    first, second = asyncio.run(notebook())
    assert (first.run_id, second.run_id) == (1, 2)
    assert second.results.to_pandas()["graded"].tolist() == [8]
    assert second.results.to_arrow().num_rows == 1


def test_the_log_is_json_lines(lab):
    lab.script("judge", lambda _: Completion("Hmm."))
    lab.run()
    lines = (lab.folder / "results.log.jsonl").read_text().splitlines()
    events = [json.loads(line)["event"] for line in lines]
    assert events == ["run_started", *["no_result"] * 8, "run_finished"]


def test_the_leaderboard_counts_no_match_against_a_version_that_it_hides(lab):
    lab.run(**BOTH)
    run = lab.run(**BOTH | {"models": [{"model": THREE[0], "system": "Be brief."}, *THREE[1:]]})
    fields = "model", "score", "win_rate", "matches", "matches_expected"
    plain, own = (
        [[r[f] for f in fields] for r in rows] for rows in (lab.db.results(), run.results)
    )
    assert plain == own
    assert lab.value("select opponents from win_rates where model = 'fair'") == 3
