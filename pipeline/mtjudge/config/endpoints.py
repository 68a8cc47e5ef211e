"""A model's URL, key, headers and price, none of which is part of its definition."""

import io
import json
import os
import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, cast, get_args
from urllib.parse import quote, quote_plus

from dotenv import dotenv_values
from yarl import URL

from mtjudge.config import clouds
from mtjudge.config.catalog import BUILT_IN_PROVIDERS, Provider, built_in
from mtjudge.config.files import MEGABYTE, read_text
from mtjudge.config.schema import Api, CallerSpec, ModelSpec, Price, ProviderSpec, SweepSpec
from mtjudge.display import well_formed
from mtjudge.errors import InputError

OwnApi = Literal["python", "http", "check"]
"""These stand in for a protocol and a provider where the caller is no chat model."""

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[ -~]*")
# A shorter value is a port or a placeholder, and hiding it would only garble messages.
_SHORTEST_SECRET = 8
# A value under a name such as `key` is a secret even if it is short. Its scheme is none.
_SHORT_KEY = re.compile(r"(?!(bearer|basic|token|digest|apikey)$).{4,}", re.IGNORECASE)
_LETTERS_AND_DIGITS = re.compile(r"(?=.*\d)(?=.*[A-Za-z])")
_ENDS_IN_KEY = re.compile(r"(key|token|token_bedrock|secret|password)$", re.IGNORECASE)
_NAMES_A_KEY = re.compile(r"key|token|secret|auth|passw|credential|cookie|sig", re.IGNORECASE)
_LOOKS_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=-]{20,}")
# A server that needs no key is given one like `anything`, which an answer may well contain.
_PLACEHOLDER = re.compile(r"[A-Za-z]{,15}|\d{,15}")
_HOLDS_A_KEY = re.compile(r".*(KEY|TOKEN|TOKEN_BEDROCK|SECRET|PASSWORD|IDENTITY_HEADER)")
_HARMLESS_HEADERS = re.compile(r"accept.*|content-.*|host|origin|user-agent", re.IGNORECASE)
_WORDS = re.compile(r"[A-Za-z_. -]{,15}")
_SHORTEST_TIMEOUT, _SHORTEST_FLEX_TIMEOUT = 600, 900
_SLOW_TOKENS_PER_SECOND = 15


@dataclass(frozen=True)
class Endpoint:
    provider: str
    model: str
    """This is the provider's own id for the model."""
    api: Api | OwnApi
    base_url: str = field(repr=False)
    key: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """These are redacted from error messages."""
    keys: tuple[str, ...] = field(default=(), repr=False)
    """These secrets are redacted from replies too. A team's name in a header is not among them."""
    timeout: float | None = None
    price: Price | None = None
    price_list: str | None = None
    paths: Mapping[str, str] = field(default_factory=dict)
    """These say where a web service's reply holds its `text` and its `context`."""
    tier: str | None = None
    tier_in_params: str | None = None
    api_is_inferred: bool = False
    """It is set where Responses is called though the sweep did not ask for it."""
    is_namesake: bool = False
    """It is set for a user's own server that has the name of a built-in provider."""
    login: clouds.Login | None = None
    """It is set where a cloud's credential takes the place of a key."""
    credential: clouds.Credential | None = None

    @property
    def id(self) -> str:
        """This is its key under `limits`."""
        return f"{self.provider}/{self.model}"

    @property
    def built_in(self) -> str | None:
        """This is its provider's name, unless that is a server of the user's own."""
        is_built_in = self.provider in BUILT_IN_PROVIDERS and not self.is_namesake
        return self.provider if is_built_in else None

    @property
    def is_own(self) -> bool:
        return self.api in get_args(OwnApi)

    @property
    def is_in_process(self) -> bool:
        return self.api in ("python", "check")

    def seconds_for(self, cap: int) -> float:
        """Return one attempt's timeout: the sweep's, or long enough for `cap` tokens."""
        shortest = _SHORTEST_FLEX_TIMEOUT if self.tier == "flex" else _SHORTEST_TIMEOUT
        return self.timeout or max(shortest, cap / _SLOW_TOKENS_PER_SECOND)

    def with_credential(self, credential: clouds.Credential) -> "Endpoint":
        secrets, keys = credential.secrets + self.secrets, credential.secrets + self.keys
        return replace(self, credential=credential, secrets=secrets, keys=keys)

    def redact(self, text: str) -> str:
        return without(self.secrets, text)

    def mask_keys(self, text: str) -> str:
        return without(self.keys, text)


def without(secrets: Iterable[str], text: str) -> str:
    for secret in secrets:
        text = text.replace(secret, "[redacted]")
    return text


def read_environment(sweep_folder: Path) -> dict[str, str]:
    """Merge `.env` in the working folder, `.env` beside the sweep, and the process's variables."""
    files = [file for file in (Path(".env"), sweep_folder / ".env") if file.is_file()]
    layers: list[Mapping[str, str | None]] = [
        dotenv_values(stream=io.StringIO(read_text(file, MEGABYTE))) for file in files
    ]
    layers.append(os.environ)
    return {name: value.strip() for layer in layers for name, value in layer.items() if value}


