"""Which calls may have been billed, and in which runs, at eight bytes for each.

The table of replies has no index. This spares nearly every new call a search of it, and narrows a
search to the runs that can hold the reply.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

RUN_BITS = 24
"""An entry is the start of a call's id, with the id of the run in this many last bits."""
_RUN = np.uint64(2**RUN_BITS - 1)
_MERGED_AT = 20_000


class BilledCalls:
    def __init__(self, entries: NDArray[np.uint64]) -> None:
        entries.sort()
        self._entries = entries
        self._recent: dict[str, int] = {}

    def add(self, call_id: str, run_id: int) -> None:
        self._recent[call_id] = run_id
        if len(self._recent) >= _MERGED_AT:
            runs = np.fromiter(self._recent.values(), np.uint64)
            new = np.sort(_starts(list(self._recent)) | runs)
            self._entries = np.insert(self._entries, self._entries.searchsorted(new), new)
            self._recent = {}

    def find(self, call_ids: Sequence[str]) -> dict[str, list[int]]:
        """Return the runs that may have billed each call, leaving out calls that none did."""
        found = {id_: [self._recent[id_]] for id_ in call_ids if id_ in self._recent}
        if call_ids and len(entries := self._entries):
            starts = _starts(call_ids)
            first, end = entries.searchsorted(starts), entries.searchsorted(starts | _RUN, "right")
            for n in np.flatnonzero(first < end).tolist():
                runs = (entries[first[n] : end[n]] & _RUN).tolist()
                found[call_ids[n]] = found.get(call_ids[n], []) + runs
        return found


def _starts(call_ids: Sequence[str]) -> NDArray[np.uint64]:
    return np.frombuffer(bytes.fromhex("".join(call_ids)), ">u8")[::2].astype(np.uint64) & ~_RUN
