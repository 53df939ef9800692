"""The payoffs of a model of images or sound: a class's score, an answer's probability, and text."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from apportion import ConfigError, Evaluator, Reply, Task

from ..loops import without_repeats
from ..payoffs import answer_fields, check_options, class_payoff
from ..runner import Remember
from ..source import Source
from ..trie import Tokens
from .chat import ChatModel
from .reader import Classifier, Reader, Writer
from .recognisers import Ctc, EncoderDecoder

if TYPE_CHECKING:
    from ..backend import HuggingFace

_READERS: dict[str, type[Reader]] = {
    "classes": Classifier,
    "text": EncoderDecoder,
    "frames": Ctc,
    "chat": ChatModel,
}
_CLIPS_AT_ONCE = 8
_FOR_CHATS = ("system", "chat", "template_options")


def evaluator(backend: HuggingFace, source: Source, task: Task) -> Evaluator:
    gives = source.head and source.head.gives
    check_options(backend, task, source.name, gives == "classes", may_think=False)
    if task.answers_vary and not task.wants_text:
        raise ConfigError("Across cases, a model of images or sound needs a scorer.")
    if gives != "chat" and (unused := [name for name in _FOR_CHATS if getattr(backend, name)]):
        raise ConfigError(f"The option {unused[0]} is for a chat model, not {source.name}.")
    reader = _reader(backend, source, task.input, task.remember)
    if isinstance(reader, Classifier):
        return _of_classes(reader)
    assert isinstance(reader, Writer)
    return _of_text(reader) if task.wants_text else _of_answer(reader)


def count_tokens(backend: HuggingFace, source: Source, inputs: Sequence[Any]) -> list[int]:
    """Only a chat model reads tokens."""
    if source.head and source.head.gives != "chat":
        return [0] * len(inputs)
    reader = _reader(backend, source, inputs[-1], lambda key, compute: compute())
    assert isinstance(reader, Writer)
    return list(map(reader.count_tokens, inputs))


def _reader(backend: HuggingFace, source: Source, whole: Any, remember: Remember) -> Reader:
    if not source.head:
        raise ConfigError(f"{source.name} reads text only, and the input has an image or sound.")
    return _READERS[source.head.gives](backend, source, whole, remember)


def _of_classes(model: Classifier) -> Evaluator:
    def predicted() -> int:
        return int(model.remember(["label"], lambda: int(model.logits([model.whole]).argmax())))

    model.processor.of_clips([model.lone_clip(model.whole)])
    payoff, key, declared = class_payoff(model.backend, model.source.config, predicted)

    def evaluate(inputs: Sequence[Any]) -> Iterator[Reply]:
        for start in range(0, len(inputs), _CLIPS_AT_ONCE):
            yield from map(payoff, model.logits(inputs[start : start + _CLIPS_AT_ONCE]))

    return _evaluator(model, evaluate, key, **declared)


def _of_answer(model: Writer) -> Evaluator:
    given, versus = model.backend.answer, model.backend.versus
    both = [_own_answer(model) if given is None else model.tokens_of(given)]
    both += [] if versus is None else [model.tokens_of(versus)]
    if not all(both):
        raise ConfigError("The answer has no tokens. Give another.")
    if both[1:] == both[:1]:
        raise ConfigError(f"versus is the answer itself, {versus!r}. Give another.")

    def payoff(prompt: Any) -> Reply:
        scores = model.score(prompt, both)
        return np.concatenate([scores[0], *(-other for other in scores[1:])])

    declared = answer_fields(list(map(model.pieces, both)))
    key = ["log-probability", *both]
    return _evaluator(model, lambda inputs: map(payoff, inputs), key, **declared)


def _own_answer(model: Writer) -> Tokens:
    tokens = tuple(model.remember(["answer", *_ending(model)], lambda: model.write(model.whole)))
    if not tokens:
        raise ConfigError("The model's own answer to this input is empty. Give it an answer.")
    if model.backend.max_new_tokens is None and (shorter := without_repeats(tokens)) != tokens:
        model.notes.append("The model's answer went on to repeat itself, and was cut there.")
        return shorter
    if len(tokens) >= model.limit:
        model.notes.append(f"The answer was cut at {model.limit:,} tokens; see max_new_tokens.")
    return tokens


def _of_text(model: Writer) -> Evaluator:
    def text(prompt: Any) -> str:
        return "".join(model.pieces(model.write(prompt)))

    answers = {"answer": model.backend.answer, "versus": model.backend.versus}
    return _evaluator(model, lambda inputs: map(text, inputs), ["text", *_ending(model)], **answers)


def _ending(model: Writer) -> list[Any]:
    return [model.limit, model.backend.max_new_tokens]


def _evaluator(
    model: Reader, evaluate: Callable[[Any], Iterator[Reply]], payoff: list[Any], **declared: Any
) -> Evaluator:
    return Evaluator(
        evaluate,
        fingerprint=model.fingerprint(payoff),
        parallel=False,
        details={"dtype": model.source.dtype},
        notes=model.notes,
        **declared,
    )
