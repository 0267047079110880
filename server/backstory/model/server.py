"""What the configured server tells about itself, on the pages that llama.cpp, vLLM and Ollama each have."""

from dataclasses import dataclass

from backstory.model.connection import OPENAI_HOST, Connection
from backstory.model.errors import ModelError
from backstory.model.fields import count_of, entries_of, field_of

_SECONDS = 5.0
_HOSTED = (OPENAI_HOST, "api.deepseek.com")
_HOSTED_CONTEXT = 64_000
_OLLAMA_CONTEXT = 4096
_CONTEXT_FIELDS = ("max_model_len", "context_length", "context_window")


@dataclass(frozen=True)
class Server:
    context: int = 0
    """0 where it does not tell."""
    likely_context: int = 8192
    ignores_tools: bool = False
    """llama.cpp accepts tools and drops them where the model's template has no place for them."""
    slots: int = 0
    tells_later: bool = False
    """Ollama knows a model's context only once the model is loaded."""


def describe(connection: Connection, model: str) -> Server:
    try:
        return Server(likely_context=_HOSTED_CONTEXT) if connection.host in _HOSTED else _ask(connection, model)
    except ModelError:
        return Server(tells_later=True)  # The request that follows names the fault.


def idle_slot(connection: Connection) -> int:
    """The llama.cpp slot that has been left alone the longest, or -1."""
    try:
        slots = entries_of(_page(connection, f"{connection.root}/slots"))
    except ModelError:
        return -1
    idle = [slot for slot in slots if not slot.get("is_processing") and isinstance(slot.get("id"), int)]
    return int(min(idle, key=lambda slot: count_of(slot, "id_task"))["id"]) if idle else -1


def erase_slot(connection: Connection, slot: int) -> bool:
    try:
        return connection.request(f"{connection.root}/slots/{slot}?action=erase", {}, seconds=_SECONDS).status == 200
    except ModelError:
        return False


def _ask(connection: Connection, model: str) -> Server:
    listed = entries_of(_page(connection, f"{connection.base}/models"), "data")
    entry = next((entry for entry in listed if entry.get("id") == model), listed[0] if len(listed) == 1 else {})
    if context := max(count_of(entry, name) for name in _CONTEXT_FIELDS):
        return Server(context)
    props = _page(connection, f"{connection.root}/props")
    if context := count_of(props, "default_generation_settings", "n_ctx") or count_of(entry, "meta", "n_ctx"):
        ignores_tools = field_of(props, "chat_template_caps", "supports_tools") is False
        return Server(context, ignores_tools=ignores_tools, slots=count_of(props, "total_slots"))
    running = field_of(_page(connection, f"{connection.root}/api/ps"), "models")
    if not isinstance(running, list):
        return Server()
    ours = [entry for entry in entries_of(running) if entry.get("name") in (model, f"{model}:latest")]
    return Server(count_of(ours[0], "context_length") if ours else 0, _OLLAMA_CONTEXT, tells_later=not ours)


def _page(connection: Connection, url: str) -> object:
    response = connection.request(url, seconds=_SECONDS)
    return response.body if response.status == 200 else None
