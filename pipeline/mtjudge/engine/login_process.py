"""A program that asks a vendor's library for one credential, and prints it as JSON.

It is a process of its own because those libraries read the process's environment, which lacks
`.env`; cache tokens that a server has refused; log freely; and block with no way to stop them.
It imports nothing of mtjudge, so that it starts quickly.
"""

import json
import sys
from datetime import UTC

Fields = dict[str, object]


def bedrock(_: str) -> Fields:
    from botocore.exceptions import NoCredentialsError
    from botocore.session import Session

    if not (found := Session().get_credentials()):
        raise NoCredentialsError
    keys = found.get_frozen_credentials()
    expiry = getattr(found, "_expiry_time", None)  # Without it, a refusal brings the renewal.
    return {
        "key_id": keys.access_key,
        "secret_key": keys.secret_key,
        "token": keys.token,
        "expires_at": expiry and expiry.timestamp(),
    }


def vertex(scope: str) -> Fields:
    import google.auth
    from google.auth.transport.requests import Request

    found, _ = google.auth.default(scopes=[scope])
    found.refresh(Request())  # type: ignore[no-untyped-call]
    return {
        "token": found.token,
        "expires_at": found.expiry and found.expiry.replace(tzinfo=UTC).timestamp(),
        "quota_project": found.quota_project_id,
    }


def azure(scope: str) -> Fields:
    from azure.identity import DefaultAzureCredential

    found = DefaultAzureCredential().get_token(scope)
    return {"token": found.token, "expires_at": found.expires_on}


if __name__ == "__main__":
    cloud, scope = sys.argv[1:]
    try:
        fields = {"bedrock": bedrock, "vertex": vertex, "azure": azure}[cloud](scope)
    except Exception as error:
        fields = {"error": str(error) or repr(error)}
    print("\n" + json.dumps({name: value for name, value in fields.items() if value}))
