"""The state that a model is put in for one pass. It may be a user's, so all of it is undone."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from transformers import AttentionInterface

from apportion import Floats, Ints

from . import traits

type Attend = Callable[[int, Tensor, Tensor, Tensor, float, int | None], Tensor]
"""The layer's number, queries, keys, values, scale and window, to what the queries attend to.

All shapes are (heads, rows, width).
"""

_NAME = "apportion_packed"
_CHANGES_SCORES = ("softcap", "position_bias", "s_aux", "sinks", "indices", "block_indices")
_serving: ContextVar[tuple[Attend, Iterator[int]]] = ContextVar(_NAME)


class Unpackable(Exception):
    """The model does something that packed attention would get wrong."""


@contextmanager
def evaluating(model: Any) -> Iterator[None]:
    """No dropout and no gradients. Inference mode could leave buffers that training refuses."""
    training = [module for module in model.modules() if module.training]
    cuda: Any = torch.backends.cuda
    uses_cudnn = cuda.cudnn_sdp_enabled()
    try:
        # cuDNN's attention is compiled for each shape, and nearly every pass has a new one.
        cuda.enable_cudnn_sdp(False)
        for module in training:
            module.training = False
        with torch.no_grad(), torch.autocast(traits.device(model).type, enabled=False):
            yield
    finally:
        cuda.enable_cudnn_sdp(uses_cudnn)
        for module in training:
            module.training = True


@contextmanager
def replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    usual = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, usual)


def packed_logits(
    model: Any, tokens: Ints, positions: Ints, wanted: Ints, attend: Attend
) -> Tensor:
    """The logits at the `wanted` rows of one flat pass, in which `attend` says who sees whom.

    It plugs into transformers' `AttentionInterface`, so the rest of the model runs as published.
    """
    config, device = model.get_decoder().config, traits.device(model)
    places = torch.as_tensor(wanted, device=device)
    layers = iter(range(config.num_hidden_layers))
    with ExitStack() as stack:
        stack.callback(_serving.reset, _serving.set((attend, layers)))
        stack.enter_context(evaluating(model))
        stack.enter_context(replaced(config, "_attn_implementation", _NAME))
        stack.enter_context(head_only_at(model, places))
        if (mlp := traits.last_mlp(model)) is not None:
            stack.enter_context(_only_at(mlp, places, len(tokens)))
        logits: Tensor = model(
            input_ids=torch.as_tensor(tokens, device=device)[None],
            position_ids=torch.as_tensor(positions, device=device)[None],
            use_cache=False,
            return_dict=True,
        ).logits
    if next(layers, None) is not None:
        raise Unpackable("not every layer is plain attention")
    return logits[0]


@contextmanager
def head_only_at(model: Any, places: Tensor) -> Iterator[None]:
    """Give the output head only these of the flattened positions. What follows it still runs."""
    with model.get_output_embeddings().register_forward_pre_hook(
        lambda _, x: x[0].flatten(0, 1)[places.to(x[0].device)][None]
    ):
        yield


@contextmanager
def _only_at(module: torch.nn.Module, places: Tensor, length: int) -> Iterator[None]:
    """Run a module at some positions only. Its output is zero at the others."""

    def spread(_: object, inputs: object, output: Tensor) -> Tensor:
        zeros = output.new_zeros(1, length, output.shape[-1])
        return zeros.index_copy_(1, places.to(output.device), output)

    with (
        module.register_forward_pre_hook(lambda _, x: x[0][:, places.to(x[0].device)]),
        module.register_forward_hook(spread),
    ):
        yield


def log_probabilities(logits: Tensor, targets: ArrayLike) -> Floats:
    """Of one target for each row of logits, which are overwritten to spare a copy of their size."""
    index = torch.as_tensor(np.asarray(targets), device=logits.device).expand(logits.shape[:-1])
    logits = logits.float()
    chosen = logits.sub_(logits.amax(-1, keepdim=True)).gather(-1, index[..., None])[..., 0]
    return (chosen - logits.exp_().sum(-1).log()).cpu().numpy()


def _attend(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    # transformers builds no mask for a registered function, so any mask is the model's own.
    if attention_mask is not None or any(options.get(name) is not None for name in _CHANGES_SCORES):
        raise Unpackable("it biases or caps its attention scores")
    attend, layers = _serving.get()
    if (layer := next(layers, None)) is None:
        raise Unpackable("its layers attend more than once")
    scale = query.shape[-1] ** -0.5 if scaling is None else scaling
    output = attend(layer, query[0], key[0], value[0], scale, sliding_window)
    return output.transpose(0, 1).contiguous()[None], None


AttentionInterface.register(_NAME, _attend)
