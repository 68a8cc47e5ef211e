"""Put the gate's verdict in the job's summary, and in one comment on the pull request.

This needs only the standard library, since it must also report that mtjudge was not installed.
"""

import json
from http.client import HTTPException
from itertools import count
from os import environ
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

AUTHOR = "github-actions[bot]"
"""Who writes a comment that is posted with the workflow's own token."""
PAGE = 100
VERDICTS = {"0", "100", "101"}
NO_VERDICT = (
    "## ❌ The gate reached no verdict\n\nThis is not a pass. The log says what stopped it.\n"
)
NO_SECRETS = (
    "GitHub gives no secrets to a pull request from a fork or from Dependabot, so this run had no "
    "key for any model that needs one. To gate the change, a maintainer can read it, push it to a "
    "branch of this repository, and open a pull request from there."
)


def main() -> None:
    pull = json.loads(Path(environ["GITHUB_EVENT_PATH"]).read_bytes()).get("pull_request")
    written = Path(environ["GATE_ATTACHED"], "comment.md")
    text = written.read_text("utf-8") if written.is_file() else NO_VERDICT
    if pull and has_no_secrets(pull) and environ["GATE_STATUS"] not in VERDICTS:
        print(f"::error::{NO_SECRETS}")
        text += f"\n{NO_SECRETS}\n"
    text += footer(pull["head"]["sha"] if pull else environ["GITHUB_SHA"])
    with Path(environ["GITHUB_STEP_SUMMARY"]).open("a", encoding="utf-8") as summary:
        summary.write(text)
    if pull:
        try:
            keep_comment(pull["number"], f"<!-- {environ['GATE_ID']} -->\n", text)
        except (OSError, HTTPException, ValueError) as error:
            print(
                f"::warning::The comment was not posted ({error}), and an earlier one may be out "
                "of date. The verdict is in the job's summary. To comment, the job needs "
                "`pull-requests: write`, which a fork never gets."
            )


def has_no_secrets(pull: dict[str, Any]) -> bool:
    source = (pull["head"]["repo"] or {}).get("full_name")  # A deleted fork has no repository.
    return source != environ["GITHUB_REPOSITORY"] or environ["GITHUB_ACTOR"] == "dependabot[bot]"


def footer(commit: str) -> str:
    run = "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}".format_map(environ)
    status, artifact = environ["GATE_STATUS"], environ["GATE_ARTIFACT"]
    parts = [
        f"Commit {commit}",
        status and f"exit status {status}",
        f"[log]({run})",
        artifact and f"[report and JUnit file]({artifact})",
    ]
    return f"\n{' · '.join(filter(None, parts))}\n"


def keep_comment(number: int, marker: str, text: str) -> None:
    """Update the comment that has this marker, or else post it."""
    for page in count(1):
        comments = call("GET", f"issues/{number}/comments?per_page={PAGE}&page={page}")
        for comment in comments:
            # Anyone can quote the marker, and so can a model in another sweep's comment.
            if (comment["user"] or {}).get("login") == AUTHOR and comment["body"].startswith(
                marker
            ):
                call("PATCH", f"issues/comments/{comment['id']}", marker + text)
                return
        if len(comments) < PAGE:
            call("POST", f"issues/{number}/comments", marker + text)
            return


def call(method: str, path: str, body: str | None = None) -> Any:
    request = Request(
        f"{environ['GITHUB_API_URL']}/repos/{environ['GITHUB_REPOSITORY']}/{path}",
        data=json.dumps({"body": body}).encode() if body else None,
        headers={
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {environ['GATE_TOKEN']}",
            "Content-Type": "application/json",
        },
        method=method,
    )
    with urlopen(request, timeout=30) as response:
        return json.load(response)


if __name__ == "__main__":
    main()
