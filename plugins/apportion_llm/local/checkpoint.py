"""A model's files: what they say about it, and loading each part when it is first needed."""

import json
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import evolve, field, frozen

from apportion import ConfigError, require

from .source import SERVED, Kind, Source

if TYPE_CHECKING:
    from .scoring import Scoring

_LOADERS: dict[Kind, str] = {
    "causal": "AutoModelForCausalLM",
    "encoder-decoder": "AutoModelForSeq2SeqLM",
    "classifier": "AutoModelForSequenceClassification",
}
# These of `model_kwargs` say where files are, so the config and the tokenizer need them too.
_ACCESS = ("token", "cache_dir", "local_files_only", "force_download", "proxies")
_FOR_TRAINING = "masked_spec_embed"  # wav2vec2's checkpoints lack it
_LOCATION = (*_ACCESS, "subfolder")


@frozen(slots=False, kw_only=True)
class Checkpoint(Source):
    name: str
    revision: str | None = None
    trust_remote_code: bool = False
    _device: str = "auto"
    _dtype: str = "auto"
    _options: Mapping[str, Any] = field(factory=dict, hash=False, repr=False)
    """For `from_pretrained`."""
    _files: tuple[tuple[object, ...], ...] | None = None
    """The size and times of each file, if `name` is a folder."""
    _base: Checkpoint | None = None
    """The model under an adapter."""

    def located(self) -> Checkpoint:
        """With a folder's files as they are now, so that it equals no earlier state of them."""
        found, folder = self, Path(os.path.expanduser(self.name))
        if folder.is_dir():
            if self.revision:
                raise ConfigError(f"{self.name} is a folder, so it has no revision.")
            inner = folder / self._options.get("subfolder", "")
            paths = sorted([*inner.glob("*"), *inner.glob("additional_chat_templates/*")])
            stats = ((path.name, path.stat()) for path in paths if path.is_file())
            files = tuple((file, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for file, s in stats)
            found = evolve(self, name=str(folder.resolve()), files=files)
        elif folder.is_absolute() or self.name.startswith("."):
            raise ConfigError(f"The model folder {self.name} does not exist.")
        if found._files is None or not (base := found._base_model()):
            return found
        return evolve(found, base=base)

    @cached_property
    def config(self) -> Any:
        # An adapter's folder has a config only if its author saved one, as for a head's labels.
        if self._under and not self._file("config.json"):
            return self._under.config
        options = {
            key: value for key, value in self._options.items() if key != "quantization_config"
        }
        return self._load("AutoConfig", **options)

    @cached_property
    def tokenizer(self) -> Any:
        if self._under and not self._file("tokenizer_config.json"):
            return self._under.tokenizer
        tokenizer = self._load("AutoTokenizer", config=self.config, **self._only(_LOCATION))
        # Without its files, a tokenizer loads with no vocabulary and drops every word.
        if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
            raise ConfigError(f"The model {self.name} has no tokenizer files.")
        return tokenizer

    @cached_property
    def processor(self) -> Any:
        names = "preprocessor_config.json", "processor_config.json"
        if self._under and not any(map(self._file, names)):
            return self._under.processor
        # An audio classifier has no tokenizer for its processor to load.
        is_bare = self.head is not None and self.head[1:] == ("audio", "classes")
        loader = "AutoFeatureExtractor" if is_bare else "AutoProcessor"
        return self._load(loader, **self._only(_LOCATION))

    @property
    def architectures(self) -> list[str]:
        return list(self.config.architectures or ())

    @cached_property
    def chat_template(self) -> Any:
        if self.tokenizer.chat_template or not (self._reads_images or self.head):
            return self.tokenizer.chat_template
        # Older image-text checkpoints keep it among their processor's files.
        kept = self._json("chat_template.json").get("chat_template")
        return kept or (self._under.chat_template if self._under else None)

    @cached_property
    def model(self) -> Any:
        if self.head and (self.needs_media or self.head.reads == "audio"):
            loader = self.head.loader
        elif self.kind == "causal" and self._reads_images:
            loader = "AutoModelForImageTextToText"
        else:
            loader = _LOADERS[self.kind]
        options = {**self._options, "dtype": self.dtype, "output_loading_info": True}
        if self._under and self.classifies:
            options = {"id2label": self.config.id2label, **options}
        with _no_loading_bar():
            model, report = (self._under or self)._load(loader, **options)
        # A classifier's adapter brings the head.
        inside = f"{model.base_model_prefix}." if self._under and self.classifies else ""
        needed = (key for key in report["missing_keys"] if not key.endswith(_FOR_TRAINING))
        if missing := sorted(key for key in needed if key.startswith(inside)):
            raise ConfigError(f"{self.name} has no weights for {missing[0]}. {SERVED}")
        is_placed = "device_map" in options or getattr(model, "is_quantized", False)
        if not is_placed or (self._device != "auto" and model.device != self.device):
            model = model.to(self.device)
        return (self._adapted(model) if self._under else model).eval()

    @cached_property
    def classifies(self) -> bool:
        if self._adapter.get("task_type") == "SEQ_CLS":
            return True
        return bool((self.config.architectures or [""])[0].endswith("ForSequenceClassification"))

    @cached_property
    def device(self) -> Any:
        torch = require("torch", "hf")
        if self._device != "auto":
            try:
                return torch.zeros(1, device=self._device).device
            except (AssertionError, ImportError, RuntimeError) as error:
                raise ConfigError(f"The device {self._device!r} cannot be used: {error}") from error
        is_on_cpu = self._options.get("device_map") in ("cpu", {"": "cpu"})
        found = None if is_on_cpu else torch.accelerator.current_accelerator(check_available=True)
        return found or torch.device("cpu")

    @cached_property
    def dtype(self) -> str:
        if self._dtype != "auto":
            return self._dtype
        stored = None if self.device.type == "cpu" else self.config.dtype
        return str(stored or "float32").removeprefix("torch.")

    @cached_property
    def version(self) -> object:
        """The files of a folder, or else the hub's commit, and how they are loaded."""
        own: object = self._files
        if own is None:
            path = self._file("adapter_config.json" if self._under else "config.json")
            depth = len(Path(self._options.get("subfolder", "")).parts)
            own = Path(str(path)).parents[depth].name
        further = {key: value for key, value in self._options.items() if key not in _ACCESS}
        if self._under:
            further["base"] = self._under.name, self._under.version
        if self.trust_remote_code:
            further["remote code"] = True
        return [own, further] if further else own

    def scoring(self, prefix_tree: bool, cache_bytes: int) -> Scoring:
        return _scoring(self, prefix_tree, cache_bytes)

    @cached_property
    def _adapter(self) -> dict[str, Any]:
        """The adapter's config, or nothing for a whole model."""
        # A merged model's folder may still hold the config of the adapter that it came from.
        is_whole = any(str(file).startswith("model.safetensors") for file, *_ in self._files or ())
        return {} if is_whole else self._json("adapter_config.json")

    @cached_property
    def _under(self) -> Checkpoint | None:
        return self._base or self._base_model()

    def _base_model(self) -> Checkpoint | None:
        if not self._adapter:
            return None
        name = self._adapter.get("base_model_name_or_path")
        if not name or Path(name).resolve() == Path(self.name).resolve():
            raise ConfigError(
                f"The adapter {self.name} does not say which model it adapts. Set "
                "base_model_name_or_path in its adapter_config.json, or give the loaded model."
            )
        options = {key: value for key, value in self._options.items() if key != "subfolder"}
        revision = self._adapter.get("revision")
        return evolve(self, name=name, revision=revision, options=options, files=None).located()

    def _adapted(self, model: Any) -> Any:
        peft = require("peft", "peft")
        if len(self.tokenizer) > model.get_input_embeddings().num_embeddings:
            model.resize_token_embeddings(len(self.tokenizer), mean_resizing=False)
        with self._loading(), warnings.catch_warnings():
            # peft would go on with random numbers in their place.
            warnings.filterwarnings("error", "Found missing adapter keys")
            return peft.PeftModel.from_pretrained(
                model, self.name, revision=self.revision, **self._only(_LOCATION)
            )

    @cached_property
    def _reads_images(self) -> bool:
        transformers, kind = require("transformers", "hf"), type(self.config)
        if kind not in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
            return False
        own = transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING[kind].__name__
        saved_as = self.config.architectures or ()
        return own in saved_as or kind not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING

    def _only(self, names: tuple[str, ...]) -> dict[str, Any]:
        return {key: value for key, value in self._options.items() if key in names}

    def _file(self, name: str) -> str | None:
        hub = require("transformers.utils", "hf")
        with self._loading():
            path: str | None = hub.cached_file(
                self.name,
                name,
                revision=self.revision,
                _raise_exceptions_for_missing_entries=False,
                _raise_exceptions_for_connection_errors=False,
                **self._only(_LOCATION),
            )
        return path

    def _json(self, name: str) -> dict[str, Any]:
        path = self._file(name)
        with self._loading():
            return dict(json.loads(Path(path).read_bytes())) if path else {}

    def _load(self, loader: str, **options: Any) -> Any:
        require("torch", "hf")
        auto = getattr(require("transformers", "hf"), loader)
        with self._loading():
            return auto.from_pretrained(
                self.name,
                revision=self.revision,
                trust_remote_code=self.trust_remote_code,
                **options,
            )

    @contextmanager
    def _loading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Each file format has errors of its own.
            reason = " ".join(str(error).split())[:400]
            raise ConfigError(f"The model {self.name} cannot be loaded: {reason}") from error


@lru_cache(maxsize=1)
def latest(checkpoint: Checkpoint) -> Checkpoint:
    """The equal checkpoint that was used last, with all that it has loaded, or else this one."""
    return checkpoint


@lru_cache(maxsize=1)
def _scoring(checkpoint: Checkpoint, prefix_tree: bool, cache_bytes: int) -> Scoring:
    model = checkpoint.model
    from .scoring import Scoring

    return Scoring(model, checkpoint.kind, prefix_tree, cache_bytes)


@contextmanager
def _no_loading_bar() -> Iterator[None]:
    """transformers' bar would tear the run's own. Downloads keep theirs."""
    logging = require("transformers.utils.logging", "hf")
    usual = logging.set_tqdm_hook(lambda bar, args, named: bar(*args, **named | {"disable": True}))
    try:
        yield
    finally:
        logging.set_tqdm_hook(usual)
