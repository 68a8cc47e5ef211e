"""Renaming, hiding and repricing."""

import pytest
from aiohttp import web

import mtjudge
from merging import colleague, contents
from mtjudge.store.locks import held_by_this_run
from support import PRICES, QUESTIONS, THREE, error, invoke, match_row

RATINGS = "select judge, model, round(rating, 6), matches, stale from ratings order by all"


def refusal(method, *arguments, **options):
    with pytest.raises(mtjudge.Error) as caught:
        method(*arguments, **options)
    return str(caught.value)


def test_a_sweep_under_the_new_name_pays_nothing_now_or_after_an_edit(lab):
    lab.run()
    assert "The model 'weak' is now 'base' (1 version)" in invoke("rename", "weak", "base").stdout
    lab.db.rename("judge", "strict")
    model, judge = (
        {"name": "base", "model": "sim-openai/weak"},
        {"name": "strict", "model": "sim-openai/judge"},
    )

    def billed(model=model, judge=judge):
        assert lab.run(models=[model], judges=[judge]).complete
        return lab.billed

    assert billed() == {}
    assert billed(judge=judge | {"parser": "fastchat"}) == {}
    assert billed(model=model | {"system": "Be brief."}) == {"weak": 8, "judge": 8}
    assert billed() == {}
    lab.questions([question | {"reference": ["a", "b"]} for question in QUESTIONS])
    assert billed() == {"judge": 8}
    assert billed(model={"name": "weak", "model": "sim-openai/weak"}) == {"weak": 8}


def test_a_job_goes_on_under_the_new_name(lab, capsys):
    lab.script("judge", lambda _: error(400))
    lab.run(job=5, prices=PRICES)
    lab.db.rename("weak", "base")
    lab.run(job=5, prices=PRICES, models=[{"name": "base", "model": "sim-openai/weak"}])
    assert "This job has used" in capsys.readouterr().err


def test_a_wrong_name_is_refused_and_changes_nothing(lab):
    lab.one_question()
    lab.run(models=["sim-openai/weak", {"name": "judge", "model": "sim-openai/fair"}])
    before, rename = contents(lab.db.path), lab.db.rename
    assert (
        refusal(rename, "waek", "a") == "no model or judge 'waek' is stored. Did you mean 'weak'?"
    )
    assert "Add --kind model or --kind judge" in refusal(lab.db.hide, "judge")
    assert "a model 'judge' is stored already" in refusal(rename, "weak", "judge")
    assert "Rename 'weak'" in refusal(rename, "weak@v1", "a")
    assert "without '@v'" in refusal(rename, "weak", "a@v2")
    assert "cannot be a name" in refusal(rename, "weak", "a\n2")
    assert "no such database" in refusal(mtjudge.connect("typo.duckdb").hide, "weak")
    with held_by_this_run(lab.db.path):
        assert "a run (process" in refusal(rename, "weak", "a")
    assert contents(lab.db.path) == before
    assert invoke("rename", "judge", "j", "--kind", "judge").exit_code == 0
    assert lab.sql("select name from judges") == [("j",)]


def test_ratings_without_a_hidden_model_are_those_of_a_database_that_never_had_it(lab):
    other = colleague(lab, "other", lab.db.path)
    kept = [match_row(n, "a", "b", int(n < 3)) for n in range(4)]
    other.take(kept)
    lab.take(kept + [match_row(n, model, "c", n % 2) for n in range(4) for model in "ab"])
    before = lab.sql(RATINGS)

    assert "The model 'c' is hidden (1 version)" in invoke("hide", "c").stdout
    assert lab.sql(RATINGS) == other.sql(RATINGS) != before
    lab.db.hide("b")
    assert lab.sql(RATINGS) == []
    lab.db.hide("j")
    for name in "bcj":
        lab.db.hide(name, undo=True)
    assert lab.sql(RATINGS) == before


def test_one_version_can_be_hidden_and_its_spend_stays(lab):
    lab.one_question()
    lab.run()
    lab.run(models=[{"model": "sim-openai/weak", "system": "Be brief."}])
    costs = lab.sql("from costs order by all")
    assert [row["version"] for row in lab.db.hide("weak@v1")] == [1]
    assert lab.sql("select model from answers") == [("weak",)]
    assert [row["was_hidden"] for row in lab.db.hide("weak")] == [True, False]
    assert (lab.sql("from answers"), lab.sql("from costs order by all")) == ([], costs)


def test_repricing_gives_the_costs_of_a_run_at_the_right_prices(lab):
    models = [{"model": THREE[0], "batch": True}, THREE[1]]
    wrong = {"sim-openai": {"input": 300, "output": 1}}
    lab.run(models=models, prices=wrong)
    lab.run(models=[{"model": THREE[1], "system": "Be brief."}], prices=wrong)
    lab.db.rename("weak", "base")
    old = lab.value("select sum(cost_usd) from calls")

    rows = lab.db.reprice(lab.file(models=THREE, prices=PRICES))

    assert [row["name"] for row in rows] == ["base", "fair@v1", "judge", "fair"]
    assert sum(row["old_usd"] or 0 for row in rows) == pytest.approx(old)
    assert sum(row["new_usd"] for row in rows) == pytest.approx(lab.spent())
    assert lab.sql("select distinct price_source from calls") == [("sweep",)]
    told = invoke("reprice", lab.file(models=THREE)).stdout
    assert "base: 8 calls kept the old cost, since this sweep has no price for it." in told
    assert lab.value("select sum(cost_usd) from calls") == pytest.approx(lab.spent())


def test_list_prices_follow_each_calls_tier_and_cache_and_a_reported_cost_stays(lab, monkeypatch):
    def respond(prompt):
        usage = {"prompt_tokens": 300_000 if "bakery" in prompt.text else 9000}
        usage |= {"completion_tokens": 50, "prompt_tokens_details": {"cached_tokens": 2000}}
        usage |= {"cost": 7} if "ice" in prompt.text else {}
        choices = [{"message": {"content": "So."}, "finish_reason": "stop"}]
        tier = "flex" if "harbour" in prompt.text else "default"
        body = {"model": "gpt-5.4", "choices": choices, "usage": usage, "service_tier": tier}
        return web.json_response(body)

    lab.simulator.models["gpt-5.4"] = lab.simulator.models["weak"]
    lab.script("gpt-5.4", respond)
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-key")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{lab.simulator.url}/v1")
    lab.run(models=["openai/gpt-5.4"], answers_only=True)
    monkeypatch.delenv("OPENAI_API_KEY")
    query = "select cost_usd, price_source, cache_saving_usd from calls order by call_id"
    as_run = lab.sql(query)
    assert len({cost for cost, _, _ in as_run}) == 4

    price = {"input": 1, "output": 2, "cached_input": 0.5}
    [row] = lab.db.reprice(lab.file(models=["openai/gpt-5.4"], prices={"openai": price}))
    assert row["reported_calls"] == 2
    assert row["new_usd"] == pytest.approx(2 * 7 + 2 * 0.2991 + (2 + 2 * 0.5) * 0.0081)
    assert lab.value("select sum(cache_saving_usd) from calls") == pytest.approx(
        (4 + 2 * 0.5) * 0.001
    )
    lab.db.reprice(lab.file(models=["openai/gpt-5.4"]))
    assert lab.sql(query) == as_run