def provider_of(spec: SweepSpec, model_id: str, own_api: Api | None = None) -> Provider:
    """Return the model's provider: the built-in entry, if any, with the sweep's changes."""
    name, _, model = model_id.partition("/")
    stated = spec.providers.get(name, ProviderSpec())
    known = built_in(spec, name) or Provider()
    is_claude = "claude" in model.lower() and "anthropic" in known.other_apis
    return known._replace(
        api=own_api or stated.api or ("anthropic" if is_claude else known.api),
        base_url=stated.base_url or known.base_url,
        key_variables=(stated.api_key_env,) if stated.api_key_env else known.key_variables,
        key_required=bool(stated.api_key_env) or known.key_required,
        url_variable=None if stated.base_url else known.url_variable,
    )


def describe_endpoint(spec: SweepSpec, model_id: str, own_api: Api | None = None) -> Endpoint:
    """Return an endpoint with no URL or key, which can price a call but not make one."""
    name, _, model = model_id.partition("/")
    provider = provider_of(spec, model_id, own_api)
    price = spec.prices.get(model_id) or spec.prices.get(name)
    found = Endpoint(name, model, provider.api, "", price=price, price_list=provider.price_list)
    return replace(found, is_namesake=name in BUILT_IN_PROVIDERS and not built_in(spec, name))


def find_endpoint(
    spec: SweepSpec,
    model_id: str,
    own_url: str | None,
    environment: Mapping[str, str],
    own_api: Api | None = None,
) -> Endpoint:
    described = describe_endpoint(spec, model_id, own_api)
    name, cloud = described.provider, described.built_in or ""
    provider = provider_of(spec, model_id, own_api)
    stated = spec.providers.get(name, ProviderSpec())
    written = stated.model_dump(include={*clouds.SETTINGS, "scope"}, exclude_none=True)
    settings = {key: _expand(value, environment) for key, value in written.items()}
    settings = clouds.settings_of(cloud, provider.api, settings, environment)
    written_url = own_url or environment.get(provider.url_variable or "") or provider.base_url
    if not (written_url := written_url or clouds.usual_host(cloud, settings)):
        raise InputError(f"the provider '{name}' has no 'base_url'. Add one.")
    key = None if stated.scope else _find_key(name, provider, environment)
    url = _check_url(name, _expand(written_url, environment))
    is_gateway = cloud == "azure" and not clouds.leads_to_azures_claude(url)
    api = "openai" if is_gateway and not (own_api or stated.api) else provider.api
    url = clouds.base_for(cloud, api, url, settings)
    has_key = key or "authorization" in map(str.lower, stated.headers)
    if url.user and has_key:
        raise InputError(f"'{name}' has both a key and a user in its URL. Keep one.")
    if login := None if has_key or url.user else clouds.login_for(cloud, settings):
        clouds.check_installed(name, login, () if stated.scope else provider.key_variables)
    headers = _headers(name, stated.headers, environment)
    expanded = _VARIABLE.findall(" ".join([written_url, *stated.headers.values()]))
    named = [("key", key or ""), ("password", url.password or ""), *url.query.items()]
    named += [(variable, environment[variable]) for variable in expanded]
    named += [(header, word) for header, value in headers.items() for word in value.split()[-1:]]
    secrets = [(label, value) for label, value in named if _may_be_secret(label, value)]
    return replace(
        described,
        api=api,
        base_url=str(url),
        key=key,
        headers=headers,
        secrets=spellings(value for _, value in secrets),
        keys=spellings(value for label, value in secrets if _is_a_key(label, value)),
        timeout=stated.timeout,
        login=login,
    )


def in_process(caller: CallerSpec, environment: Mapping[str, str]) -> Endpoint:
    """Return the endpoint of a function or a check, whose exceptions may quote any key."""
    way = cast(OwnApi, caller.ways[0])
    keys, timeout = keys_in(environment), getattr(caller, "timeout", None)
    return Endpoint(way, caller.label, way, f"{way}:", secrets=keys, keys=keys, timeout=timeout)


def keys_in(environment: Mapping[str, str]) -> tuple[str, ...]:
    held = (value for name, value in environment.items() if _HOLDS_A_KEY.fullmatch(name))
    return spellings(v for v in held if len(v) >= _SHORTEST_SECRET and _is_a_key("key", v))


def describe_service(model: ModelSpec) -> Endpoint:
    assert model.http
    paths = model.http.model_dump(include={"text", "context"}, exclude_none=True)
    return Endpoint("http", model.label, "http", "", timeout=model.timeout, paths=paths)


