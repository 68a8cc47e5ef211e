"""The wire protocols: how a request is written and a response is read. Nothing here does I/O.

The table of protocols is `Api` in `config/schema.py`, because a sweep file is checked against it.
Each of its names is a module of this package, whose `WIRE` is a subclass of `Wire`.
"""

from functools import cache
from importlib import import_module
from typing import cast

from mtjudge.config.endpoints import Endpoint
from mtjudge.providers.wire import Wire


def wire_for(endpoint: Endpoint) -> Wire:
    return _wire_class(endpoint.api)(endpoint)


@cache
def _wire_class(api: str) -> type[Wire]:
    return cast("type[Wire]", import_module(f"{__name__}.{api}").WIRE)
