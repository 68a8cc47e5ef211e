"""Asking a model afresh: `refresh: daily`, `--fresh`, and a revision from the environment."""

from datetime import datetime

import pytest

import mtjudge
from mtjudge.planning import measurements
from mtjudge.simulator import Completion
from support import error, invoke

DAILY = [{"name": "bot", "model": "sim-openai/weak", "refresh": "daily"}]


@pytest.fixture
def on_day(monkeypatch):
    def set_day(day, time="02:00"):
        for module in (measurements, mtjudge.store.writer):
            monkeypatch.setattr(
                module, "now", lambda: datetime.fromisoformat(f"2027-01-0{day} {time}")
            )

    return set_day


def answers(lab):
    return lab.sql("select model, text from answers order by model")


def test_each_day_is_one_measurement_and_a_retry_finishes_it_after_midnight(lab, on_day, capsys):
    lab.one_question()
    lab.script("weak", lambda _: Completion("Four."))
    on_day(1)
    lab.run(models=DAILY)
    assert lab.billed == {"weak": 1, "judge": 1}
    assert "nothing new" not in capsys.readouterr().err
    lab.run(models=DAILY)
    assert not lab.billed
    assert "measured nothing new" in capsys.readouterr().err

    on_day(2)
    lab.run(models=DAILY)
    assert lab.billed == {"weak": 1}, "an unchanged answer is not judged again"

    on_day(3, "23:50")
    lab.unscript()
    lab.script("weak", lambda _: Completion("Five."))
    lab.script("judge", lambda _: error(401))
    assert not lab.run(models=DAILY).complete
    on_day(4)
    lab.unscript()
    assert lab.run(models=DAILY).complete
    assert lab.billed == {"judge": 1}
    assert "began on 2027-01-03" in capsys.readouterr().err
    assert answers(lab) == [("bot", "Five."), ("bot@v1#1", "Four."), ("bot@v1#2", "Four.")]
    lab.run(models=DAILY)
    assert lab.billed["weak"] == 1

    lab.script("weak", lambda _: Completion("Six."))
    mtjudge.run(lab.file(models=DAILY), fresh="check", workers=0)
    lab.run(models=DAILY)
    assert not lab.billed
    assert lab.value("select max(model_id) from _store.run_lineups where run_id = 8") == lab.value(
        "select id from _store.definitions where measurement = 'check'"
    ), "the day's run goes on from the latest measurement"


def test_an_unread_grade_does_not_hold_up_the_next_day(lab, on_day):
    lab.one_question()
    lab.script("judge", lambda _: Completion("I cannot say."))
    for day in (1, 2):
        on_day(day, "23:50" if day == 1 else "00:10")
        assert not lab.run(models=DAILY).complete
        assert lab.billed["weak"] == 1


def test_a_label_is_paid_for_once_and_the_latest_stays_on_the_board(lab):
    lab.one_question()
    said = iter(["One.", "Two.", "Three."])
    lab.script("weak", lambda _: Completion(next(said)))
    file = lab.file()
    for flags in ([], ["--fresh", "a"], ["--fresh", "b"], ["--fresh", "a"], []):
        assert invoke("run", file, "--workers", 0, *flags).exit_code == 0
    assert answers(lab) == [("weak", "Three."), ("weak@v1#1", "One."), ("weak@v1#2", "Two.")]
    assert [mtjudge.plan(file, fresh=label)[0]["calls"] for label in "ac"] == [0, 1]
    with pytest.raises(mtjudge.InputError, match="takes a label"):
        mtjudge.run(file, fresh="")


def test_a_revision_comes_from_the_environment_but_never_from_a_key(lab, monkeypatch):
    lab.one_question()
    model = {"model": "sim-openai/weak", "revision": "at ${COMMIT}"}
    with pytest.raises(mtjudge.InputError, match="COMMIT is not set"):
        lab.run(models=[model])
    for commit, calls in (("a1", 1), ("b2", 1), ("a1", 0)):
        monkeypatch.setenv("COMMIT", commit)
        lab.run(models=[model])
        assert lab.billed["weak"] == calls
    assert lab.value("select definition ->> 'revision' from models where is_current") == "at a1"
    monkeypatch.setenv("MY_API_KEY", "sk-123")
    with pytest.raises(mtjudge.InputError, match="may hold a key"):
        lab.run(models=[model | {"revision": "${MY_API_KEY}"}])
