"""FastChat's show_result, which reads a file and needs no database."""

import gzip
from pathlib import Path
from statistics import fmean

import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from mtjudge import InputError
from mtjudge.cli.commands.fastchat import app
from mtjudge.fastchat.show_result import as_pandas_prints
from support import grade_row, pair_row, write_jsonl

JUDGMENTS = Path("data/own/model_judgment")


@pytest.fixture
def script():
    JUDGMENTS.mkdir(parents=True)

    def run(line):
        done = CliRunner().invoke(app, f"{line} --bench-name own", catch_exceptions=False)
        assert done.exit_code == 0, done.stderr
        return done

    return run


def test_show_result_says_what_it_left_out_and_what_the_rest_is(script):
    rows = [grade_row(1, 2), grade_row(1, 4), grade_row(2, -1), grade_row(3, 7)]
    write_jsonl(JUDGMENTS / "j_single.jsonl", rows)
    done = script("show_result --judge-model j")
    assert done.stdout.split()[-3:] == ["m", "1", "5.5"]
    for said in ("same key", "the score is -1 (line 3)", "2 results"):
        assert said in done.stderr
    games = [("model_1", "model_1"), ("model_1", "tie"), ("model_2", "error"), ("model_2",) * 2]
    rows = [pair_row(id_, *winners) for id_, winners in enumerate(games)]
    with gzip.open("p.gz", "wb") as file:
        file.write(write_jsonl("p", [*rows, pair_row(1, "tie", "tie", model_2="y")]).read_bytes())
    done = script("show_result --input-file p.gz --mode pairwise-baseline --baseline-model x")
    assert done.stdout.split()[-7:] == ["m", "1", "1", "1", "0.333333", "0.333333", "0.5"]


@settings(max_examples=50)
@given(
    st.dictionaries(
        st.text("abcxyz-.13", min_size=1, max_size=20),
        st.lists(st.integers(1, 10), min_size=1, max_size=12),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from([None, 1]),
)
def test_tables_are_laid_out_as_pandas_does(scores, turn):
    rows = {model: {"n": sum(each), "score": fmean(each)} for model, each in scores.items()}
    frame = pandas.DataFrame([{"model": m, "turn": turn, **row} for m, row in rows.items()])
    frame = frame.groupby(["model", "turn"] if turn else ["model"])[["n", "score"]].sum()
    expected = frame.sort_values("score", ascending=False, kind="stable")
    assert as_pandas_prints(rows, turn) == str(expected)


@pytest.mark.parametrize(
    ("scores", "scale", "mean"), [([5, 70, 90], "0-100", "55.0"), ([0, 4, 5], "0-5", "3.0")]
)
def test_show_result_refuses_scores_on_another_scale_until_it_is_given(script, scores, scale, mean):
    write_jsonl(JUDGMENTS / "j_single.jsonl", [grade_row(*pair) for pair in enumerate(scores)])
    with pytest.raises(InputError, match=f"--scale {scale}"):
        script("show_result --judge-model j")
    assert script(f"show_result --judge-model j --scale {scale}").stdout.split()[-1] == mean
