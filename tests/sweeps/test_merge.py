"""Merging colleagues' databases."""

import gzip
import json
import random
import shutil
from collections import Counter
from itertools import permutations
from pathlib import Path

import pytest

import mtjudge
from batching import CALLS, assert_paid_once, keys
from merging import (
    assert_each_bill_is_held_once,
    assert_each_result_saw_the_answers_beside_it,
    colleague,
    contents,
    tell_replies_apart,
)
from mtjudge.report.voting import identity
from mtjudge.simulator.protocols import Completion
from mtjudge.store.locks import held_by_this_run
from mtjudge.store.reader import reading
from releases import surface
from support import PRICES, QUESTIONS, RELEASE, answer_rows, error, grade_row, invoke, write_jsonl

PAIRS = ["single", "pairwise-all"]


@pytest.fixture
def ann(lab, empty_database):
    return colleague(lab, "ann", empty_database)


def refusal(db, *others, **options):
    with pytest.raises(mtjudge.Error) as caught:
        db.merge(*others, **options)
    return str(caught.value)


def models(samples):
    return [{"model": f"sim-openai/{name}", "samples": count} for name, count in samples.items()]


def calls_left(whole, ours, theirs):
    """Count the results that neither holds on the answers that stay, for one turn."""

    def results(samples):
        found = {(m, (m, k)) for m in samples for k in range(samples[m])}
        found |= {("judge", (m, k)) for m in samples for k in range(samples[m])}
        return found | {
            ("judge", (a, k % samples[a]), (b, k % samples[b]))
            for a, b in permutations(samples, 2)
            for k in range(max(samples[a], samples[b]))
        }

    answered = {(m, k) for m in ours for k in range(ours[m])}
    usable = {each for each in results(theirs) if answered.isdisjoint(each[1:])}
    return Counter(caller for caller, *_ in results(whole) - results(ours) - usable)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_split_sweep_merged_either_way_pays_only_for_what_is_missing(lab, ann, seed):
    rng = random.Random(seed)
    names = rng.sample(["weak", "fair", "good", "extra"], 4)
    whole = {name: rng.randint(1, 2) for name in names}
    # Both have the second model, and the first may have had fewer samples of it.
    parts = [{n: whole[n] for n in names[: rng.randint(2, 3)]}, {n: whole[n] for n in names[1:]}]
    whole[names[1]] = parts[1][names[1]] = whole[names[1]] + (seed == 2)
    lab.one_question("One?", "Two?")
    tell_replies_apart(lab.simulator)
    for each, part in zip((lab, ann), parts, strict=True):
        each.run(models=models(part), modes=PAIRS)
    copy = shutil.copyfile(lab.db.path, "before.duckdb")

    lab.db.merge(ann.db.path)
    ann.db.merge(copy)

    for each in (lab, ann):
        assert_each_bill_is_held_once(each)
        assert_each_result_saw_the_answers_beside_it(each)
    for each, order in ((lab, parts), (ann, parts[::-1])):
        assert each.run(models=models(whole), modes=PAIRS).complete
        assert each.billed == {name: 2 * n for name, n in calls_left(whole, *order).items()}
        assert_each_result_saw_the_answers_beside_it(each)


def test_bills_that_come_by_several_ways_are_one_and_merging_twice_changes_nothing(lab):
    tell_replies_apart(lab.simulator)
    lab.one_question("One?", "Two?")
    lab.run(prices=PRICES)
    ann, bob = (colleague(lab, name, lab.db.path) for name in ("ann", "bob"))
    two = {"models": ["sim-openai/weak", "sim-openai/fair"], "modes": PAIRS, "prices": PRICES}
    for each in (lab, ann, bob):
        each.run(**two)
    ours = lab.sql("from answers order by all"), lab.sql("from calls")
    ann.db.merge(bob.db.path)
    ann.db.reprice(lab.file(prices={"sim-openai": {"input": 1, "output": 1}}))
    bob.db.merge(lab.db.path)
    untouched = bob.db.path.read_bytes()

    first, second = lab.db.merge(bob.db.path, ann.db.path)

    assert [(f["runs"], f["calls"], f["results"]) for f in (first, second)] == [(1, 8, 0)] * 2
    assert_each_bill_is_held_once(lab)
    assert lab.sql("from answers order by all") == ours[0]
    assert set(ours[1]) < set(lab.sql("from calls"))
    assert bob.db.path.read_bytes() == untouched
    merged = contents(lab.db.path)
    lab.db.merge(ann.db.path, bob.db.path)
    assert contents(lab.db.path) == merged


