import csv
import gzip
import hashlib
import json
import math
from collections import Counter, defaultdict

import pytest

import mtjudge
from mtjudge.benches import alpaca_eval
from mtjudge.benches.fetch import PinnedFile
from mtjudge.errors import InputError
from mtjudge.judging.one_token import chance_of_first
from mtjudge.providers.values import Token
from mtjudge.simulator import Completion, SimulatedModel
from mtjudge.store.connections import held_to_write
from support import error, invoke

BASELINE = "gpt4_1106_preview"
BENCH = {"bench": "alpaca-eval-2", "questions": {"limit": 8}}


def read(data, name):
    return json.loads(gzip.decompress((data / f"alpaca_eval/{name}.json.gz").read_bytes()))


def write(path, rows):
    path.write_text(json.dumps(rows))
    return path


def annotation(asked, model, length, preference):
    return {
        "instruction": asked["instruction"],
        "output_1": asked["output"],
        "generator_1": BASELINE,
        "output_2": "é" * length,
        "generator_2": model,
        "annotator": "weighted_alpaca_eval_gpt4_turbo",
        "preference": preference,
    }


def test_twenty_models_get_their_published_rates(lab, data):
    asked, files = read(data, f"{BASELINE}.model_outputs"), defaultdict(list)
    with gzip.open(data / "alpaca_eval/preferences.csv.gz", "rt") as file:
        for row in csv.DictReader(file):
            own = row["model"], int(row["model_length"]), json.loads(row["preference"] or "null")
            files[row["model"]].append(annotation(asked[int(row["index"])], *own))
    lab.db.import_files(*[write(lab.folder / f"{m}.json", rows) for m, rows in files.items()])
    found = {row["model"]: row for row in lab.db.sql("from alpaca_eval")}
    expected = json.loads((data / "alpaca_eval/expected.json").read_text())["models"]
    assert found.keys() == expected.keys()
    for model, known in expected.items():
        row = found[model]
        counts = [row[name] for name in ("judged", "wins", "losses", "ties")]
        assert counts == [known[name] for name in ("n", "wins", "losses", "draws")]
        assert 100 * row["win_rate"] == pytest.approx(known["win_rate"], abs=1e-9)
        assert 100 * row["se"] == pytest.approx(known["standard_error"], abs=1e-9)
        assert 100 * row["lc_win_rate"] == pytest.approx(known["lc_win_rate"], abs=1e-4)
        if known["n"] == 805:
            assert abs(100 * row["lc_win_rate"] - known["published_lc_win_rate"]) < 0.15
        assert row["comparable"]


def test_real_annotations_are_read_in_their_order_and_odd_ones_are_reported(lab, data):
    rows = read(data, "gpt-3.5-turbo-1106.annotations")[:6]
    for row, preference in zip(rows[3:], (0, None, 7), strict=True):
        row["preference"] = preference
    [report] = lab.db.import_files(write(lab.folder / "annotations.json", rows))
    assert {"zero_preference", "null_preference", "unreadable"} < {
        note["code"] for note in report["notes"]
    }
    mean = (sum(row["preference"] - 1 for row in rows[:3]) + 0.5) / 4
    assert lab.sql("select judged, win_rate from alpaca_eval") == [(4, pytest.approx(mean))]
    # The baseline won the first, and the judge wrote M, so the model was shown first.
    first = alpaca_eval.question_id(rows[0]["instruction"])
    shown = f"select model_a, position_order, winner from verdicts where question_id = '{first}'"
    assert lab.sql(shown) == [("gpt-3.5-turbo-1106", "ab", "model_b")]


def test_verdicts_stay_with_the_answers_in_their_rows(lab, data):
    asked = read(data, f"{BASELINE}.model_outputs")[:3]
    for length, preference in ((10, 1.25), (20, 1.75)):
        rows = [annotation(each, "mine", length, preference) for each in asked]
        lab.db.import_files(write(lab.folder / "mine.json", rows))
    rows = [annotation(each | {"output": "Short."}, "other", 10, 2) for each in asked]
    lab.db.import_files(write(lab.folder / "other.json", rows))
    assert lab.sql(
        "select model, judge, win_rate, comparable, lc_se from alpaca_eval order by 1"
    ) == [
        (model, "weighted_alpaca_eval_gpt4_turbo", rate, model != "other", None)
        for model, rate in (("mine", 0.75), ("mine@v1", 0.25), ("other", 1))
    ]


def test_a_gate_is_refused_before_any_call(lab, data):
    with pytest.raises(InputError, match="makes no matches"):
        mtjudge.gate(mtjudge.Sweep(**lab.keys(**BENCH)), lab.db.path, workers=0)
    assert not lab.billed


