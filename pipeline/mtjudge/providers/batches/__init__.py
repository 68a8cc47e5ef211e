"""OpenAI's and Anthropic's batch APIs, behind one face. All I/O is through the given `Send`."""

from mtjudge.config.catalog import BUILT_IN_PROVIDERS
from mtjudge.config.endpoints import Endpoint
from mtjudge.providers.batches.anthropic import AnthropicBatches
from mtjudge.providers.batches.openai import OpenAIBatches
from mtjudge.providers.batches.values import BatchApi, Send


def has_batches(endpoint: Endpoint) -> bool:
    """Other providers' batches differ in form or in price. A server of one's own may be a proxy."""
    is_theirs = endpoint.provider == endpoint.api or endpoint.provider not in BUILT_IN_PROVIDERS
    return is_theirs and endpoint.api in ("openai", "anthropic")


def batch_api(endpoint: Endpoint, send: Send) -> BatchApi:
    return (AnthropicBatches if endpoint.api == "anthropic" else OpenAIBatches)(endpoint, send)
