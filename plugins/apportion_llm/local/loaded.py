"""A model that the user has loaded, as it is at the start of one run."""

import hashlib
import weakref
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import torch
from transformers import PreTrainedModel

from apportion import ConfigError

from . import traits
from .scoring import Scoring
from .source import SERVED, Source

_ROW, _ROWS_AT_ONCE = 1024, 256
_GPU_ROWS_AT_ONCE = 2**15
# Hooks that these libraries add, to record outputs or to move weights, change no number.
_NEUTRAL_HOOKS = ("transformers.", "accelerate.", "peft.")
# Passes and training leave these behind, and they change no number either.
_PASSING_STATE = {
    "training",
    "gradient_checkpointing",
    "max_seq_len_cached",
    "_is_hf_initialized",
    "_output_capturing_hooks_installed",
}
_scorings: weakref.WeakKeyDictionary[Any, tuple[object, Scoring]] = weakref.WeakKeyDictionary()


class Loaded(Source):
    def __init__(self, model: Any) -> None:
        # A compiled model would be compiled anew for each shape of pass.
        self._model = getattr(model, "_orig_mod", model)
        base = traits.base(self._model)
        self.name = type(base).__name__
        if not isinstance(base, PreTrainedModel):
            raise ConfigError(
                f"The model is a {self.name}. Give a name, a folder, a transformers or PEFT "
                "model, or a pipeline."
            )
        if not (self.classifies or self.head or base.can_generate()):
            raise ConfigError(f"{self.name} has no head that writes or classifies text. {SERVED}")

    @property
    def config(self) -> Any:
        return self._model.config

    @property
    def model(self) -> Any:
        return self._model

    @property
    def device(self) -> Any:
        return traits.device(self._model)

    @property
    def dtype(self) -> str:
        return str(self._model.dtype).removeprefix("torch.")

    @property
    def architectures(self) -> list[str]:
        return [each.__name__ for each in type(traits.base(self._model)).__mro__]

    @property
    def classifies(self) -> bool:
        return any(name.endswith("ForSequenceClassification") for name in self.architectures)

    @cached_property
    def version(self) -> str | None:
        """A digest of the weights and of the settings, such as which adapters are on."""
        model = self._model
        tensors = [*model.named_parameters(), *model.named_buffers()]
        if any(map(_is_hooked, model.modules())) or not all(_is_readable(t) for _, t in tensors):
            return None
        config = self.config.to_dict() | {"transformers_version": None, "use_cache": None}
        tokens = {k: v for k, v in _generation(model).items() if k.endswith("_token_id")}
        digest = hashlib.sha256(repr((config, tokens, list(_settings(model)))).encode())
        for name, tensor in tensors:
            digest.update(f"{name} {tensor.dtype} {tuple(tensor.shape)}".encode())
            for sums in _checksums(tensor):
                digest.update(sums.cpu().numpy().tobytes())
        return digest.hexdigest()

    def scoring(self, prefix_tree: bool, cache_bytes: int) -> Scoring:
        # With no version, nothing that an earlier run computed can be trusted.
        state = self.version or self._this_run, self.device, prefix_tree, cache_bytes
        if _scorings.get(self._model, (None,))[0] != state:
            # The cache must not keep the user's model alive.
            scoring = Scoring(weakref.proxy(self._model), self.kind, prefix_tree, cache_bytes)
            _scorings[self._model] = state, scoring
        return _scorings[self._model][1]

    @cached_property
    def _this_run(self) -> object:
        return object()


def _generation(model: Any) -> dict[str, Any]:
    return vars(model.generation_config) if traits.base(model).can_generate() else {}


def _is_hooked(module: torch.nn.Module) -> bool:
    """Whether code of the user's, such as a steering hook, runs in the module's passes."""
    hooks = [*module._forward_hooks.values(), *module._forward_pre_hooks.values()]
    if "forward" in vars(module):
        hooks.append(module.forward)
    homes = (getattr(getattr(hook, "func", hook), "__module__", None) or "" for hook in hooks)
    return not all(home.startswith(_NEUTRAL_HOOKS) for home in homes)


def _is_readable(tensor: torch.Tensor) -> bool:
    """Offloaded weights have no data here, and wrapped ones keep theirs in inner tensors."""
    return not tensor.is_meta and not hasattr(tensor, "__tensor_flatten__")


def _settings(model: Any) -> Iterator[object]:
    for module in model.modules():
        yield type(module).__qualname__
        for name, value in sorted(vars(module).items()):
            if name not in _PASSING_STATE and _is_setting(value):
                yield name, value


def _is_setting(value: object) -> bool:
    if type(value) is dict:
        return all(map(_is_setting, value.values()))
    if isinstance(value, list | tuple):
        return all(map(_is_setting, value))
    return isinstance(value, int | float | str)


def _checksums(tensor: torch.Tensor) -> Iterator[torch.Tensor]:
    """Exact sums of the rows and columns of a tensor's bits, so that a GPU's weights stay there."""
    data = tensor.detach().as_subclass(torch.Tensor).contiguous().view(-1).view(torch.uint8)
    whole = len(data) - len(data) % (4 * _ROW)
    yield data[whole:]
    if whole:
        words = data[:whole] if data.storage_offset() % 4 == 0 else data[:whole].clone()
        rows = words.view(torch.int32).view(-1, _ROW)
        for block in torch.split(rows, _ROWS_AT_ONCE if data.is_cpu else _GPU_ROWS_AT_ONCE):
            wide = block.long()
            yield torch.cat([wide.sum(0), wide.sum(1)])
