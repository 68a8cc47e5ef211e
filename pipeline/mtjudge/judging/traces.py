"""An answer's own documents and tool calls, written out as text for a judge.

Any change to this text makes users pay again for the judgments of such answers.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from mtjudge.config.columns import as_text
from mtjudge.display import inert
from mtjudge.providers.turns import function_in
from mtjudge.providers.values import Answer

EXPLANATION = (
    "An assistant's turn may show what its system did first: the documents that it was given or "
    "found in <document>, and its use of tools in <tool_call> and <tool_result>. The user saw "
    "only the text in <reply>, and that is the reply. Where documents are spoken of above, these "
    "documents and tool results count as such."
)
_NOTHING_FOUND = "No documents were found."
_TITLES = {"tool_call": "Tool call", "tool_result": "Tool result", "reply": "Said on the way"}
OUR_TAG = re.compile(
    r"<(?=[\s/]{0,8}(?:document|tool_call|tool_result|reply|assistant|user|system|rubric|criteria"
    r"|conversation\w*|reference_answer|answer_[ab])\b)",
    re.IGNORECASE,
)


class Trace(NamedTuple):
    """What a system did on the way to one answer."""

    documents: Sequence[str] = ()
    steps: Sequence[tuple[str, str]] = ()
    """Each has its tag and its text."""

    @property
    def is_empty(self) -> bool:
        return not self.documents and not self.steps

    @property
    def has_sources(self) -> bool:
        return bool(self.documents) or any(tag == "tool_result" for tag, _ in self.steps)

    def titled(self) -> list[tuple[str, str]]:
        """Return each part as plain text for people, with a title."""
        parts = [(f"Retrieved document {n}", text) for n, text in enumerate(self.documents, 1)]
        parts += [(_TITLES[tag], text) for tag, text in self.steps]
        return [(title, inert(text)) for title, text in parts]

    def before(self, reply: str) -> str:
        """Write it out with the reply. No text inside can open or close a tag of ours."""
        parts = [*(("document", text) for text in self.documents), *self.steps, ("reply", reply)]
        return "\n".join(f"<{tag}>\n{OUR_TAG.sub('&lt;', text)}\n</{tag}>" for tag, text in parts)


def trace_of(answer: str, with_empty_search: bool = False) -> Trace:
    """An empty list of documents, unlike no list, is a search that found nothing."""
    if not isinstance(answer, Answer):
        return Trace()
    details = json.loads(answer.details)
    documents = [text for text in map(as_text, details.get("context") or ()) if text.strip()]
    if with_empty_search and not documents and details.get("context") is not None:
        documents = [_NOTHING_FOUND]
    return Trace(documents, list(_steps(details.get("messages") or (), answer)))


def _steps(messages: Sequence[Any], reply: str) -> Iterator[tuple[str, str]]:
    """Read messages in OpenAI's form. What has another form is shown as its JSON."""
    names: dict[str, str] = {}
    for message in messages:
        fields = message if isinstance(message, dict) else {"role": "tool", "content": message}
        text, role = _text(fields.get("content")), fields.get("role")
        if role in ("tool", "function"):
            name = fields.get("name") or names.get(as_text(fields.get("tool_call_id")))
            yield "tool_result", f"{name}: {text}" if name else text
        # Some functions give back the whole conversation, which the judge is shown anyway.
        elif role not in ("user", "system", "developer") and text.strip() not in (
            "",
            reply.strip(),
        ):
            yield "reply", text
        for call in calls_in(fields):
            function = function_in(call) if isinstance(call, dict) and "function" in call else call
            if isinstance(function, dict) and function.keys() >= {"name", "arguments"}:
                names[as_text(call.get("id"))] = name = as_text(function["name"])
                yield "tool_call", f"{name}({as_text(function['arguments'])})"
            else:
                yield "tool_call", as_text(call)


def calls_in(message: dict[str, Any]) -> list[Any]:
    calls = message.get("tool_calls") or message.get("function_call") or []
    return calls if isinstance(calls, list) else [calls]


def _text(content: Any) -> str:
    if isinstance(content, list) and all(
        isinstance(part, dict) and part.keys() == {"type", "text"} for part in content
    ):
        return "\n".join(as_text(part["text"]) for part in content)
    return as_text(content)
