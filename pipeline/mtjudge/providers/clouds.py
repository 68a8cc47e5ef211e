"""A cloud takes a body that we already write, at an address and with a credential of its own."""

import hmac
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from functools import reduce
from hashlib import sha256
from urllib.parse import quote

from yarl import URL

from mtjudge.config.endpoints import Endpoint
from mtjudge.providers.values import HttpRequest

_KEY_HEADERS = ("x-api-key", "x-goog-api-key")
_SIGNATURE = "AWS4-HMAC-SHA256"


def addressed(endpoint: Endpoint, request: HttpRequest) -> HttpRequest:
    credential, token = endpoint.credential, endpoint.key
    if not credential and endpoint.built_in not in ("vertex", "bedrock"):
        return request
    if endpoint.built_in == "vertex":
        request = _on_vertex(endpoint, request)
    headers = {name: value for name, value in request.headers.items() if name not in _KEY_HEADERS}
    if credential and not credential.secret_key:  # AWS's keys sign the bytes, which come later.
        token = credential.token
    if token:
        headers["authorization"] = f"Bearer {token}"
    if credential and credential.quota_project:
        headers["x-goog-user-project"] = credential.quota_project
    return replace(request, headers=headers)


def _on_vertex(endpoint: Endpoint, request: HttpRequest) -> HttpRequest:
    body = {name: value for name, value in request.body.items() if name != "model"}
    headers = dict(request.headers)
    if endpoint.api == "anthropic":
        publisher, method = "anthropic", "streamRawPredict" if request.streams else "rawPredict"
        body.setdefault("anthropic_version", headers.pop("anthropic-version"))
    else:
        publisher, method = "google", request.url.path.rpartition(":")[2]
        if tier := body.pop("serviceTier", endpoint.tier):
            headers["x-vertex-ai-llm-shared-request-type"] = str(tier)
    resource = endpoint.model
    if not resource.startswith(("endpoints/", "publishers/")):
        resource = f"publishers/{publisher}/models/{resource.rpartition('/')[2]}"
    path = f"{URL(endpoint.base_url).path}/{resource}:{method}"
    return HttpRequest(request.url.with_path(path, keep_query=True), headers, body, request.streams)


def signed(
    endpoint: Endpoint, request: HttpRequest, body: bytes, at: datetime
) -> Mapping[str, str]:
    """Return the headers of a POST, with AWS's Signature Version 4 where that is the credential.

    Signing here spares the workers botocore, which only finds the keys.
    """
    login, credential, url = endpoint.login, endpoint.credential, request.url
    if not (login and credential and credential.secret_key):
        return request.headers
    service = "bedrock-mantle" if "bedrock-mantle." in (url.host or "") else "bedrock"
    scope = [f"{at:%Y%m%d}", login.region, service, "aws4_request"]
    headers = {"host": url.host_port_subcomponent or "", **request.headers}
    headers["x-amz-date"] = f"{at:%Y%m%dT%H%M%SZ}"
    if credential.token:
        headers["x-amz-security-token"] = credential.token
    # A proxy may change any other header.
    names = sorted(n for n in headers if n in ("host", "content-type") or n.startswith("x-amz"))
    query = sorted(pair.partition("=")[::2] for pair in url.raw_query_string.split("&") if pair)
    canonical = [
        "POST",
        quote(url.raw_path),
        "&".join(map("=".join, query)),
        "".join(f"{name}:{' '.join(headers[name].split())}\n" for name in names),
        ";".join(names),
        sha256(body).hexdigest(),
    ]
    digest = sha256("\n".join(canonical).encode()).hexdigest()
    text = "\n".join([_SIGNATURE, headers["x-amz-date"], "/".join(scope), digest])
    signature = reduce(_hmac, [*scope, text], f"AWS4{credential.secret_key}".encode())
    return headers | {
        "authorization": f"{_SIGNATURE} Credential={'/'.join([credential.key_id or '', *scope])}, "
        f"SignedHeaders={';'.join(names)}, Signature={signature.hex()}"
    }


def _hmac(key: bytes, text: str) -> bytes:
    return hmac.digest(key, text.encode(), sha256)
