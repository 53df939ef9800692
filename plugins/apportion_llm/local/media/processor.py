"""A model's processor, which turns pixels and samples into its tensors."""

import hashlib
import inspect
from annotationlib import Format
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, get_type_hints

from apportion import ConfigError, suggest

from ..checkpoint import Checkpoint
from ..source import Source

if TYPE_CHECKING:
    from ..backend import HuggingFace

_FOR_GENERATION = ("language", "task")


class Processor:
    def __init__(self, backend: HuggingFace, source: Source) -> None:
        self.whole = whole = _found(backend, source)
        self.tokenizer = getattr(whole, "tokenizer", None)
        parts = (getattr(whole, name, None) for name in ("image_processor", "feature_extractor"))
        self._extractors = [part for part in parts if part is not None] or [whole]
        if not all(hasattr(each, "to_json_string") for each in self._extractors):
            raise ConfigError(f"{source.name} needs its processor, not a {type(whole).__name__}.")
        self._name, self.options = source.name, dict(backend.processor_options)
        speaks_many = source.config.model_type == "whisper"
        names = self.options.keys() & _FOR_GENERATION if speaks_many else ()
        self.for_generation = {name: self.options.pop(name) for name in names}
        self._check_options()

    @property
    def version(self) -> str:
        vocabulary = self.tokenizer and sorted(self.tokenizer.get_vocab().items())
        extractors = [(type(each).__name__, each.to_json_string()) for each in self._extractors]
        return hashlib.sha256(repr((extractors, vocabulary)).encode()).hexdigest()

    def of_clips(self, clips: Sequence[Mapping[str, Any]]) -> Any:
        """A batch of images, or of sounds of one length, with no text."""
        if clips[0]["type"] == "image":
            images = [clip["image"] for clip in clips]
            return self._extractors[0](images, **self.options, return_tensors="pt")
        extractor = self._extractors[-1]
        options = {"sampling_rate": extractor.sampling_rate, **self.options}
        return extractor(list(map(self._samples, clips)), **options, return_tensors="pt")

    def of_chat(self, text: str, clips: Sequence[Mapping[str, Any]]) -> Any:
        given: dict[str, Any] = {}
        if images := [clip["image"] for clip in clips if clip["type"] == "image"]:
            given["images"] = images
        if sounds := [self._samples(clip) for clip in clips if clip["type"] == "audio"]:
            given |= {"audio": sounds, "sampling_rate": self._extractors[-1].sampling_rate}
        # As transformers does: a template that writes the first token must not get it twice.
        if (first := getattr(self.tokenizer, "bos_token", None)) and text.startswith(first):
            given["add_special_tokens"] = False
        return self.whole(text=[text], **given | self.options, return_tensors="pt")

    def reads(self, kind: str) -> bool:
        return any(hasattr(each, "sampling_rate") == (kind == "audio") for each in self._extractors)

    def _samples(self, clip: Mapping[str, Any]) -> Any:
        from scipy.signal import resample_poly

        extractor, rate = self._extractors[-1], clip["sampling_rate"]
        seconds, most = len(clip["audio"]) / rate, _most_seconds(extractor)
        if most and seconds > most:
            raise ConfigError(
                f"The sound has {seconds:.1f} seconds, and {self._name} hears only the first "
                f"{most:.4g}. Cut it."
            )
        return resample_poly(clip["audio"], extractor.sampling_rate, rate)

    def _check_options(self) -> None:
        """transformers would pass over a misspelt one."""
        known: set[str] = set()
        for each in self._extractors:
            known |= inspect.signature(
                each.__call__, annotation_format=Format.STRING
            ).parameters.keys()
            known |= getattr(getattr(each, "valid_kwargs", None), "__annotations__", {}).keys()
        if groups := getattr(self.whole, "valid_processor_kwargs", None):
            for group, own in get_type_hints(groups).items():
                known |= {group, *getattr(own, "__annotations__", ())}
        known -= {"return_tensors", "args", "kwargs"}
        if unknown := sorted(self.options.keys() - known):
            hint = suggest(unknown[0], known)
            raise ConfigError(f"The processor of {self._name} has no option {unknown[0]!r}. {hint}")


def _most_seconds(extractor: Any) -> float | None:
    """For an extractor that silently drops the rest, as Whisper's and AST's do."""
    if type(extractor).__name__.startswith("AST"):
        return float(extractor.max_length / 100)
    return getattr(extractor, "chunk_length", None)


def _found(backend: HuggingFace, source: Source) -> Any:
    given = backend.tokenizer if backend.processor is None else backend.processor
    if given is None and isinstance(source, Checkpoint):
        return source.processor
    if given is None and hasattr(backend.model, "preprocess"):  # a pipeline holds the parts
        return backend.model.processor or backend.model
    if given is None and not (given := source.config.name_or_path):
        raise ConfigError(f"This {source.name} was not loaded by name, so give its processor.")
    if isinstance(given, str):
        files = Checkpoint(name=given, trust_remote_code=backend.trust_remote_code)
        return files.located().processor
    return given
