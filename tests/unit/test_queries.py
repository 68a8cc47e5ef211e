"""The named queries and the code that runs them agree."""

import re

from mtjudge.store.queries import queries, scripts
from support import ROOT


def test_every_query_is_used_and_every_use_names_a_query():
    source = "".join(file.read_text() for file in (ROOT / "pipeline").rglob("*.py"))
    topics = "|".join(scripts("queries"))
    named = set(re.findall(rf'"((?:{topics})\.(?!sql|parquet|py|duckdb)\w+)"', source))
    computed = set(re.findall(rf'f"({topics})\.{{', source))
    assert {name for name in queries() if name.partition(".")[0] not in computed} <= named
    assert named <= queries().keys()
