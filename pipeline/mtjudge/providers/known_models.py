"""What a model's id tells: the defaults of one that is known to reason, and its maker's family.

Reasoning counts against the output cap, so a bench's own cap would often buy no answer at all.
"""

import re
from collections.abc import Mapping
from functools import cache

from mtjudge.config.value_types import Params

_REGION_AND_MAKER = re.compile(r"^(?:[a-z-]+\.){1,2}(?=[a-z])")
_OPENAI_REASONERS = r"o\d(-|$)|gpt-([5-9]|\d\d+)(?<!gpt-35)(\.|-|$)"

# The first pattern that matches the start of the name applies. None leaves a parameter out.
_DEFAULTS: dict[str, Params] = {
    r"gpt-5\.[1-4](-|$)": {"max_tokens": 16_384},
    _OPENAI_REASONERS: {"max_tokens": 16_384, "temperature": None},
    r"claude-([23]|instant|v1)": {"temperature": None},
    r"claude-": {"max_tokens": 16_384, "temperature": None},
    r"gemini-(2\.5|3(\.[0-4])?-)": {"max_tokens": 32_768},
    r"gemini-([3-9]|(flash|flash-lite|pro)-latest)": {"max_tokens": 32_768, "temperature": None},
    r"deepseek-(reasoner|v[4-9]|flash|pro)|grok-(3-mini|[4-9])|magistral": {"max_tokens": 16_384},
    r"deepseek-r1|gpt-oss|qwq|qwen3(?!.*(instruct|coder))|.*thinking": {"max_tokens": 8_192},
}


def defaults_for(model_id: str) -> Params:
    name = _bare(model_id)
    return next((dict(found) for start, found in _DEFAULTS.items() if re.match(start, name)), {})


@cache
def is_openai_reasoner(model: str) -> bool:
    return bool(re.match(_OPENAI_REASONERS, _bare(model)))


def _bare(model_id: str) -> str:
    """Return the name without a router's or Bedrock's prefix, or a fine-tuned model's `ft:`."""
    name = model_id.rpartition("/")[2].lower().removeprefix("ft:")
    return _REGION_AND_MAKER.sub("", name.replace("deepseek.", "deepseek-"))


# The first pattern that fits decides. A renamed fine-tune, such as Vicuna, is in no family.
_FAMILIES = {
    "deepseek": "deepseek",
    "openai": r"(?:^(?:ft:)?|openai\.)(?:(?:chat)?gpt-?(?:\d(?!all)|oss)|o\d\b|text-davinci)",
    "anthropic": "claude",
    "google": r"gemini|gemma|^palm|bison|^bard",
    "meta": r"(?:^(?:meta-)?|meta\.)(?:code)?llama",
    "mistral": r"mi[sx]tral|ministral|codestral|magistral",
    "qwen": r"qwen|^qwq",
    "xai": "grok",
}


def family_of(model: str, meta: Mapping[str, object] | None = None) -> str:
    """Go by `meta.family`, or else the model's id. An unknown model is a family of one."""
    if meta and meta.get("family"):
        return str(meta["family"]).lower()
    name = model.rpartition("/")[2].lower()
    return next((family for family, sign in _FAMILIES.items() if re.search(sign, name)), name)
