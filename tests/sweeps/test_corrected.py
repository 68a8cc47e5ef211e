"""Ballot sheets, the record of how votes were drawn, and the win rates that they correct."""

import csv
import json
import shutil
from collections import Counter

import openpyxl
import pytest
from scipy.stats import chisquare

import mtjudge
from importing import notes
from mtjudge.analysis import vote_draws
from mtjudge.config.definitions import Question
from mtjudge.interop.ballot_sheet import texts_of
from mtjudge.report.voting import Ballots, PendingVotes, identity
from mtjudge.store.connections import held_to_write
from mtjudge.store.reader import Reader, reading
from support import invoke, pair_row, read_jsonl, write_jsonl
from voters import IDS, answers, fill, read_sheet, three_models, whole

FIGURES = {"matches": "matches", "voted": "labelled", "voted_questions": "labelled_questions"}
FIGURES |= {"judge_weight": "lambda", "judge_win_rate": "judge", "vote_win_rate": "votes"}
FIGURES |= {"win_rate": "corrected", "se": "se", "ci_low": "low", "ci_high": "high"}


@pytest.fixture(scope="module")
def original(tmp_path_factory, empty_database):
    folder = tmp_path_factory.mktemp("votes")
    shutil.copyfile(empty_database, folder / "results.duckdb")
    return three_models(folder)


@pytest.fixture(autouse=True)
def no_ratings(monkeypatch):
    """Every import fits ratings, which is slow, and no test here reads them."""
    monkeypatch.setattr("mtjudge.api.exchange.renew_ratings", lambda *_: None)


@pytest.fixture
def db(original, tmp_path):
    return mtjudge.connect(shutil.copy(original.path, tmp_path))


def ask(db, query):
    return [tuple(row.values()) for row in db.sql(query)]


def test_every_expected_row_of_mt_benchs_votes_is_matched(data, tmp_path, empty_database):
    def key(row):
        return row["question_id"], row["turn"], *sorted((row["model_a"], row["model_b"]))

    db = mtjudge.connect(shutil.copy(empty_database, tmp_path / "mt.duckdb"))
    votes = read_jsonl(data / "human_votes/human.jsonl")
    keys = sorted(set(map(key, votes)))
    expected = list(csv.DictReader((data / "expected_corrected.csv").read_text().splitlines()))
    # A model's verdicts that come as votes are the judge's, even when they are declared random.
    db.import_files(data / "human_votes/gpt4_pair.jsonl", random_votes=True, quiet=True)
    for case, step in (("every_37th", 37), ("every_9th", 9), ("all_votes", 1)):
        own, kept = mtjudge.connect(shutil.copy(db.path, tmp_path / case)), set(keys[::step])
        file = write_jsonl(tmp_path / "votes.jsonl", [v for v in votes if key(v) in kept])
        own.import_files(file, random_votes=True, quiet=True)
        found = {row["model"]: row for row in own.results(corrected=True)}
        assert len(found) == 6
        for row in (row for row in expected if row["case"] == case):
            wanted = {ours: float(row[theirs]) for ours, theirs in FIGURES.items()}
            assert {n: found[row["model"]][n] for n in wanted} == pytest.approx(wanted, abs=1e-6)


