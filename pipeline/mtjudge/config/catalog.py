"""The providers that need no entry in a sweep."""

from dataclasses import dataclass

from mtjudge.config.schema import Api
from mtjudge.display import SIMULATOR_PORT


@dataclass(frozen=True)
class Provider:
    api: Api
    base_url: str | None = None
    key_variables: tuple[str, ...] = ()
    key_required: bool = True
    url_variable: str | None = None
    price_list: str | None = None
    """The provider has this id in the package genai-prices."""


BUILT_IN_PROVIDERS = {
    "openai": Provider(
        "openai",
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        url_variable="OPENAI_BASE_URL",
        price_list="openai",
    ),
    "azure": Provider(
        "openai",
        "${AZURE_OPENAI_ENDPOINT}/openai/v1",
        ("AZURE_OPENAI_API_KEY",),
        price_list="azure",
    ),
    "anthropic": Provider(
        "anthropic",
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY",),
        url_variable="ANTHROPIC_BASE_URL",
        price_list="anthropic",
    ),
    "gemini": Provider(
        "gemini",
        "https://generativelanguage.googleapis.com",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        price_list="google",
    ),
    "openrouter": Provider(
        "openai", "https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",), price_list="openrouter"
    ),
    "together": Provider(
        "openai",
        "https://api-inference.together.ai/v1",
        ("TOGETHER_API_KEY",),
        price_list="together",
    ),
    "groq": Provider(
        "openai", "https://api.groq.com/openai/v1", ("GROQ_API_KEY",), price_list="groq"
    ),
    "deepseek": Provider(
        "openai", "https://api.deepseek.com", ("DEEPSEEK_API_KEY",), price_list="deepseek"
    ),
    "mistral": Provider(
        "openai", "https://api.mistral.ai/v1", ("MISTRAL_API_KEY",), price_list="mistral"
    ),
    "xai": Provider("openai", "https://api.x.ai/v1", ("XAI_API_KEY",), price_list="x-ai"),
    "vllm": Provider(
        "openai",
        "http://localhost:8000/v1",
        ("VLLM_API_KEY",),
        key_required=False,
        url_variable="VLLM_BASE_URL",
    ),
    "ollama": Provider("openai", "http://localhost:11434/v1"),
    "llamacpp": Provider("openai", "http://localhost:8080/v1"),
    "simulator": Provider(
        "openai", f"http://127.0.0.1:{SIMULATOR_PORT}/v1", url_variable="SIMULATOR_BASE_URL"
    ),
}
BUILT_IN_PROVIDERS["llama.cpp"] = BUILT_IN_PROVIDERS["llamacpp"]
