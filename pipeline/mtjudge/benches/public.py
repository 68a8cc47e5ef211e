"""The benches that go by name alone. A new one is a module, and its place in this table."""

from mtjudge.benches import arena_hard, mt_bench, mt_bench_101

PUBLIC = mt_bench.BENCHES | mt_bench_101.BENCHES | arena_hard.BENCHES


def public_name(written: str) -> str | None:
    name = written.lower().replace("_", "-")
    return name if name in PUBLIC else None
