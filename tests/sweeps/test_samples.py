"""Several answers to one question: what they cost, who meets whom, and what they weigh."""

import re
from collections import Counter
from itertools import count
from statistics import mean, variance

import duckdb
import pytest

import mtjudge
from mtjudge.simulator import Completion
from support import invoke, read_jsonl

BOTH = {"modes": ["single", "pairwise-all"]}


def models(**samples):
    return [{"model": f"sim-openai/{name}", "samples": n} for name, n in samples.items()]


@pytest.fixture
def varied(lab):
    """No two answers are the same."""
    numbers = count()
    for name in ("weak", "fair", "good"):
        lab.script(name, lambda _: Completion(f"<answer {next(numbers)}>"))
    return lab


def prompts_by_verdict(lab):
    rows = lab.db.show(1, "fair", "weak")
    return {(r["turn"], r["sample"]): r["messages"][-1]["content"] for r in rows if r["judge"]}


def test_raising_the_samples_pays_only_for_the_rest_and_starts_no_version(lab):
    keys = BOTH | {"models": ["sim-openai/weak", "sim-openai/good"]}
    paid = []
    for samples in (1, 3, 3, 1):
        planned = lab.plan(samples=samples, **keys).total()
        assert lab.run(samples=samples, **keys).complete
        paid.append((planned, lab.billed.total()))
    assert paid == [(48, 48), (96, 96), (0, 0), (0, 0)]
    assert lab.sql("select distinct version from models") == [(1,)]
    for view, rows in {"answers": 16, "grades": 16, "verdicts": 16, "matches": 8}.items():
        by_sample = lab.sql(f"select sample, count(*) from {view} group by all order by all")
        assert by_sample == [(1, rows), (2, rows), (3, rows)]
    assert lab.sql("select graded, expected, wanted, samples from scores") == [(24, 24, 24, 3)] * 2
    assert lab.sql("select matches, expected, wanted, opponents from win_rates") == 2 * [
        (24, 24, 24, 1)
    ]


def test_a_database_of_format_1_pays_nothing_for_the_first_sample(old, simulator, tmp_path):
    before = {row["call_id"] for row in old.sql("from calls")}
    sweep = tmp_path / "second.yaml"
    sweep.write_text(sweep.read_text() + "samples: 2\n")
    mtjudge.run(sweep, old.path, workers=0)
    results = " union all ".join(
        f"select call_id, sample from {view}" for view in ("answers", "grades", "verdicts")
    )
    new = {row["call_id"] for row in old.sql(f"from ({results}) where sample = 2")}
    assert {row["call_id"] for row in old.sql("from calls")} - before == new
    assert len(new) == len(simulator.bills) > 0


def test_each_sample_is_its_own_conversation_and_is_graded_as_such(varied):
    varied.one_question("First?", "Second?")
    varied.run(samples=3)
    answers = varied.sql("select list(text order by turn) from answers group by sample")
    second_turns = [p.messages for p in varied.sent("weak") if len(p.messages) > 1]
    assert sorted(each[1][1] for each in second_turns) == sorted(a[0] for [a] in answers)
    said = {(r["sample"], r["turn"]): r["text"] for r in varied.db.sql("from answers")}
    grades = [row for row in varied.db.show(1, "weak") if row["kind"] == "grade"]
    assert len(grades) == 6
    for grade in grades:
        sent = grade["messages"][-1]["content"]
        shown = {at for at, text in said.items() if text in sent}
        assert shown == {(grade["sample"], turn) for turn in range(1, grade["turn"] + 1)}
        assert any(prompt.messages[-1][1] == sent for prompt in varied.sent("judge"))


