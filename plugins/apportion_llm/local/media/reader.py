"""One input's use of a model of images or sound. Weights load only when a reply is missing."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import joblib
import torch

from apportion import ConfigError, Floats

from .. import traits
from ..passes import evaluating, log_probabilities
from ..products import fast_products
from ..runner import MODEL_IN_USE, UNSTORED, Remember, described, remembered
from ..source import Source
from ..trie import Tokens
from .heads import clips_of, content_parts
from .processor import Processor

if TYPE_CHECKING:
    from ..backend import HuggingFace

_NOUNS = {"image": "image", "audio": "sound"}


class Reader:
    def __init__(self, backend: HuggingFace, source: Source, whole: Any, remember: Remember):
        self.backend, self.source, self.whole, self._remember = backend, source, whole, remember
        self.processor = Processor(backend, source)
        self.notes: list[str] = []
        self.wording: list[Any] = []
        """What else changes a reply, for the fingerprint."""
        with MODEL_IN_USE:
            self._version = source.version
        if self._version is None:
            self.notes.append(UNSTORED)
        for clip in clips_of(whole):
            if not self.processor.reads(clip["type"]):
                raise ConfigError(f"{source.name} reads no {_NOUNS[clip['type']]}.")

    @contextmanager
    def running(self) -> Iterator[Any]:
        with MODEL_IN_USE:
            model = self.source.model
            with evaluating(model), fast_products(traits.device(model)):
                yield model

    def placed(self, batch: Any) -> dict[str, Any]:
        """On the model's device, with fractions in its precision."""
        return dict(batch.to(traits.device(self.source.model), dtype=self.source.model.dtype))

    def lone_clip(self, prompt: Any) -> Mapping[str, Any]:
        parts, head = content_parts(prompt), self.source.head
        if len(parts) != 1 or not clips_of(prompt):
            raise ConfigError(
                f"{self.source.name} reads one {_NOUNS[head.reads if head else 'image']}, and "
                "nothing else. Give its file with --file or as a pathlib.Path, or give an array."
            )
        return parts[0]

    def remember(self, key: list[Any], compute: Callable[[], Any]) -> Any:
        """Set-up work on the whole input, as JSON types."""
        name = self.fingerprint([*key, joblib.hash(self.whole, "sha1")])
        return remembered(self._remember, name, compute)

    def fingerprint(self, payoff: list[Any]) -> str | None:
        if self._version is None:
            return None
        model = self.source.name, self._version, self.source.dtype
        processor = self.processor.version, self.backend.processor_options
        return json.dumps(["hf media", model, processor, self.wording, payoff], default=described)


class Classifier(Reader):
    def logits(self, prompts: Sequence[Any]) -> Floats:
        batch = self.processor.of_clips([self.lone_clip(prompt) for prompt in prompts])
        with self.running() as model:
            logits: Floats = model(**self.placed(batch)).logits.float().cpu().numpy()
        return logits


class Writer(Reader, ABC):
    """A model whose answer is text."""

    limit: int
    """The most tokens that it writes."""

    @abstractmethod
    def write(self, prompt: Any) -> Tokens:
        """Greedily, without the tokens that start and end an answer."""

    @abstractmethod
    def score(self, prompt: Any, answers: Sequence[Tokens]) -> list[Floats]:
        """The log-probability of each token of each answer."""

    @abstractmethod
    def tokens_of(self, text: str) -> Tokens:
        """As the model would write them."""

    @abstractmethod
    def pieces(self, tokens: Tokens) -> list[str]: ...

    def count_tokens(self, prompt: Any) -> int:
        return 0


def answer_scores(logits: torch.Tensor, answer: Tokens) -> Floats:
    """Log-probabilities, from logits that end with a row for each token."""
    return log_probabilities(logits[0, -len(answer) :], answer).astype(float)