def test_imported_votes_count_once_declared_and_until_the_matches_grow(db, tmp_path):
    # People prefer the later name, where the judge j prefers the earlier.
    rows = [
        {"question_id": id_, "model_a": a, "model_b": b, "winner": "model_b", "voter": "team_1"}
        for id_ in IDS
        for a, b in [("m-1", "m-2"), ("m-1", "m-3")][: 1 + (id_ < 9)]
    ]
    file = write_jsonl(tmp_path / "votes.jsonl", rows)
    db.import_files(file, bench="small", quiet=True)
    with pytest.raises(mtjudge.InputError, match=r"20 votes with no record.*--random-votes"):
        db.results(corrected=True)
    invoke("import", file, "--bench", "small", "--random-votes", "--db", db.path)
    assert ask(db, "select drawn, count(*) from votes group by all") == [("random", 20)]
    found = {row["model"]: row for row in db.results(corrected=True, judge="j")}
    figures = {m: (r["judge_win_rate"], r["win_rate"], r["voted"]) for m, r in found.items()}
    assert figures == {"m-1": (1, 0, 20), "m-2": (0.5, 1, 12), "m-3": (0, None, 8)}
    # Wilson's upper end for none of 12, with t = 2.201.
    assert found["m-1"]["ci_high"] == pytest.approx(2.201**2 / (12 + 2.201**2), abs=1e-4)

    grown = [*answers("m-4"), pair_row(1, "tie", "tie", model_1="m-1", model_2="m-4")]
    files = [
        write_jsonl(tmp_path / f"{n}.jsonl", r) for n, r in enumerate((grown[:-1], grown[-1:]))
    ]
    db.import_files(*files, file, bench="small", random_votes=True, quiet=True)
    with pytest.raises(mtjudge.InputError, match="20 votes drawn before the set of matches grew"):
        db.results(corrected=True, judge="j")
    db.hide("m-4")
    assert len(db.results(corrected=True, judge="j")) == 3


def test_serve_records_its_draws_and_skips_and_disputed_votes_correct_nothing(db):
    pending = PendingVotes(db.path)
    with held_to_write(db.path) as run:
        disputed, reader, seen = Ballots(pending, "me", ["j", "k"]), Reader(run), []
        while (ballot := disputed.next_ballot(reader))["id"]:
            seen.append(disputed.cast(ballot["id"], "tie")["shown"]["question_id"])
    assert seen == ["1"] * 3
    pending.store()
    with pytest.raises(mtjudge.InputError, match="3 votes cast where two judges differ"):
        db.results(corrected=True)

    with held_to_write(db.path) as run:
        ballots, reader = Ballots(pending, "me"), Reader(run)
        ballots.skip(ballots.next_ballot(reader)["id"])
        while (ballot := ballots.next_ballot(reader))["id"]:
            ballots.cast(ballot["id"], "tie")
        # This is a waiting vote as the last release wrote it.
        old = next(iter(pending.waiting(identity(reader)).values()))._asdict()
        old = dict(list(old.items())[:8]) | {"vote_key": "old", "choice": "first"}
        content = {"database": identity(reader), "vote": old}
        (pending.folder / "old.json").write_text(json.dumps(content))
    pending.store()
    assert not pending.folder.exists()
    # The disputed pairs come again, or the random votes would lack just those.
    counts = ask(db, "select drawn, count(*) from votes group by all order by all")
    assert counts == [("disputed", 3), ("random", 36), ("unknown", 1)]
    rows = db.results(corrected=True, judge="j")
    assert [(row["win_rate"], row["voted"]) for row in rows] == [(0.5, 24)] * 3
    assert [sum(row[name] for row in rows) for name in ("skipped", "left_out")] == [2, 8]


def test_a_sheet_and_its_votes_outlive_a_merge(original, db, tmp_path, empty_database):
    db.ballots(sheet := tmp_path / "sheet.csv", n=36)
    rows = read_sheet(sheet)
    db.import_files(fill(sheet, rows[:30], "team_1"), quiet=True)
    other = mtjudge.connect(shutil.copy(empty_database, tmp_path / "other.duckdb"))
    # Here the models have other ids.
    first = write_jsonl(tmp_path / "first.jsonl", answers("m-3"))
    other.import_files(first, bench=original.path.with_name("small.jsonl"), quiet=True)
    other.merge(db.path)
    assert other.import_files(fill(sheet, rows, "team_1"), quiet=True)[0]["new"] == 6
    found = other.results(corrected=True, judge="j")
    assert [(r["model"], r["win_rate"]) for r in found] == [("m-1", 1), ("m-2", 0.5), ("m-3", 0)]


