"""The providers that need no entry in a sweep."""

from typing import NamedTuple

from mtjudge.config.schema import Api, SweepSpec
from mtjudge.display import SIMULATOR_PORT


class Provider(NamedTuple):
    base_url: str | None = None
    key_variables: tuple[str, ...] = ()
    price_list: str | None = None
    """The provider has this id in the package genai-prices."""
    api: Api = "openai"
    url_variable: str | None = None
    key_required: bool = True
    other_apis: tuple[str, ...] = ()
    """It speaks these too. One that speaks Anthropic's does so for every Claude."""


_RESPONSES = ("responses",)


BUILT_IN_PROVIDERS = {
    "openai": Provider(
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        "openai",
        url_variable="OPENAI_BASE_URL",
        other_apis=_RESPONSES,
    ),
    "azure": Provider(
        "${AZURE_OPENAI_ENDPOINT}/openai/v1",
        ("AZURE_OPENAI_API_KEY",),
        "azure",
        key_required=False,
        other_apis=(*_RESPONSES, "anthropic"),
    ),
    "bedrock": Provider(
        key_variables=("AWS_BEARER_TOKEN_BEDROCK",),
        price_list="aws",
        url_variable="AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
        key_required=False,
        other_apis=(*_RESPONSES, "anthropic"),
    ),
    "vertex": Provider(
        price_list="google",
        api="gemini",
        url_variable="GOOGLE_VERTEX_BASE_URL",
        other_apis=("anthropic",),
    ),
    "anthropic": Provider(
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY",),
        "anthropic",
        api="anthropic",
        url_variable="ANTHROPIC_BASE_URL",
    ),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        "google",
        api="gemini",
    ),
    "openrouter": Provider(
        "https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",), "openrouter", other_apis=_RESPONSES
    ),
    "together": Provider("https://api-inference.together.ai/v1", ("TOGETHER_API_KEY",), "together"),
    "groq": Provider(
        "https://api.groq.com/openai/v1", ("GROQ_API_KEY",), "groq", other_apis=_RESPONSES
    ),
    "deepseek": Provider("https://api.deepseek.com", ("DEEPSEEK_API_KEY",), "deepseek"),
    "mistral": Provider("https://api.mistral.ai/v1", ("MISTRAL_API_KEY",), "mistral"),
    "xai": Provider("https://api.x.ai/v1", ("XAI_API_KEY",), "x-ai", other_apis=_RESPONSES),
    "vllm": Provider(
        "http://localhost:8000/v1",
        ("VLLM_API_KEY",),
        url_variable="VLLM_BASE_URL",
        other_apis=_RESPONSES,
        key_required=False,
    ),
    "ollama": Provider("http://localhost:11434/v1", other_apis=_RESPONSES),
    "llamacpp": Provider("http://localhost:8080/v1", other_apis=_RESPONSES),
    "simulator": Provider(
        f"http://127.0.0.1:{SIMULATOR_PORT}/v1",
        url_variable="SIMULATOR_BASE_URL",
        other_apis=_RESPONSES,
    ),
}
BUILT_IN_PROVIDERS["llama.cpp"] = BUILT_IN_PROVIDERS["llamacpp"]


def built_in(spec: SweepSpec, name: str) -> Provider | None:
    """Return the built-in provider of this name, unless the sweep means a server of its own."""
    stated = spec.providers.get(name)
    if name in ("vertex", "bedrock") and stated and stated.api:
        callers = (*spec.models, *spec.judges)
        urls = [each.base_url for each in callers if (each.model or "").startswith(f"{name}/")]
        has_url = stated.base_url or (urls and all(urls))
        if has_url and not (stated.project or stated.location or stated.region or stated.scope):
            return None
    return BUILT_IN_PROVIDERS.get(name)
