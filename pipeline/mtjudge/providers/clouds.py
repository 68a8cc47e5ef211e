"""A cloud takes a body that we already write, at an address of its own."""

from mtjudge.config.endpoints import Endpoint
from mtjudge.providers.values import HttpRequest


def addressed(endpoint: Endpoint, request: HttpRequest) -> HttpRequest:
    return request