def test_after_a_merge_our_replies_are_read_again_and_waiting_votes_still_count(lab, ann):
    tell_replies_apart(lab.simulator)
    lab.one_question()
    ann.run(models=["sim-openai/weak", "sim-openai/fair"], judges=["sim-openai/judge2"])
    lab.run()
    with reading(lab.db.path) as reader:
        before = identity(reader)

    lab.db.merge(ann.db.path)

    with reading(lab.db.path) as reader:
        assert identity(reader) == before
    lab.questions([{"question_id": "renumbered", "turns": ["What is 2 + 2?"]}])
    assert (lab.run().complete, lab.billed) == (True, {})


def test_theirs_fills_in_where_ours_failed_but_only_upon_the_same_answers(lab, ann):
    lab.questions(QUESTIONS[:3])
    ann.run()

    def ours(prompt):
        if "harbour" in prompt.text or "slogan" in prompt.text or "Halve" in prompt.text:
            return error(400)
        return Completion("Another answer.") if "17 + 25" in prompt.text else None

    lab.script("weak", ours)
    lab.run()
    lab.unscript()

    [file] = lab.db.merge(ann.db.path)

    counts = [file[name] for name in ("results", "same", "ours_stayed", "on_other_answers")]
    assert counts == [6, 2, 2, 2]
    assert lab.run().complete
    assert lab.billed == {"weak": 1, "judge": 1}
    assert all("Another answer." in prompt.text for prompt in lab.simulator.received[-2:])


def test_the_two_orders_of_a_match_never_show_different_samples(lab):
    lab.one_question()
    tell_replies_apart(lab.simulator)
    both = {"models": models({"weak": 2, "fair": 2}), "modes": ["pairwise-all"]}
    lab.run(**both, answers_only=True)
    ann = colleague(lab, "ann", lab.db.path)
    ann.run(**both)
    second = lab.value("select text from answers where model = 'weak' and sample = 2")
    lab.script("judge", lambda p: error(400) if second in p.text.rpartition("<m")[0] else None)
    lab.run(models=models({"weak": 2, "fair": 1}), modes=["pairwise-all"])

    [file] = lab.db.merge(ann.db.path)

    assert (file["on_other_samples"], file["results"]) == (1, 0)


def test_a_snapshot_taken_during_a_run_is_completed_by_the_file_itself(lab):
    lab.one_question()
    lab.script("judge", lambda _: lab.db.snapshot("early.duckdb"))
    lab.run()
    early = mtjudge.connect("early.duckdb")
    assert early.status()[0]["run_status"] == "interrupted"
    early.merge(lab.db.path)
    assert contents(early.path) == contents(lab.db.path)


def test_imported_judgments_and_votes_stay_with_the_answers_that_they_were_on(lab, ann):
    answers, bench = answer_rows("Same"), "small.jsonl"
    lab.take(answers[:1], bench)
    ann.take(answers[:1], bench)
    lab.take([answers[1], answers[2]], bench)
    ann.take([answer_rows("Other")[1], answers[2], answers[3]], bench)
    ann.take([grade_row(n, 5, model="taken", judgment="Fine.") for n in (2, 3)], bench)
    vote = {"model_a": "taken", "model_b": "x", "winner": "model_a", "judge": "eve", "turn": 1}
    ann.take([vote | {"question_id": n} for n in (1, 2, 3, 3)], bench)
    lab.take([vote | {"question_id": n} for n in (3, 4)], bench)

    lab.db.merge(ann.db.path)

    assert lab.sql("select question_id, text from grades") == [("3", "Fine.")]
    assert lab.sql("select question_id from votes order by all") == [(n,) for n in "1334"]
    assert lab.sql("select distinct question_id from answers order by all") == [(n,) for n in "123"]


