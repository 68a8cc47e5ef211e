"""compute_agreement: the view `agreement`, over a database that lives only in memory."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from mtjudge.benches.bench import Bench
from mtjudge.benches.question_file import DEFAULTS
from mtjudge.config.definitions import FROM_RESULTS
from mtjudge.errors import InputError, suggest
from mtjudge.fastchat.show_result import describe_notes
from mtjudge.interop.bench_check import grown
from mtjudge.interop.file_reader import read_results
from mtjudge.interop.importer import Import
from mtjudge.interop.inputs import Batch
from mtjudge.store.connections import open_empty
from mtjudge.store.reader import Reader
from mtjudge.store.writer import Writer

_FASTCHATS_NAMES = {"human": ("expert",), "gpt4-pair": ("gpt4_pair", "gpt-4")}


def compute_agreement(judges: Sequence[str], paths: Sequence[Path]) -> tuple[list[str], list[str]]:
    """The lines that FastChat prints, and notices of the rows that do not count."""
    files = [read_results(path) for path in dict.fromkeys(paths)]
    bench = grown(Bench("votes", FROM_RESULTS, [], DEFAULTS), files)
    with closing(open_empty()) as connection:
        reader = Reader(connection)
        Import(reader, Writer(connection), [Batch(bench, files)]).run()
        raters = [
            rater for (rater,) in reader.sql_rows("select distinct rater from _store.opinions")
        ]
        lines = list(_lines(reader, sorted(_find(judge, raters) for judge in judges)))
    if not lines:
        raise InputError(f"{' and '.join(judges)} never judged the same pair. Check --votefiles.")
    return lines, [line for file in files for line in describe_notes(file)]


def _find(judge: str, raters: list[str]) -> str:
    for name in (judge, *_FASTCHATS_NAMES.get(judge, ())):
        if name in raters:
            return name
    raise InputError(f"the files hold no vote of '{judge}'. {suggest(judge, raters)}")


def _lines(reader: Reader, raters: list[str]) -> Iterator[str]:
    for turn, ties, total, agree, ratio in reader.sql_rows(
        "select turn, ties, total, agree, agreement from agreement"
        " where list_sort([rater_a, rater_b]) = ? order by turn, not ties",
        [raters],
    ):
        kind = "with" if ties else "without"
        yield f"turn {turn} {kind} tie. #total: {total}, #agree: {agree}, ratio: {ratio:.2f}"