@pytest.mark.parametrize("suffix", ["xlsx", "csv"])
def test_a_sheet_is_blind_stays_text_and_comes_back_sorted_and_half_filled(db, tmp_path, suffix):
    said = invoke("ballots", "-o", sheet := tmp_path / f"sheet.{suffix}", "--db", db.path).stdout
    assert "36 ballots, drawn at random from 36 pairs" in said
    assert "correct no win rate" not in said
    rows = read_sheet(sheet)
    cells = [cell for row in rows for cell in row.values()]
    assert not any(f"m-{n}" in cell for n in (1, 2, 3) for cell in cells)
    assert max(len(cell.encode("utf-16-le")) // 2 for cell in cells) <= 32_767
    assert sum(whole(row, "answer_a").count("😀") for row in rows) == 3 * 40_000
    if suffix == "csv":
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)
    else:
        kinds = {
            c.data_type for row in openpyxl.load_workbook(sheet).active for c in row if c.value
        }
        assert kinds == {"s"}
    assert 0 < sum(whole(row, "answer_a").endswith("best") for row in rows) < 24

    [report] = db.import_files(fill(sheet, rows[::2], "team_1"), quiet=True)
    assert (report["new"], {k: len(v) for k, v in notes(report).items()}) == (18, {"blank": 18})
    found = ask(db, "select voter, winner, drawn, count(*) from votes group by all")
    assert found == [("team_1", "model_a", "random", 18)]
    assert ask(db, "select count(distinct line), count(sha256) from imported_votes") == [(18, 18)]
    assert ask(db, "select sum(unfilled) from corrected_win_rates where judge = 'j'") == [(36,)]


def test_copies_corrections_skips_and_slips_are_each_told_apart(db, tmp_path):
    db.ballots(sheet := tmp_path / "sheet.csv", n=4)
    rows = read_sheet(sheet)

    def back(*arguments):
        [report] = db.import_files(fill(sheet, *arguments), quiet=True)
        return report["new"], {code: len(lines) for code, lines in notes(report).items()}

    assert back(rows, "team_1") == (4, {})
    assert back(rows, "team_1") == (0, {})
    assert back(rows, "team_2") == (4, {})
    assert back(rows, "team_2", ("B", "A")) == (0, {"changed": 4})
    assert back(rows[:1], "team_3", ("skip", "Skip")) == (0, {"blank": 3, "skipped": 1})
    assert back(rows[:1], "team_3", ("1", "2")) == (0, {"blank": 3, "unreadable": 1})
    assert back(rows, "") == (4, {"no_voter": 4})
    assert ask(db, "select voter, winner, count(*) from votes group by all order by all") == [
        ("anonymous", "model_a", 4),
        ("team_1", "model_a", 4),
        ("team_2", "model_b", 4),
    ]
    with held_to_write(db.path) as connection:
        connection.execute("update _store.results set text = 'Other.' where judge_id = 0")
    assert back(rows, "team_4") == (0, {"other_answer": 4})


def test_a_sheet_is_never_overwritten_nor_taken_by_another_database(original, db, tmp_path):
    db.ballots(sheet := tmp_path / "sheet.csv", n=2)
    with pytest.raises(mtjudge.InputError, match="may hold votes"):
        db.ballots(sheet)
    (link := tmp_path / "link.csv").symlink_to(tmp_path / "gone/sheet.csv")
    with pytest.raises(mtjudge.InputError, match=r"link.csv: cannot be written"):
        db.ballots(link)
    with pytest.raises(mtjudge.InputError, match=r"filled.csv:2: this database drew none"):
        original.import_files(fill(sheet, read_sheet(sheet), "team_1"))


def test_every_match_is_as_likely_to_be_drawn(original, monkeypatch):
    monkeypatch.setattr(vote_draws, "random", vote_draws.random.Random(1))
    with reading(original.path) as reader:
        draws = [vote_draws.draw_for_sheet(reader, 12, None, None)[0] for _ in range(20)]
    counts = Counter(pair.key for pairs in draws for pair in pairs)
    assert len(counts) == 36
    assert chisquare(list(counts.values())).pvalue > 0.05