def test_every_conflict_is_listed_and_either_flag_settles_it(lab, ann, empty_database):
    lab.questions(QUESTIONS[:2])
    lab.run()
    write_jsonl("small.jsonl", [QUESTIONS[0], QUESTIONS[2]])
    brief = {"models": [{"name": "weak", "model": "sim-openai/weak", "system": "Be brief."}]}
    ann.run(**brief)
    before, bob = contents(lab.db.path), colleague(lab, "bob", lab.db.path)

    told = refusal(lab.db, "ann.duckdb")

    assert told.splitlines()[::-1] == [
        "ann.duckdb: its model 'weak' is not the 'weak' that is here: system was unset, now "
        '"Be brief.". Add --rename weak=NEW to keep it apart, or --as-versions to store it as '
        "weak@v2.",
        "ann.duckdb: its bench 'small' is not the 'small' that is here: other questions. Add "
        "--rename small=NEW to keep it apart, or --as-versions to store it as small@v2.",
    ]
    assert contents(lab.db.path) == before
    assert "is not the 'weak'" in refusal(mtjudge.connect("new.duckdb"), lab.db.path, ann.db.path)
    assert not Path("new.duckdb").exists()

    bob.db.merge("ann.duckdb", as_versions=True)
    assert bob.sql("select label from models order by version") == [("weak",), ("weak@v2",)]
    assert (bob.run(**brief).complete, bob.billed) == (True, {})

    flags = ["--rename", "weak=brief", "--rename", "small=hers"]
    assert "took 2 versions, 1 run, 8 results" in invoke("merge", "ann.duckdb", *flags).stdout
    merged = contents(lab.db.path)
    invoke("merge", "ann.duckdb", *flags)
    assert contents(lab.db.path) == merged
    shutil.copyfile("small.jsonl", "hers.jsonl")
    hers = {"bench": "hers.jsonl", "models": [brief["models"][0] | {"name": "brief"}]}
    assert (lab.run(**hers).complete, lab.billed) == (True, {})
    assert lab.sql("select bench, model, graded from scores order by all") == [
        ("hers", "brief", 4),
        ("small", "weak", 4),
    ]


def test_a_copy_is_recognised_under_its_old_name_and_a_twin_shares_no_reply(lab, ann):
    tell_replies_apart(lab.simulator)
    lab.one_question()
    lab.run(answers_only=True)
    ann.run(answers_only=True)
    bob = colleague(lab, "bob", lab.db.path)
    bob.run()
    lab.db.rename("weak", "base")

    lab.db.merge(bob.db.path)
    assert lab.sql("select model from grades") == [("base",)]
    lab.db.merge(ann.db.path, rename={"weak": "twin"})

    lab.questions(QUESTIONS[:1])
    for name in ("base", "twin"):
        lab.run(models=[{"name": name, "model": "sim-openai/weak"}], answers_only=True)
        assert lab.billed == {"weak": 2}
    assert_each_bill_is_held_once(lab)


def test_a_model_that_is_kept_apart_never_gets_the_replies_of_ours(lab, ann):
    brief = {"model": "sim-openai/weak", "system": "Be brief."}
    lab.one_question()
    lab.run(models=[brief], answers_only=True)
    ann.run(answers_only=True)
    lab.db.merge(ann.db.path, rename={"weak": "hers"})
    lab.run(models=[brief | {"name": "hers"}], answers_only=True)
    assert lab.billed == {"weak": 1}
    with pytest.raises(mtjudge.InputError, match="here already, as 'hers'"):
        lab.db.merge(ann.db.path, rename={"weak": "again"})


def test_what_was_merged_or_imported_does_not_come_back_after_a_rename(lab, ann):
    lab.one_question()
    for each in (lab, ann):
        each.run(answers_only=True)
    lab.db.merge(ann.db.path)
    lab.take(answer_rows("Said"))
    lab.db.rename("weak", "best")
    lab.db.rename("taken", "legacy")
    before = contents(lab.db.path)
    lab.db.merge(ann.db.path)
    with pytest.raises(mtjudge.InputError, match="renamed 'legacy'"):
        lab.take(answer_rows("Said"))
    assert contents(lab.db.path) == before


@pytest.mark.parametrize("fetching", ["ann", "both"])
def test_an_open_batch_is_billed_once_whoever_fetches_it(lab, ann, fetching):
    sweep = keys("openai") | {"models": ["sim-openai/weak"]}
    lab.simulator.batches.hold = True
    assert ann.run(**sweep, detach=True).outcome == "detached"
    assert lab.db.merge(ann.db.path)[0]["open_batches"] == 1
    lab.simulator.batches.end()
    for each in [ann, lab] if fetching == "both" else [ann]:
        assert each.run(**sweep).complete

    assert lab.db.merge(ann.db.path)[0]["open_batches"] == 0

    assert lab.run(**sweep).complete
    assert lab.value("select count(*) from calls") == CALLS
    assert_paid_once(lab)


