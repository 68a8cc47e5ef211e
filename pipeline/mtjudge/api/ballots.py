"""Draws a sheet of blind ballots, and stores what each of its rows means."""

import random
import secrets
from pathlib import Path

import pyarrow

from mtjudge.analysis.blinding import HIDDEN, names_of
from mtjudge.analysis.vote_draws import Pair, draw_for_sheet
from mtjudge.api.housekeeping import in_one_transaction
from mtjudge.config.definitions import digest
from mtjudge.errors import InputError
from mtjudge.interop import ballot_sheet
from mtjudge.store.connections import check_exists, make_folder_for
from mtjudge.store.reader import Reader
from mtjudge.store.records import BallotRecord

_WRITERS = {".xlsx": ballot_sheet.as_xlsx, ".csv": ballot_sheet.as_csv}


def write_ballots(
    database: Path, file: Path, count: int, bench: str | None, judge: str | None
) -> pyarrow.Table:
    if not (write := _WRITERS.get(file.suffix.lower())):
        raise InputError(f"{file}: a ballot sheet is XLSX or CSV. End its name in .xlsx or .csv.")
    if file.exists():
        raise InputError(f"{file}: exists already, and may hold votes. Name another file.")
    if count < 1:
        raise InputError("-n is a number of ballots. Give 1 or more.")
    check_exists(database)
    with in_one_transaction(database) as (connection, writer):
        reader = Reader(connection)
        pairs, population = draw_for_sheet(reader, count, bench, judge)
        if not pairs:
            raise InputError(
                "there is no pair of answers to vote on. Run a sweep of two or more models, or "
                "import their answers" + (f", and have {judge} play them." if judge else ".")
            )
        ballots = [_ballot(pair, population.key) for pair in pairs]
        shown = ballot_sheet.answers_shown(reader, ballots)
        texts = _texts(reader, bench, ballots, shown)
        writer.add_population(population)
        [(corrects,)] = reader.rows("voting.corrects", population=population.key)
        writer.add_ballots(
            [b._replace(answers_digest=digest(s)) for b, s in zip(ballots, shown, strict=True)]
        )
        make_folder_for(file)
        try:
            file.write_bytes(write(ballot_sheet.table_of(texts)))
        except OSError as error:
            raise InputError(f"{file}: cannot be written: {error.strerror}.") from None
    row = {
        "file": str(file),
        "ballots": len(ballots),
        "drawn_from": sum(len(member[-1]) for member in population.members),
        "names_hidden": sum(HIDDEN in str(cells) for cells in texts.values()),
        "corrects_win_rates": corrects,
    }
    return pyarrow.Table.from_pylist([row])


def _ballot(pair: Pair, population_key: str) -> BallotRecord:
    first, second = random.sample([pair.model_id, pair.opponent_id], 2)
    key = f"b-{secrets.token_hex(6)}"  # The letter keeps a spreadsheet from seeing a number.
    return BallotRecord(key, pair.question_key, pair.turn, first, second, population_key, "")


def _texts(
    reader: Reader,
    bench: str | None,
    ballots: list[BallotRecord],
    shown: list[ballot_sheet.Answers],
) -> dict[str, dict[str, str]]:
    versions = reader.versions()
    questions = {k: q for v in versions.benches(bench) for k, q in reader.questions(v.id).items()}
    texts = {}
    for ballot, answers in zip(ballots, shown, strict=True):
        if (question := questions[ballot.question_key]).images:
            raise InputError(
                f"question {question.id} has an image, which a sheet cannot show. "
                "Vote in `mtjudge serve`, or name another bench with --bench."
            )
        both = names_of(versions, (ballot.model_id, ballot.opponent_id))
        texts[ballot.ballot_key] = ballot_sheet.texts_of(question, answers, both)
    return texts