def test_grades_beside_its_verdicts_can_be_accepted(lab, data):
    lab.run(**BENCH, modes=["pairwise-baseline", "single"])
    assert [row["bench"] for row in lab.db.accept("weak")] == ["alpaca-eval-2"]


def test_orders_one_is_refused_since_the_bench_has_its_own(lab, data):
    with pytest.raises(InputError, match="always judged in one order"):
        lab.run(**BENCH, orders="one")
    assert not lab.billed


def test_a_judge_s_tokens_give_the_published_preferences(data):
    for row in read(data, "gpt-3.5-turbo-1106.annotations"):
        if row["raw_completion"]:
            [said] = row["raw_completion"]["logprobs"]["content"]
            token = Token(said["token"], {t["token"]: t["logprob"] for t in said["top_logprobs"]})
            chance = chance_of_first([token], said["token"], ["m", "M"])
            assert abs(chance - 0.5) == pytest.approx(abs(row["preference"] - 1.5), abs=1e-6)


@pytest.mark.parametrize(
    ("tokens", "written", "chance"),
    [
        ([("The", {"The": 0.6, "m": 0.3, "M": 0.1})], "The", 0.75),
        ([("M", {"M": 0.6, "The": 0.4})], "M", 0),
        ([("The", {"The": 0.6, "A": 0.4})], "The", None),
        ([("m", {"m": 1}), ("</think>", {}), (" m", {" m": 0.2, " M": 0.6})], "m", 0.25),
        ([("I", {"I": 0.9, "m": 0.1}), (" refuse", {})], "I refuse", None),
    ],
)
def test_the_probability_is_shared_between_the_two_labels(tokens, written, chance):
    made = [Token(text, {t: math.log(p) for t, p in top.items()}) for text, top in tokens]
    assert chance_of_first(made, written, ("m", "M")) == pytest.approx(chance)


def test_a_run_plays_one_order_and_survives_a_round_trip(lab, data):
    published = {r["instruction"]: r["output"] for r in read(data, f"{BASELINE}.model_outputs")}
    lab.script("extra", lambda prompt: Completion(published[prompt.text]))
    sweep = BENCH | {"models": ["sim-openai/good", "sim-openai/extra"]}
    assert lab.run(**sweep).outcome == "complete"
    assert lab.billed == {"good": 8, "extra": 8, "judge": 8}
    assert {(p.cap, p.top_logprobs) for p in lab.sent("judge")} == {(1, 5)}
    assert not lab.plan(**sweep).total()
    counts = "select count(*), count(distinct position_order), count_if(truncated) from verdicts"
    assert lab.sql(counts) == [(16, 2, 0)]
    assert not lab.sql("from matches")
    # The simulator gives its label 0.7 and the other 0.15.
    wins = lab.value("select count(*) from verdicts where model_a = 'good' and winner = 'model_a'")
    raw = (wins * 0.7 + (8 - wins) * 0.15) / 0.85 / 8
    rates = "select model, win_rate, judged, read_by_token, lc_win_rate from alpaca_eval order by 1"
    same, good = lab.sql(rates)
    assert (same[:4], good[:4]) == (("extra", 0.5, 8, 0), ("good", pytest.approx(raw), 8, 0))
    shown = " ".join(invoke("results", "--db", lab.db.path).stdout.split())
    assert f"good {good[4]:.1%}" in shown
    assert f"{raw:.1%}" in shown
    assert "not comparable with AlpacaEval's leaderboard" in shown

    for asked in (
        ("compare", "good", "extra"),
        ("results", "--against", "good"),
        ("accept", "good"),
    ):
        with pytest.raises(InputError, match="alpaca-eval-2 makes no matches"):
            invoke(*asked, "--db", lab.db.path)
    assert "makes no matches" in invoke("audit", "position", "--db", lab.db.path).stderr
    # Verdicts of one token must not make the grades look cheap.
    plan = mtjudge.plan(mtjudge.Sweep(**lab.keys(**sweep, modes=["single"])), lab.db.path)
    [grades] = [row for row in plan if row["name"] == "judge"]
    assert grades["output_tokens"] > 50 * grades["calls"] > 0

    lab.db.export(lab.folder / "out", format="alpaca-eval")
    assert (lab.folder / "out/good/model_outputs.json").is_file()
    copy = mtjudge.connect(lab.folder / "copy.duckdb")
    copy.import_files(lab.folder / "out")
    assert [tuple(row.values()) for row in copy.sql(rates)] == [
        pytest.approx(row) for row in (same, good)
    ]
    orders = "select model_a, question_id, position_order, winner from verdicts order by all"
    assert list(copy.sql(orders)) == list(lab.db.sql(orders))
    lab.db.hide("extra")
    assert lab.sql(rates) == [pytest.approx(good)]

    mtjudge.rejudge(
        "sim-openai/judge2",
        mtjudge.Sweep(**lab.keys(**BENCH, models=["sim-openai/good"])),
        lab.db.path,
        workers=0,
    )
    assert sorted(p.text for p in lab.sent("judge2")) == sorted(p.text for p in lab.sent("judge"))