def find_service(model: ModelSpec, environment: Mapping[str, str]) -> Endpoint:
    """A service has no key of a known name, so whatever may be one is treated as one."""
    assert model.http
    name, written = model.label, " ".join([model.http.url, *model.http.headers.values()])
    if re.search(r"(?<!\$)\{\w+\}", written):
        raise InputError(
            f"'{name}' has a placeholder in its URL or headers, and only 'body' is filled in. "
            "For an environment variable, write ${NAME}."
        )
    if not (url := _as_url(_expand(model.http.url, environment))):
        raise InputError(f"'url' of '{name}' must be a URL such as http://localhost:8000/ask.")
    if url.user and "authorization" in map(str.lower, model.http.headers):
        raise InputError(f"'{name}' has both a key and a user in its URL. Keep one.")
    headers = _headers(name, model.http.headers, environment)
    login = f"{url.user or ''}:{url.password or ''}".encode()
    named = [("password", url.password or url.user or "")]
    named += [("auth", b64encode(login).decode())] if url.user or url.password else []
    named += [*url.query.items(), *((value, key) for key, value in url.query.items() if not value)]
    named += [("", part) for part in url.parts]
    named += [(variable, environment[variable]) for variable in _VARIABLE.findall(written)]
    for header, value in headers.items():
        if not _HARMLESS_HEADERS.fullmatch(header):
            named += [(header, part) for part in (value, *re.split(r'[\s;,="]+', value))]
    secrets = [(label, value) for label, value in named if _may_be_secret(label, value)]
    return replace(
        describe_service(model),
        base_url=str(url),
        headers=headers,
        secrets=spellings(value for _, value in secrets),
        keys=spellings(value for label, value in secrets if _is_no_word(label, value)),
    )


def _may_be_secret(label: str, value: str) -> bool:
    if len(value) < _SHORTEST_SECRET:
        return bool(_NAMES_A_KEY.search(label) and _SHORT_KEY.fullmatch(value))
    return bool(label) or not _WORDS.fullmatch(value)


def _is_no_word(label: str, secret: str) -> bool:
    """An answer may well hold a team's name or a year, which must reach the judge as it is."""
    if len(secret) < _SHORTEST_SECRET:
        return bool(_LETTERS_AND_DIGITS.match(secret))
    return bool(_NAMES_A_KEY.search(label)) or not _WORDS.fullmatch(secret)


def spellings(secrets: Iterable[str]) -> tuple[str, ...]:
    """Return each secret as it may be echoed. The longest go first, since one may hold another."""
    found = set()
    for secret in secrets:
        escaped, text = json.dumps(secret)[1:-1], well_formed(secret)
        found |= {secret, escaped, escaped.replace("/", "\\/")}
        found |= {quote(text, safe=safe) for safe in ("", "/", "/=", "/=+")} | {quote_plus(text)}
    return tuple(sorted(found, key=lambda each: (-len(each), each)))


def _headers(
    name: str, written: Mapping[str, str], environment: Mapping[str, str]
) -> dict[str, str]:
    headers = {header: _expand(value, environment) for header, value in written.items()}
    for header, value in headers.items():
        if not _HEADER_NAME.fullmatch(header) or not _HEADER_VALUE.fullmatch(value):
            raise InputError(f"the header '{header}' of '{name}' must be one line of ASCII text.")
    return headers


def _is_a_key(name: str, value: str) -> bool:
    is_likely = _NAMES_A_KEY.search(name) or _LOOKS_RANDOM.fullmatch(value)
    return bool(is_likely) and _is_no_word("key", value) and not _PLACEHOLDER.fullmatch(value)


def _find_key(name: str, provider: Provider, environment: Mapping[str, str]) -> str | None:
    for variable in provider.key_variables:
        if key := environment.get(variable):
            if not _HEADER_VALUE.fullmatch(key):
                raise InputError(f"{variable} holds a character that no key has. Copy it again.")
            return key
    if not provider.key_variables or not provider.key_required:
        return None
    variable = provider.key_variables[0]
    if not re.fullmatch(r"[A-Z_][A-Z\d_]*|[a-z_]+", variable):  # It may be the key itself.
        raise InputError(
            f"'api_key_env' of '{name}' names no variable that is set. "
            "It takes a variable's name, such as MY_API_KEY, and never the key."
        )
    raise InputError(f"'{name}' needs a key. Set {variable} in the environment or in .env.")


def expand_in_the_open(text: str, environment: Mapping[str, str]) -> str:
    """Fill `${NAME}` in a text that will be stored and shown."""
    for variable in filter(_ENDS_IN_KEY.search, _VARIABLE.findall(text)):
        raise InputError(f"{variable} may hold a key, and this is stored. Use another variable.")
    return _expand(text, environment)


def _expand(text: str, environment: Mapping[str, str]) -> str:
    for variable in _VARIABLE.findall(text):
        if variable not in environment:
            raise InputError(f"{variable} is not set. Set it in the environment or in .env.")
    return _VARIABLE.sub(lambda found: environment[found[1]], text)


def _check_url(name: str, text: str) -> URL:
    if url := _as_url(text):
        return url.with_path(re.sub("/+", "/", url.path).rstrip("/"), keep_query=True)
    raise InputError(f"'base_url' of '{name}' must be a URL such as http://localhost:8000/v1.")


def _as_url(text: str) -> URL | None:
    with suppress(ValueError):
        url = URL(text)
        if url.scheme in ("http", "https") and url.host and url.port and " " not in url.host:
            return url
    return None
