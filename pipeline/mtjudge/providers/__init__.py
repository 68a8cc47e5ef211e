"""The wire protocols: how a request is written and a response is read. Nothing here does I/O.

The table of protocols is `Api` in `config/schema.py`, because a sweep file is checked against it.
Each of its names is a module of this package, whose `WIRE` is a subclass of `Wire`.
"""

from importlib import import_module

from mtjudge.config.endpoints import Endpoint
from mtjudge.providers.own import InProcess
from mtjudge.providers.service import Service
from mtjudge.providers.wire import Wire


def wire_for(endpoint: Endpoint) -> Wire:
    if endpoint.is_own:
        return InProcess(endpoint) if endpoint.is_in_process else Service(endpoint)
    wire: type[Wire] = import_module(f"{__name__}.{endpoint.api}").WIRE
    return wire(endpoint)
