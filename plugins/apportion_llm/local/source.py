"""What the backend asks of a model, whether it is loaded from files or given as an object."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from apportion import ConfigError, require

from .media.heads import Head, head_of

if TYPE_CHECKING:
    from .scoring import Scoring

type Kind = Literal["causal", "encoder-decoder", "classifier"]

SERVED = "hf runs causal language models, encoder-decoders, classifiers and speech recognisers."
_NO_LIMIT = 10**9


class Source(ABC):
    name: str

    @property
    @abstractmethod
    def config(self) -> Any: ...

    @property
    @abstractmethod
    def model(self) -> Any:
        """This may load the weights."""

    @property
    @abstractmethod
    def device(self) -> Any: ...

    @property
    @abstractmethod
    def dtype(self) -> str: ...

    @property
    @abstractmethod
    def version(self) -> object:
        """What changes when the model does, or None if that cannot be told."""

    @property
    @abstractmethod
    def classifies(self) -> bool: ...

    @property
    @abstractmethod
    def architectures(self) -> list[str]:
        """The names of its classes."""

    @cached_property
    def head(self) -> Head | None:
        """What it does with images or sound, if it reads them."""
        return head_of(self.architectures)

    @property
    def needs_media(self) -> bool:
        return self.head is not None and self.head.gives != "chat"

    @abstractmethod
    def scoring(self, prefix_tree: bool, cache_bytes: int) -> Scoring:
        """Its check and its cached prefixes serve every input and answer."""

    @cached_property
    def kind(self) -> Kind:
        if self.classifies:
            return "classifier"
        if self.config.is_encoder_decoder:
            return "encoder-decoder"
        # An encoder would load as a causal model, and see the answer that it is to predict.
        encoders = require("transformers", "hf").MODEL_FOR_MASKED_LM_MAPPING
        if type(self.config) in encoders and not getattr(self.config, "is_decoder", False):
            raise ConfigError(f"{self.name} is an encoder that does not classify texts. {SERVED}")
        return "causal"

    def context_length(self, tokenizer: Any) -> int:
        config = self.config.get_text_config()
        names = "max_position_embeddings", "max_seq_len"
        limit = next(filter(None, (getattr(config, name, None) for name in names)), _NO_LIMIT)
        # Some encoders reserve positions, which only their tokenizers know.
        return int(limit if self.kind == "causal" else min(limit, tokenizer.model_max_length))