def test_a_model_with_fewer_samples_reuses_its_own_until_it_has_more(varied, capsys):
    def met():
        """Return the samples of fair and weak that the judge was really sent, for each match."""
        said = {r["text"]: (r["model"], r["sample"]) for r in varied.db.sql("from answers")}
        sent = {prompt.messages[-1][1] for prompt in varied.sent("judge")}
        prompts = prompts_by_verdict(varied).values()
        assert set(prompts) <= sent
        pairs = [dict(at for text, at in said.items() if text in each) for each in prompts]
        pairs = [(pair["fair"], pair["weak"]) for pair in pairs]
        assert pairs == varied.sql("select sample_a, sample_b from matches order by sample")
        return pairs

    varied.one_question()
    varied.run(modes="pairwise-all", models=models(fair=2, weak=5))
    assert met() == [(1, 1), (2, 2), (1, 3), (2, 4), (1, 5)]

    assert varied.run(modes="pairwise-all", models=models(fair=4, weak=5)).complete
    assert met() == [(1, 1), (2, 2), (3, 3), (4, 4), (1, 5)]
    assert varied.billed == {"fair": 2, "judge": 4}
    assert "in place of 4 stored verdicts" in capsys.readouterr().err
    assert varied.sql("select matches, expected, wanted from win_rates") == [(5, 5, 5)] * 2

    assert varied.run(modes="pairwise-all", models=models(fair=1, weak=5)).complete
    assert met() == [(1, 1), (2, 2), (3, 3), (4, 4), (1, 5)]
    assert not varied.billed


def test_ratings_follow_matches_that_are_played_again(varied):
    def judge(prompt):
        """Prefer the later answer."""
        text = prompt.messages[-1][1]
        first, second = (int(part.partition(">")[0]) for part in text.split("<answer ")[1:])
        return "[[A]]" if first > second else "[[B]]"

    varied.one_question()
    varied.script("judge", lambda prompt: Completion(judge(prompt)))
    varied.run(models=models(fair=1), answers_only=True)
    leaders = []
    for samples in (1, 3):
        varied.run(modes="pairwise-all", models=models(fair=samples, weak=3))
        leaders += varied.sql("select model, stale from ratings where rank = 1")
    assert leaders == [("weak", False), ("fair", False)]


def test_score_error_and_noise_are_those_of_the_grades(varied):
    marks = count()
    varied.script("judge", lambda _: Completion(f"[[{next(marks) ** 2 % 7 + 1}]]"))
    varied.run(samples=3)
    by_turn = [
        own for (own,) in varied.sql("select list(score) from grades group by question_id, turn")
    ]
    by_question = [
        own for (own,) in varied.sql("select avg(score) from grades group by question_id")
    ]
    noise = mean(map(variance, by_turn)) ** 0.5
    assert noise > 0
    assert varied.sql("select score, se, noise, questions from scores") == [
        pytest.approx((mean(by_question), (variance(by_question) / 4) ** 0.5, noise, 4))
    ]


def test_a_question_or_an_opponent_weighs_no_more_for_being_sampled_more_often(lab):
    keys = BOTH | {"models": models(weak=1, fair=1, good=1)}

    def judge(prompt):
        """Give the same to every sample: math is graded and judged unlike the rest."""
        text = prompt.messages[-1][1]
        if "<weak>" in text and ("<fair>" in text or "<good>" in text) and "17 + 25" in text:
            other = max(text.find("<fair>"), text.find("<good>"))
            return "[[A]]" if text.find("<weak>") < other else "[[B]]"
        if sum(f"<{name}>" in text for name in ("weak", "fair", "good")) == 2:
            return "[[C]]"
        return "[[10]]" if "17 + 25" in text and "<weak>" in text else "[[2]]"

    def figures():
        gain = lab.db.compare("fair", "weak")[0]
        return [
            gain["delta"],
            gain["ci_low"],
            *lab.sql("select score, se from scores where model = 'weak'")[0],
            *lab.sql("select win_rate, se from win_rates where model = 'fair'")[0],
            lab.value("select rating from ratings where model = 'weak'"),
        ]

    for name in ("weak", "fair", "good"):
        lab.script(name, lambda _, name=name: Completion(f"<{name}>"))
    lab.script("judge", lambda prompt: Completion(judge(prompt)))
    lab.run(**keys)
    before = figures()
    assert (before[0], before[2], before[4]) == (2, 4, 7 / 16)
    lab.run(**BOTH, models=models(weak=4, fair=1, good=1), questions={"categories": "math"})
    assert lab.billed["weak"] == 6
    assert figures() == pytest.approx(before)


