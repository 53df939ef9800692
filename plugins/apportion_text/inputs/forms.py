"""The table of forms: which reader takes an input, by its type and its keys."""

from collections.abc import Callable, Mapping
from typing import Any

from apportion import ConfigError

from ..passages import Passage, Source, Texts
from .chat import Chat
from .documents import SHAPE, looks_like_document
from .messages import looks_like_message
from .options import InputOptions
from .places import Place, is_list
from .request import CONVERSATIONS, ENVELOPES, TEXTS, read_body, read_list
from .retrieval import DOCUMENTS, QUESTIONS, Retrieval

_PROMPT_VALUES = ("StringPromptValue", "ChatPromptValueConcrete")
_PAIR = ("text", "text_pair")


def read_input(given: Any, options: InputOptions) -> Source:
    try:
        return _read(given, options)
    except RecursionError:
        raise ConfigError("The input is nested too deeply, or holds itself.") from None


def _read(given: Any, options: InputOptions) -> Source:
    place = Place(given)
    # LangChain's prompt values and their dumps only wrap a text or a list of messages.
    if place.get("lc") or place.string("type") in _PROMPT_VALUES:
        given = place.unwrapped().get("messages", "text") or given
        place = Place(given)
    if isinstance(given, str):
        source = Source("text", [Passage(given)], _as_text, {"prompt": _as_text})
    elif is_list(given):
        source = _list(place, options)
    elif isinstance(given, Mapping) or place.find("messages"):
        source = _reader(place)(place, options)
    else:
        raise ConfigError(
            "The input must be text, a list of messages, or documents with a question, "
            f"not {type(given).__name__}."
        )
    if options.question and source.kind != "documents":
        raise ConfigError("The option question is for a list of documents, and this is not one.")
    return source


def _as_text(texts: Texts) -> str:
    return texts[0] or ""


def _as_pair(texts: Texts) -> dict[str, str]:
    return {key: text or "" for key, text in zip(_PAIR, texts, strict=True)}


def _list(place: Place, options: InputOptions) -> Source:
    items = place.items()
    is_chat = any(map(looks_like_message, items))
    if not is_chat and (options.question or any(map(looks_like_document, items))):
        return _documents(place, options)
    return Chat(read_list(place.value), options).source()


def _pair(place: Place, options: InputOptions) -> Source:
    first, second = map(place.string, _PAIR)
    if others := [key for key in place.fields() if key not in _PAIR]:
        raise ConfigError(f"A pair has only text and text_pair, and this has {others[0]!r} too.")
    if first is None or second is None:
        raise ConfigError("A pair's text and text_pair must both be text.")
    return Source("text", [Passage(first), Passage(second, "\n\n")], _as_pair, {"prompt": _as_pair})


def _documents(place: Place, options: InputOptions) -> Source:
    return Retrieval(place, options).source()


def _request(place: Place, options: InputOptions) -> Source:
    # A lone list of messages needs no wrapping, as LangChain's prompt values have.
    fields = place.fields()
    is_bare = (
        len(place.value) == 1
        if isinstance(place.value, Mapping)
        else fields.keys() <= {"messages", "type"}
    )
    if is_bare and is_list(messages := place.get("messages")):
        items = Place(messages).items()
        # LangSmith logs a model's input as a batch of one chat.
        is_batch = len(items) == 1 and is_list(items[0].value) and not looks_like_message(items[0])
        return Chat(read_list(items[0].value if is_batch else messages), options).source()
    return Chat(read_body(place), options).source()


# The first row that has one of a mapping's keys reads it.
_FORMS: list[tuple[tuple[str, ...], Callable[[Place, InputOptions], Source]]] = [
    (("text_pair",), _pair),
    (("messages", "contents", "conversations", "instruction", *ENVELOPES), _request),
    (DOCUMENTS, _documents),
    ((*CONVERSATIONS, *TEXTS), _request),
    (QUESTIONS, _documents),
]


def _reader(place: Place) -> Callable[[Place, InputOptions], Source]:
    for keys, reader in _FORMS:
        if place.find(*keys):
            return reader
    if looks_like_message(place):
        raise ConfigError("The input is one message. Put it in a list.")
    names = ", ".join(map(repr, list(place.value)[:8]))
    raise ConfigError(
        f"None of the input's keys ({names}) holds a prompt. Write a chat as "
        f'{{"messages": [...]}}, or documents as {SHAPE}.'
    )