def test_a_file_of_format_1_comes_whole_into_a_new_database_and_is_not_changed(old, simulator):
    untouched, new = old.path.read_bytes(), mtjudge.connect("sub/new.duckdb")
    new.merge(old.path)
    public = json.loads((RELEASE / "surface.json").read_text())["views"]
    rows = json.loads(gzip.decompress((RELEASE / "rows.json.gz").read_bytes()))
    for view in ("models", "judges", "runs", "calls", "answers", "grades", "verdicts", "votes"):
        assert surface.rows(new, view, public[view]) == rows[view], view
    assert new.sql("from ratings where not stale")
    mtjudge.run("second.yaml", new.path, workers=0)
    assert (simulator.received, old.path.read_bytes()) == ([], untouched)


def test_what_cannot_be_merged_is_refused_by_name(lab, ann):
    Path("notes.csv").write_text("a,b\n1,2\n")
    Path("link.duckdb").hardlink_to(lab.db.path)
    assert refusal(lab.db, "anne.duckdb") == "anne.duckdb: no such file."
    assert refusal(lab.db, "notes.csv") == "notes.csv: is not an mtjudge database."
    assert "is the database that it would be merged into" in refusal(lab.db, "link.duckdb")
    assert "nothing to be merged is named 'a'" in refusal(lab.db, "ann.duckdb", rename={"a": "b"})
    for held in (ann, lab):
        with held_by_this_run(held.db.path):
            assert f"{held.db.path}: a run (process" in refusal(lab.db, ann.db.path)
    lab.take([grade_row(1, 5, question="Why?")])
    ann.take([grade_row(1, 5, question="How?")])
    assert "but other questions" in refusal(lab.db, "ann.duckdb")


KEY = "question_key turn judge_id model_id opponent_id sample"
MERGED = {
    "definitions": "id kind name version created_at definition is_current meta url_digest "
    "hashed_name is_hidden merged_at merged_with measurement measurement_number",
    "acceptances": "model_id bench_id accepted_at accepted_by note",
    "questions": "question_key question_id category turns reference system context history "
    "first_turn required_temperature recorded thread tools images",
    "images": "digest number piece",
    "bench_questions": "bench_id question_key position tags meta day",
    "runs": "run_id bench_id question_keys started_at finished_at status mtjudge_version command "
    "sweep labels",
    "run_lineups": "run_id judge_id model_id opponent_id categories sample",
    "run_picks": f"run_id {KEY}",
    "run_stops": "run_id caller_id cause message",
    "unanswered": "call_id run_id caller_id ended_at cause",
    "replies": "call_id attempt run_id caller_id received_at content reasoning ending body seconds "
    "finish_reason served_model adaptations input_tokens output_tokens cached_tokens is_spare "
    "cache_write_tokens reasoning_tokens cost_usd price_source batched cache_saving_usd "
    "rough_tokens details extras service_tier tier_saving_usd",
    "batches": "batch_key run_id caller_id submitted_at provider_id size_bytes worst_usd calls "
    "upload_id counted_usd",
    "results": f"{KEY} status cause message text score choice weight truncated call_id attempt "
    "model_sample opponent_sample details columns_digest earlier_steps probability",
    "tool_results": "call_id position tool_function tool_call run_id result",
    "sources": f"{KEY} file line prompt_name prompt reply sha256",
    **dict.fromkeys(
        ("votes", "skips"),
        "vote_key question_key turn voter model_id opponent_id choice written drawn population_key "
        "file line sha256",
    ),
    "populations": "population_key turn model_id opponent_id question_keys",
    "ballots": "ballot_key question_key turn model_id opponent_id population_key answers_digest",
}
LEFT_BEHIND = {"format", "jobs", "job_runs", "limits", "names", "ratings"}


def test_merge_has_a_decision_for_every_table_and_column(lab):
    """A new column is copied as it is. If it holds an id or a name, merging must translate it."""
    found = lab.sql(
        "select table_name, list(column_name) from duckdb_columns() semi join duckdb_tables()"
        " using (table_oid) where schema_name = '_store' group by all"
    )
    assert {table for table, _ in found} == MERGED.keys() | LEFT_BEHIND
    assert {t: set(columns) for t, columns in found if t in MERGED} == {
        table: set(columns.split()) for table, columns in MERGED.items()
    }
