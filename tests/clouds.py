"""The three clouds on loopback: each issues credentials, and guards the simulator with them."""

import asyncio
import json
import re
import threading
import time
from collections import Counter
from datetime import UTC, datetime
from functools import cache
from secrets import token_urlsafe
from typing import NamedTuple

import aiohttp
from aiohttp import web
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from support import error

REGION = "eu-west-3"
KEY_ID = "ASIAPLANTED0123456789"
IDENTITY_HEADER = "planted-identity-0123"


class Arrived(NamedTuple):
    url: str
    headers: dict[str, str]
    body: bytes


def botocores_signature(request, keys):
    """What botocore makes of a request as it arrived, over the headers that it says are signed."""
    names = re.search("SignedHeaders=(.*?),", request.headers["authorization"])[1].split(";")
    assert {"host", "x-amz-date"} <= {*names}
    assert request.headers.get("x-amz-security-token") == keys.token
    aws = AWSRequest("POST", request.url, {n: request.headers[n] for n in names}, request.body)
    aws.context["timestamp"] = request.headers["x-amz-date"]
    signer = SigV4Auth(keys, "bedrock", REGION)
    text = signer.string_to_sign(aws, signer.canonical_request(aws))
    signer._inject_signature_to_request(aws, signer.signature(text, aws))
    return aws.headers["authorization"]


@cache
def _private_key():
    key = rsa.generate_private_key(65537, 2048)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return key.private_bytes(*form, serialization.NoEncryption()).decode()


def _secret_of(token):
    return f"secret/{token[::-1]}"


class Clouds:
    def __init__(self, simulator):
        self.arrived, self.issued, self.refused = [], [], Counter()
        self.asked_for = {}
        """The query or form of each cloud's last request for a credential."""
        self.lifetime = 3600
        self.failures_to_come = Counter()
        """How many requests for a credential each cloud is yet to refuse."""
        self.revoke_after = None
        """Each cloud's first credential ends after so many requests, without warning."""
        self._simulator, self._valid, self._uses = simulator, {}, Counter()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        for ending in (self._runner.cleanup(), self._session.close()):
            asyncio.run_coroutine_threadsafe(ending, self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def write_dotenv(self, folder, key_folder):
        """Point the vendors' libraries here, as a container or a service account does."""
        account = {"type": "service_account", "client_email": "a@p.iam.gserviceaccount.com"}
        account |= {"private_key": _private_key(), "token_uri": f"{self.url}/issue/vertex"}
        account |= {"project_id": "p-1"}
        (key_folder / "account.json").write_text(json.dumps(account))
        variables = {
            "GOOGLE_APPLICATION_CREDENTIALS": key_folder / "account.json",
            "GOOGLE_CLOUD_PROJECT": "p-1",
            "GOOGLE_CLOUD_QUOTA_PROJECT": "payer",
            "GOOGLE_CLOUD_LOCATION": "us-east5",
            "GOOGLE_VERTEX_BASE_URL": f"{self.url}/vertex",
            "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{self.url}/issue/bedrock",
            "AWS_REGION": REGION,
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": f"{self.url}/bedrock",
            "IDENTITY_ENDPOINT": f"{self.url}/issue/azure",
            "IDENTITY_HEADER": IDENTITY_HEADER,
            "AZURE_OPENAI_ENDPOINT": f"{self.url}/azure",
        }
        (folder / ".env").write_text("".join(f"{n}={value}\n" for n, value in variables.items()))

    def times_issued(self):
        return Counter(token.partition(".")[0] for token in self.issued)

    def secrets(self):
        return [KEY_ID, IDENTITY_HEADER, *self.issued, *map(_secret_of, self.issued)]

    def accept(self, key):
        self._valid[key] = float("inf")

    async def _start(self):
        self._session = aiohttp.ClientSession(self._simulator.url)
        app = web.Application()
        app.router.add_route("*", "/issue/{cloud}", self._issue)
        app.router.add_route("*", "/{cloud}/{path:.*}", self._serve)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _issue(self, request):
        cloud = request.match_info["cloud"]
        self.asked_for[cloud] = {**request.query, **await request.post()}
        if self.failures_to_come[cloud] > 0:
            self.failures_to_come[cloud] -= 1
            said = f"Not now, {self.asked_for[cloud].get('assertion')}."
            return web.json_response({"error": "bad", "error_description": said}, status=400)
        token, end = f"{cloud}.{token_urlsafe(24)}+/=", int(time.time()) + self.lifetime
        self.issued.append(token)
        self._valid[token] = end
        if cloud != "bedrock":
            times = {"expires_in": self.lifetime, "expires_on": end}
            return web.json_response({"access_token": token, "token_type": "Bearer", **times})
        keys = {"AccessKeyId": KEY_ID, "SecretAccessKey": _secret_of(token), "Token": token}
        return web.json_response(
            keys | {"Expiration": datetime.fromtimestamp(end, UTC).isoformat()}
        )

    async def _serve(self, request):
        cloud, headers = (
            request.match_info["cloud"],
            {k.lower(): v for k, v in request.headers.items()},
        )
        url = f"http://{request.host}{request.raw_path}"
        self.arrived.append(arrived := Arrived(url, headers, await request.read()))
        if not self._is_valid(cloud, arrived):
            self.refused[cloud] += 1
            said = f"The token has expired: {headers}"
            is_aws = cloud == "bedrock"
            return web.json_response({"message": said}, status=403) if is_aws else error(401, said)
        path, body = _as_at_its_vendor(request.match_info["path"], arrived.body)
        passed_on = {
            n: value for n, value in headers.items() if n not in ("host", "content-length")
        }
        if "awPredict" in request.path:
            passed_on["anthropic-version"] = json.loads(arrived.body)["anthropic_version"]
        async with self._session.request(
            request.method, path, params=request.query, data=body, headers=passed_on
        ) as reply:
            content, kind = await reply.read(), reply.content_type
        return web.Response(status=reply.status, body=content, content_type=kind)

    def _is_valid(self, cloud, request):
        shown = request.headers.get("authorization") or request.headers.get("x-api-key", "")
        token = request.headers.get("x-amz-security-token") or shown.removeprefix("Bearer ")
        if "x-amz-date" in request.headers:
            keys = Credentials(KEY_ID, _secret_of(token), token)
            if shown != botocores_signature(request, keys):
                return False
        self._uses[token] += 1
        first = next((each for each in self.issued if each.startswith(cloud)), None)
        is_revoked = self.revoke_after and token == first and self._uses[token] > self.revoke_after
        return not is_revoked and time.time() < self._valid.get(token, 0)


def _as_at_its_vendor(path, body):
    vertex = r"v1/projects/[^/]+/locations/[^/]+/publishers/(\w+)/models/(.+):(\w+)"
    if not (found := re.fullmatch(vertex, path)):
        return "/" + re.sub("^(openai|anthropic)/", "", path), body
    publisher, model, method = found.groups()
    if publisher == "google":
        return f"/v1/models/{model}:{method}", body
    fields = json.loads(body)
    assert "model" not in fields and fields.pop("anthropic_version")
    return "/v1/messages", json.dumps(fields | {"model": model})