def test_by_worst_turn_each_sample_scores_its_own_lowest(lab):
    numbers = {"weak": count(), "fair": count()}
    # By sample and turn. The lowest of the turns' means would be 5 and 8.
    marks = {"weak": [(9, 1), (1, 9)], "fair": [(10, 6), (6, 10)]}

    def answer(prompt):
        _, *earlier = prompt.messages
        sample = earlier[0][1].split()[1] if earlier else next(numbers[prompt.model]) % 2
        mark = marks[prompt.model][int(sample)][len(earlier) // 2]
        return Completion(f"{prompt.model} {sample} deserves {mark}.")

    for name in marks:
        lab.script(name, answer)
    lab.script("judge", lambda p: Completion(f"[[{re.findall('deserves ([0-9]+)', p.text)[-1]}]]"))
    lab.one_question("First?", "Second?")
    lab.run(models=models(weak=2, fair=2))
    with duckdb.connect(lab.db.path) as db:
        db.execute(
            "update _store.definitions set definition = json_merge_patch(definition, ?)"
            " where kind = 'bench'",
            ['{"defaults": {"scoring": "worst-turn"}}'],
        )
    assert lab.sql("select model, score from scores order by all") == [("fair", 6), ("weak", 1)]
    assert lab.db.compare("weak", "fair")[0]["delta"] == 5


def test_an_export_for_fastchat_holds_the_first_sample_and_says_so(varied, caplog, tmp_path):
    varied.one_question()
    varied.run(samples=2)
    varied.db.export(tmp_path / "out")
    [answer] = read_jsonl(next(tmp_path.glob("out/**/weak.jsonl")))
    assert answer["choices"][0]["turns"] == [
        varied.value("select text from answers where sample = 1")
    ]
    assert len(read_jsonl(next(tmp_path.glob("out/**/judge_single.jsonl")))) == 1
    assert "first sample" in caplog.text


def test_stored_answers_are_judged_and_rejudged_in_every_sample(varied):
    varied.one_question()
    varied.run(**BOTH, models=models(fair=2, weak=3))
    sweep = mtjudge.Sweep(**varied.keys(models=[{"name": "fair"}, {"name": "weak"}]))
    assert mtjudge.rejudge("sim-openai/judge2", sweep, varied.db.path, workers=0).complete
    assert len(varied.sent("judge2")) == 5 + 6
    assert varied.db.diff_judges("judge", "judge2", on="matches")[0]["questions"] == 1

    third = {"name": "third", "model": "sim-openai/judge2"}
    stored = [{"name": "fair"}, {"name": "weak"}]
    assert varied.run(**BOTH, models=stored, samples=9, judges=[third]).complete
    assert varied.billed == {"judge2": 5 + 6}
    met = varied.sql("select sample_a, sample_b, count(*) from matches group by all order by all")
    assert met == [(1, 1, 3), (1, 3, 3), (2, 2, 3)]


def test_an_adaptive_match_is_played_in_every_sample(varied):
    keys = {"modes": "pairwise-adaptive", "adaptive": {"share": 0.5}}
    keys["models"] = ["sim-openai/weak", "sim-openai/fair", "sim-openai/good"]
    per_sample = "select count(*) from matches group by sample"
    varied.run(**keys, samples=2)
    assert varied.sql(per_sample) == [(12,)] * 2
    assert varied.run(**keys, samples=3).complete
    assert varied.sql(per_sample) == [(12,)] * 3
    assert varied.billed == Counter(weak=8, fair=8, good=8, judge=24)


def test_a_plan_says_that_repeats_at_temperature_0_buy_little(lab):
    cold, warm = (
        {"name": f"t{t}", "model": "sim-openai/weak", "params": {"temperature": t}} for t in (0, 1)
    )
    said = invoke("plan", lab.file(models=[cold, warm], samples=3)).stderr
    assert "buy little" in said
    assert "for t0 on every question" in said
    assert "buy little" not in invoke("plan", lab.file(models=[cold, warm])).stderr