def test_a_judge_without_probabilities_is_read_by_its_token(lab, data):
    refusal = "Unsupported parameter: 'logprobs' is not supported with this model."
    lab.script("judge2", lambda p: error(400, refusal) if p.top_logprobs else None)
    lab.script("judge-mute", lambda _: Completion("M"))
    lab.script("judge-lost", lambda _: Completion("The"))
    lab.simulator.models["o3"] = SimulatedModel(reasoning_tokens=500)
    judges = ["sim-anthropic/judge", *(f"sim-openai/judge{n}" for n in (2, "-mute", "-lost"))]
    lab.simulator.models |= dict.fromkeys(("judge-mute", "judge-lost"), SimulatedModel())
    lab.run(**BENCH, judges=[*judges, "sim-openai/o3"])
    assert len(lab.sent("judge")) == 8
    assert lab.sql("select judge, judged, read_by_token from alpaca_eval order by 1") == [
        ("judge", 8, 8),
        ("judge-lost", 0, 0),
        ("judge-mute", 8, 8),
        ("judge2", 8, 8),
        ("o3", 8, 0),
    ]
    [row] = lab.db.results(judge="judge2")
    assert any("read by its one token" in note for note in row["notes"])
    across = " ".join(invoke("results", "--across", "--db", lab.db.path).stdout.split())
    assert "judge2: length-controlled win rate" in across
    assert "judge2: The judge gave no probabilities for 8 of" in across
    assert "o3: These rates are not comparable" in across
    assert "no figure, 0 of 805" in across

    assert {row["outcome"] for row in lab.db.verify()} == {"same"}
    with held_to_write(lab.db.path) as connection:
        connection.execute(
            "update _store.results set probability = 1 - probability,"
            " choice = if(probability is null and choice is not null, 'tie', choice)"
        )
    differing = Counter(row["judge"] for row in lab.db.verify() if row["outcome"] == "differs")
    assert differing == dict.fromkeys(("judge", "judge-mute", "judge2", "o3"), 8)


def test_the_verbosity_probe_plays_this_judge_in_both_orders(lab, data, monkeypatch):
    monkeypatch.setattr("mtjudge.analysis.probes.repetitive_list.ANSWERS_PADDED", 1)
    lab.run(**(keys := BENCH | {"questions": {"limit": 1}}))
    [row] = mtjudge.probe_verbosity(lab.file(**keys), lab.db.path, workers=0)
    assert row["results"] == 1


def test_other_opponents_are_refused(lab, data):
    models = [{"name": BASELINE, "model": "sim-openai/weak"}, "sim-openai/good"]
    with pytest.raises(InputError, match=r"(?s)'pairwise-all'.*'baseline'.*another name"):
        lab.plan(**BENCH, modes=["pairwise-all"], baseline="good", models=models)


def test_the_constants_are_rebuilt_from_the_published_files(data, tmp_path, monkeypatch):
    known, asked = alpaca_eval._constants(), read(data, f"{BASELINE}.model_outputs")
    own = [
        (r["instruction"], known[alpaca_eval.question_id(r["instruction"])]) for r in asked[::-1]
    ]
    (folder := tmp_path / "alpaca_eval").mkdir()
    for style in ("concise", "verbose"):
        rows = [{"instruction": text, "output": "x" * c[f"{style}_length"]} for text, c in own]
        write(folder / f"{BASELINE}_{style}.model_outputs.json", rows)
    logits = {text: 1.1135907866 * c["difficulty"] - 3.0486680859 for text, c in own}
    rows = [{"instruction": t, "glm_preference": 1 / (1 + math.exp(-z))} for t, z in logits.items()]
    sha256 = hashlib.sha256(write(tmp_path / "fit.json", rows).read_bytes()).hexdigest()
    sources = PinnedFile("fit.json", sha256, ""), *alpaca_eval._SOURCES_OF_CONSTANTS[1:]
    monkeypatch.setattr(alpaca_eval, "_SOURCES_OF_CONSTANTS", sources)
    monkeypatch.setenv("MTJUDGE_DATA", str(tmp_path))
    assert alpaca_eval._constants() == {
        id_: pytest.approx(each, abs=1e-8) for id_, each in known.items()
    }
