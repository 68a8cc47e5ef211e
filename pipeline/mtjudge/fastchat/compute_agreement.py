"""The script compute_agreement, which reads the view `agreement` of a database in memory."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from mtjudge.benches.bench import Bench
from mtjudge.benches.question_file import DEFAULTS
from mtjudge.config.definitions import FROM_RESULTS
from mtjudge.errors import InputError, suggest
from mtjudge.fastchat.show_result import describe_notes
from mtjudge.interop.file_reader import read_results
from mtjudge.interop.importer import Importer
from mtjudge.interop.inputs import with_questions_of
from mtjudge.store.instances import open_empty
from mtjudge.store.reader import Reader
from mtjudge.store.writer import Writer

_FASTCHATS_NAMES = {"human": ("expert",), "gpt4-pair": ("gpt4_pair", "gpt-4")}


def compute_agreement(judges: Sequence[str], paths: Sequence[Path]) -> tuple[list[str], list[str]]:
    """Return the lines that FastChat prints, and notices about the rows that do not count."""
    files = [read_results(path) for path in dict.fromkeys(paths)]
    votes = with_questions_of(Bench("votes", FROM_RESULTS, [], DEFAULTS), files)
    with closing(open_empty()) as connection:
        reader = Reader(connection)
        Importer(reader, Writer(connection), [votes]).run()
        known = [rater for (rater,) in reader.rows("fastchat.raters")]
        rows = reader.rows("fastchat.agreement", raters=sorted(_find(j, known) for j in judges))
        lines = [
            f"turn {turn} {'with' if ties else 'without'} tie. "
            f"#total: {total}, #agree: {agree}, ratio: {ratio:.2f}"
            for turn, ties, total, agree, ratio in rows
        ]
    if not lines:
        raise InputError(f"{' and '.join(judges)} never judged the same pair. Check --votefiles.")
    return lines, [line for file in files for line in describe_notes(file)]


def _find(judge: str, raters: list[str]) -> str:
    for name in (judge, *_FASTCHATS_NAMES.get(judge, ())):
        if name in raters:
            return name
    raise InputError(f"the files hold no vote of '{judge}'. {suggest(judge, raters)}")
