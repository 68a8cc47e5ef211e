"""Which models come from one maker, as far as their names tell."""

import re
from collections.abc import Mapping

# The first pattern that fits decides. A renamed fine-tune, such as Vicuna, is in no family.
_FAMILIES = {
    "deepseek": "deepseek",
    "openai": r"^(?:ft:|openai\.)?(?:(?:chat)?gpt-?(?:\d(?!all)|oss)|o\d\b|text-davinci)",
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