def test_a_later_turn_comes_with_each_sides_own_conversation():
    question = Question("1", "general", ("Name a base.", "Why?"))
    said = [["A base is lye.", "As Tuned, I know."], ["I am tuned.", "Soda."]]
    cells = texts_of(question, said, {"base", "soda"})
    assert cells["earlier_a"] == "User:\nName a base.\n\nAssistant A:\nA base is lye."
    assert (cells["question"], cells["answer_b"]) == ("Why?", "[name hidden].")


def test_declared_votes_that_passed_over_a_model_were_not_drawn_from_all(db, tmp_path):
    pair = {"model_a": "m-1", "model_b": "m-2", "winner": "tie"}
    file = write_jsonl(tmp_path / "votes.jsonl", [pair | {"question_id": id_} for id_ in IDS])
    db.import_files(file, bench="small", random_votes=True, quiet=True)
    with pytest.raises(mtjudge.InputError, match=r"12 votes drawn .* from only a part of it"):
        db.results(corrected=True)


@pytest.mark.parametrize(
    ("ids", "turns", "said"),
    [(range(12), (1, 2), r"category '[ab]', against 50%"), (range(4, 20), (1,), "at turn")],
)
def test_declared_votes_from_one_category_or_turn_are_refused(lab, ids, turns, said):
    lab.questions([{"id": n, "category": "ab"[n // 12], "turns": ["Q?", "R?"]} for n in range(24)])
    vote = {"model_a": "m", "model_b": "x", "winner": "tie"}
    rows = [vote | {"question_id": n, "turn": turn} for n in ids for turn in turns]
    # The judge's own verdicts, which cover everything, must not hide that.
    judge = vote | {"judge": "gpt4_pair"}
    rows += [judge | {"question_id": n, "turn": turn} for n in range(24) for turn in (1, 2)]
    with pytest.raises(mtjudge.InputError, match=f"no random draw.*{said}"):
        lab.db.import_files(write_jsonl("v.jsonl", rows), bench="small.jsonl", random_votes=True)
    assert not lab.sql("from votes")


def test_a_random_draw_of_pairs_or_questions_passes_where_the_matches_are_uneven():
    matches = [("ab"[n < 20], n) for n in range(80) for _ in range(30 if n < 20 else 2)]
    chance = vote_draws.random.Random(1)
    for count in (5, 40, 80):
        questions = chance.sample(sorted({*matches}), count)
        whole = [each for each in matches if each in questions]
        for drawn in (chance.sample(matches, count), whole):
            assert not vote_draws.unevenness(matches, drawn)


def test_a_few_votes_elsewhere_do_not_hide_that_the_rest_crowd_into_one_part():
    matches = [(f"in {n // 10}", n) for n in range(80) for _ in range(12)]
    crowded = matches[:120] + vote_draws.random.Random(1).sample(matches[120:], 40)
    assert vote_draws.unevenness(matches, crowded).startswith("75% of what was voted on is in 0")
    matches = [(f"at {turn}", n) for turn in (1, 2) for n in range(80) for _ in range(6)]
    assert vote_draws.unevenness(matches, matches[:480] + matches[480::6])


@pytest.mark.parametrize("text", ["{}_search(x)", "我是{}模型", "_{}_", "qwen35, {}, éqwen3"])
def test_a_name_is_hidden_wherever_it_is_no_part_of_a_longer_word(text):
    said = [[text.format("qwen3")], ["Hello."]]
    cells = texts_of(Question("1", "general", ("Who?",)), said, {"qwen3"})
    assert cells["answer_a"] == text.format("[name hidden]")


def test_a_sheet_says_when_it_cannot_reach_all_the_matches(db, tmp_path):
    unseen = [pair_row(1, "tie", "tie", model_1="m-1", model_2="m-4", judge=["j", "pair-v2"])]
    db.import_files(write_jsonl(tmp_path / "j.jsonl", unseen), bench="small", quiet=True)
    db.hide("k")
    said = invoke("ballots", "-o", tmp_path / "sheet.csv", "-n", "1", "--db", db.path).stdout
    assert "these votes will correct no win rate" in said
