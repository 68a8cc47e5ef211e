"""A reply's body as it is stored: whole, but for the text that is stored beside it."""

import json
from collections.abc import Mapping

from mtjudge.display import well_formed

# Only these keys lead to text, so the rest, such as log-probabilities, is never walked.
_TOWARDS_TEXT = {"choices", "candidates", "message", "content", "parts", "text", "refusal"}
_TOWARDS_TEXT |= {"reasoning", "reasoning_content", "reasoning_details", "thinking", "summary"}
_DEEPEST = 10
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def without_texts(body: object, texts: Mapping[str, str], with_tokens: bool) -> str:
    """Return JSON with `{"$NAME": [start, end]}` for each stretch of the text of that name.

    Without `with_tokens`, log-probabilities are left out, since they spell out the text.
    """
    reached = dict.fromkeys(texts, 0)

    def pointer(piece: str) -> object:
        for name, text in texts.items():
            # Pieces come in their order, and some providers then give the text a second time.
            for start in (reached[name], 0):
                if text.startswith(piece, start):
                    reached[name] = start + len(piece)
                    return {f"${name}": [start, reached[name]]}
        return piece

    def walk(value: object, depth: int) -> object:
        if isinstance(value, dict) and depth:
            value = (
                value if with_tokens else {k: v for k, v in value.items() if "logprobs" not in k}
            )
            return value | {k: walk(v, depth - 1) for k, v in value.items() if k in _TOWARDS_TEXT}
        if isinstance(value, list) and depth:
            return [walk(item, depth - 1) for item in value]
        return pointer(value) if isinstance(value, str) and value else value

    return well_formed(_encode(walk(body, _DEEPEST)))
