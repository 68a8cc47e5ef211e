"""Inspect's logs and tau-bench's results."""

import json
import zipfile
from pathlib import Path

import pyarrow.parquet
import pytest

from importing import MemoryDatabase, everything, notes
from mtjudge.errors import InputError
from mtjudge.interop.file_reader import read_results


def sample(id_, value="C", epoch=1, said="Yes", **more):
    output = {"choices": [{"message": {"content": said}}]}
    usual = {"id": id_, "epoch": epoch, "input": f"Question {id_}", "output": output}
    return usual | {"scores": {"match": {"value": value}}} | more


def header(status="success", **more):
    return {"status": status, "eval": {"task": "quiz", "model": "acme/bot"} | more}


def json_log(name, samples, **more):
    Path(name).write_text(json.dumps(header(**more) | {"samples": samples}))
    return Path(name)


def eval_log(members):
    with zipfile.ZipFile("log.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in members.items():
            archive.writestr(name, json.dumps(value))
    return Path("log.eval")


def grades(file):
    return [(entry.status, entry.score) for _, entry in file.entries() if entry.judge]


def test_real_logs_give_their_own_scores_and_the_published_pass_k(data):
    db, folder = MemoryDatabase(), data / "inspect_logs"
    db.import_files(folder, data / "tau_bench/trajectories.json.gz")
    db.import_files(data / "tau_bench/rewards.csv")
    scores = {
        tuple(key): score for *key, score in db.sql("select bench, judge, model, score from scores")
    }
    for name, log in json.loads((folder / "expected.json").read_text()).items():
        if log["accuracy"] is not None:
            assert scores[log["task"], log["scorer"], log["model"]] == pytest.approx(
                log["accuracy"]
            )
            details = "".join(e.details or "" for _, e in read_results(folder / name).entries())
            assert details.count('"type": "function"') == log["tool_calls"]
    assert ("tau-bench-airline", "tau-bench", "trajectories") in scores
    assert db.said("no_samples.json")
    by_k = db.sql("select round(pass_rate, 3) from pass_k where bench = 'tau-bench' order by k")
    assert by_k == [(0.42,), (0.273,), (0.22,), (0.2,)]
    before = everything(db.connection)
    again = db.import_files(folder, *data.glob("tau_bench/[rt]*"))
    assert (sum(file["new"] for file in again), everything(db.connection)) == (0, before)


def test_a_value_that_is_no_score_and_an_error_are_failures():
    scored = {"C": 1, "P": 0.5, "I": 0, "N": 0, "Yes": 1, False: 0, 0.25: 0.25, "0.75": 0.75}
    odd = ["maybe", "0,5", float("nan"), float("inf"), None, [1], {"a": 1}]
    samples = [sample(n, value) for n, value in enumerate([*scored, *odd])]
    samples += [sample("crashed", "I", error={"message": "x"}), sample("unscored", scores=None)]
    assert grades(read_results(json_log("log.json", samples))) == [
        *(("ok", score) for score in scored.values()),
        *[("unparsed", None)] * len(odd),
        *[("failed", None)] * 2,
    ]


def test_numbers_off_the_scale_are_refused_until_it_is_given():
    log = json_log("log.json", [sample(1, scores={"match": {"value": "C"}, "stars": {"value": 7}})])
    with pytest.raises(InputError, match=r"'stars' gives from 7 to 7.*--scale"):
        read_results(log)
    [item] = read_results(log, (1, 10)).items
    assert item.gradings == {"match": ((0, 1), 1), "stars": ((1, 10), None)}


def test_an_unfinished_log_gives_what_it_has_and_names_its_reducer():
    config = {"epochs": 2, "epochs_reducer": ["max"]}
    start = {"eval": header(config=config, dataset={"sample_ids": [1, 2]})["eval"]}
    attached = sample(1, epoch=2, said="attachment://k", attachments={"k": "Lima"})
    file = read_results(
        eval_log({"_journal/start.json": start, "samples/1_epoch_2.json": attached})
    )
    assert [(e.sample, e.text, e.score) for _, e in file.entries()] == [
        (2, "Lima", None),
        (2, None, 1),
    ]
    unfinished, reducer = (note["cause"] for note in file.report("quiz")["notes"])
    assert "1 of its 4 samples" in unfinished
    assert "'max'" in reducer


def test_the_grades_of_two_runs_stay_with_their_own_answers():
    db = MemoryDatabase()
    logs = [
        json_log("a.json", [sample(1, "C", said="Right"), sample(2, "C", said="Right")]),
        json_log("b.json", [sample(1, "I", said="Wrong")]),
    ]
    db.import_files(*logs)
    assert db.sql("select model, judge, score from grades order by all") == [
        *[("acme/bot", "match", 1)] * 2,
        ("acme/bot@v2", "match", 0),
    ]
    before = everything(db.connection)
    db.import_files(*logs)
    assert everything(db.connection) == before


def test_the_list_of_logs_that_an_eval_set_writes_does_not_stop_its_folder():
    Path("logs").mkdir()
    json_log("logs/a.json", [sample(1), sample(2, "I")])
    Path("logs/logs.json").write_text(json.dumps({"a.json": header()}))
    db = MemoryDatabase()
    db.import_files(Path("logs"))
    assert db.sql("select score, graded from scores") == [(0.5, 2)]


def test_damaged_and_oversized_logs_are_refused(monkeypatch):
    members = {"header.json": header(), "samples/1_epoch_1.json": sample(1)}
    for log in eval_log(members), json_log("log.json", [sample(1)]):
        log.write_bytes(log.read_bytes()[:-30])
        with pytest.raises(InputError, match="cut short"):
            read_results(log)
    with pytest.raises(InputError, match=r"'samples\.0\.epoch' is not as Inspect writes it"):
        read_results(json_log("log.json", [sample(1, epoch=0)]))
    monkeypatch.setattr("mtjudge.tables.limits.ANY_FILE_MAY_EXPAND_TO", 0)
    with pytest.raises(InputError, match="out of proportion"):
        read_results(eval_log(members | {"samples/2_epoch_1.json": sample(2, said="a" * 10**6)}))


def test_a_crashed_trial_is_a_failure_and_not_a_reward_of_zero():
    trials = [{"reward": 0.9999999}, {"reward": 0}, {"reward": 0, "info": {"error": "x"}}]
    trials += [{"reward": None}, {"reward": 1, "trial": -1}, {"reward": 1, "task_id": "Total"}]
    rows = [{"task_id": 0, "trial": n} | trial for n, trial in enumerate(trials)]
    Path("run.json").write_text(json.dumps(rows))
    file = read_results(Path("run.json"), model="bot")
    assert grades(file) == [("ok", 1), ("ok", 0), ("failed", None), ("unparsed", None)]
    assert {entry.model for _, entry in file.entries()} == {"bot"}
    assert set(notes(file.report("b"))) == {"unreadable", "trial_error", "no_score"}


@pytest.mark.parametrize(
    ("column", "fine", "crashed"),
    [
        ("info", "{}", '"{""error"": """"}"'),
        ("info", "{'user_cost': 0.5}", "{'error': 'x'}"),
        ("info.error", "", "x"),
    ],
)
def test_a_crashed_trial_is_a_failure_in_a_csv_file_too(column, fine, crashed):
    Path("run.csv").write_text(f"task_id,trial,reward,{column}\n0,0,0,{fine}\n1,0,0,{crashed}\n")
    assert grades(read_results(Path("run.csv"), model="bot")) == [("ok", 0), ("failed", None)]


def test_the_null_that_parquet_puts_for_no_error_is_not_a_crash():
    infos = enumerate([{"user_cost": 0.5}, {"error": "x"}])
    rows = [{"task_id": n, "trial": 0, "reward": 0, "info": info} for n, info in infos]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), "run.parquet")
    assert grades(read_results(Path("run.parquet"), model="bot")) == [("ok", 0), ("failed", None)]
