"""What may be said in public of how a sweep's models are reached."""

import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from pathlib import Path

from yarl import URL

from mtjudge.config.endpoints import Endpoint, keys_in, provider_of, spellings, without
from mtjudge.config.schema import CallerSpec, ModelSpec, ProviderSpec, SweepSpec

_SHORTEST_LOGIN = 4
_PRIVATE = {
    re.compile(r"(?<=://)[^/\s]*@"): "",
    re.compile(r"(?<=[\w/])\?[^\s\"'<>]*[^\s\"'<>.,;:)]"): "",
    # Some providers quote both ends of a key that they refuse.
    re.compile(r"(?<![\w-])[\w-]*\*{3,}[\w-]*"): "[redacted]",
    re.compile(r"/(?:home|Users)/[^/\s\"']+"): "~",
}


class Redactor:
    """It takes keys, logins, queries and home folders out of a text."""

    def __init__(self, endpoints: Iterable[Endpoint], environment: Mapping[str, str]) -> None:
        secrets = set(keys_in(environment))
        for endpoint in endpoints:
            secrets |= {*endpoint.secrets, *_logins(endpoint)}
        self._secrets = spellings(secrets)

    def __call__(self, text: str) -> str:
        if (home := Path.home()).name:
            text = re.sub(rf"{re.escape(str(home))}(?![\w-])", "~", text)
        text = without(self._secrets, text)
        for pattern, stand_in in _PRIVATE.items():
            text = pattern.sub(stand_in, text)
        return text


def _logins(endpoint: Endpoint) -> list[str]:
    url = URL(endpoint.base_url)
    found = [url.user or "", url.password or ""]
    found += [b64encode(":".join(found).encode()).decode()] if any(found) else []
    return [each for each in found if len(each) >= _SHORTEST_LOGIN]


def key_source(
    spec: SweepSpec, caller: CallerSpec, endpoint: Endpoint, environment: Mapping[str, str]
) -> str | None:
    """Name the variables that a caller's key comes from, or its cloud's login."""
    if endpoint.login:
        return f"{endpoint.login.cloud} login"
    names: list[str] = []
    if caller.model:
        provider = provider_of(spec, caller.model)
        headers = spec.providers.get(endpoint.provider, ProviderSpec()).headers
        # A name that is not set may be the key itself, which somebody put in its place.
        usual = [
            name for name in provider.key_variables if re.fullmatch(r"[A-Z\d]*_[A-Z\d_]*", name)
        ]
        names = [name for name in provider.key_variables if name in environment]
        names = (names or usual * provider.key_required)[:1]
    else:
        headers = caller.http.headers if isinstance(caller, ModelSpec) and caller.http else {}
    names += re.findall(r"\$\{(\w+)\}", " ".join(headers.values()))
    return ", ".join(dict.fromkeys(names)) or None
