"""Vertex, Bedrock and Azure: where each is called, and as whom."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from typing import Literal, NamedTuple

from yarl import URL

from mtjudge.config.schema import Api
from mtjudge.errors import InputError

Cloud = Literal["vertex", "bedrock", "azure"]
"""Each is also the name of the extra that installs its vendor's library."""
Settings = Mapping[str, str]
"""A provider's `project`, `location`, `region` and `scope`, as far as it has them."""

_LIBRARIES = {"vertex": "google-auth", "bedrock": "botocore", "azure": "azure-identity"}
_OPENAI_HOSTS = re.compile(r"(.+\.)?api\.openai\.com|.+\.azure\.(com|us|cn)")
_ENTRA_SCOPE = "https://cognitiveservices.azure.com/.default"
_GOOGLE_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


class _Setting(NamedTuple):
    provider: Cloud
    variables: tuple[str, ...]
    example: str
    pattern: str = r"[a-z][a-z\d-]*"


SETTINGS = {
    "project": _Setting(
        "vertex", ("GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"), "my-project", r"[\w.:-]+"
    ),
    "location": _Setting("vertex", ("GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"), "global"),
    "region": _Setting("bedrock", ("AWS_REGION", "AWS_DEFAULT_REGION"), "us-east-1"),
}


class Login(NamedTuple):
    """What to ask a vendor's library for. Models with equal logins share one credential."""

    cloud: Cloud
    scope: str = ""
    region: str = ""


@dataclass(frozen=True, repr=False)
class Credential:
    """A bearer token, or AWS's keys with the token of their session."""

    token: str | None = None
    expires_at: float = math.inf
    key_id: str | None = None
    secret_key: str | None = None
    quota_project: str | None = None
    secrets: tuple[str, ...] = ()
    """These are redacted from whatever a server sends back."""


def settings_of(
    name: str, api: Api, stated: Settings, environment: Mapping[str, str]
) -> dict[str, str]:
    """Fill what a provider's entry leaves out from its vendor's usual variables."""
    found = dict(stated)
    for key, (provider, variables, example, pattern) in SETTINGS.items():
        if provider != name:
            continue
        # Claude is served in other locations than Gemini, so its own SDK's variables go first.
        in_order = variables[::-1] if (name, api) == ("vertex", "anthropic") else variables
        value = stated.get(key) or next(filter(None, map(environment.get, in_order)), None)
        if not value:
            raise InputError(
                f"'{name}' needs a {key}, such as {example}. Set {variables[0]} in the environment "
                f"or in .env, or give '{name}' a '{key}' under 'providers'."
            )
        if not re.fullmatch(pattern, value, re.ASCII):
            raise InputError(f"the {key} of '{name}' must be an id such as {example}.")
        found[key] = value
    return found


def usual_host(name: str, settings: Settings) -> str | None:
    match name, settings.get("location"):
        case "bedrock", _:
            return f"https://bedrock-runtime.{settings['region']}.amazonaws.com"
        case "vertex", "global":
            return "https://aiplatform.googleapis.com"
        case "vertex", "us" | "eu" as location:
            return f"https://aiplatform.{location}.rep.googleapis.com"
        case "vertex", location:
            return f"https://{location}-aiplatform.googleapis.com"
    return None


def is_at_openai_or_azure(url: URL) -> bool:
    """Any other host may be a gateway that speaks only Chat Completions, for any maker's model."""
    return bool(_OPENAI_HOSTS.fullmatch(url.host or ""))


def leads_to_azures_claude(url: URL) -> bool:
    is_resource = is_at_openai_or_azure(url) and url.path.endswith("/openai/v1")
    return is_resource or url.path.endswith("/anthropic")


def base_for(name: str, api: Api, url: URL, settings: Settings) -> URL:
    """Return the place under a cloud's URL where it speaks this protocol."""
    path = url.path.rstrip("/")
    if name == "vertex":
        path = path if re.search(r"/v1(beta1)?$", path) else f"{path}/v1"
        path += f"/projects/{settings['project']}/locations/{settings['location']}"
    elif name == "bedrock":
        path = re.sub(r"/(openai/v1|anthropic)$", "", path)
        path += "/anthropic" if api == "anthropic" else "/openai/v1"
    elif name == "azure" and api == "anthropic" and path.endswith("/openai/v1"):
        path = path.removesuffix("/openai/v1") + "/anthropic"
        other_names = r"\.(openai|cognitiveservices)(?=\.azure\.com$)"
        url = url.with_host(re.sub(other_names, ".services.ai", url.host or ""))
    else:
        return url
    return url.with_path(path, keep_query=True)


def login_for(name: str, settings: Settings) -> Login | None:
    """Return how a provider that has no key is signed in to, if it is."""
    if name == "vertex":
        return Login("vertex", _GOOGLE_SCOPE)
    if name == "bedrock":
        return Login("bedrock", region=settings["region"])
    if name == "azure" or "scope" in settings:
        return Login("azure", settings.get("scope", _ENTRA_SCOPE))
    return None


def check_installed(name: str, login: Login, key_variables: tuple[str, ...]) -> None:
    try:
        version(library := _LIBRARIES[login.cloud])
    except PackageNotFoundError:
        with_a_key = "".join(f", or set {variable} to use a key" for variable in key_variables[:1])
        raise InputError(
            f"'{name}' needs {library} to sign in. "
            f"Install it with pip install 'mtjudge[{login.cloud}]'{with_a_key}."
        ) from None
