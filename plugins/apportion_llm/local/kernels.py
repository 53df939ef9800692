"""Faster ways to do a pass's arithmetic: matrix products and causal attention."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import linear, scaled_dot_product_attention
from torch.overrides import TorchFunctionMode

# Queries at a time. A block computes all of its last square of scores, and needs half of it.
_BLOCK = 96
# With fewer queries, as while an answer is written, compiling products for them would not pay.
_FEWEST_QUERIES = 12
# oneDNN and torch each keep compiled code for the last 1,024 shapes, which comes to 600 MB.
_KEPT_SHAPES = dict.fromkeys(["ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"], "192")


def fast_products(device: torch.device, rough: bool = False) -> AbstractContextManager[Any]:
    """Route this thread's float32 linear layers to oneDNN. No module is changed.

    torch's own choice, MKL, is half as fast on AMD processors. With `rough`, products are
    rounded to bfloat16 where the processor doubles their speed.
    """
    if device.type != "cpu" or not _has_onednn():
        return nullcontext()
    rounds = rough and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return _Products(_rough_product if rounds else _product)


class _Products(TorchFunctionMode):
    def __init__(self, product: Callable[[Tensor, Tensor, Tensor | None], Tensor]) -> None:
        self._product = product

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if func in (linear, torch.addmm) and not kwargs and all(map(_is_plain, args)):
            if func is linear:
                return self._product(args[0], args[1], args[2] if len(args) > 2 else None)
            # GPT-2's layers keep their weights transposed.
            bias, inputs, weight = args
            if bias.shape == weight.shape[1:]:
                return self._product(inputs, weight.T, bias)
        return func(*args, **kwargs or {})


def _is_plain(tensor: Tensor | None) -> bool:
    """Quantised and sharded weights are subclasses, with products of their own."""
    return tensor is None or (
        type(tensor) in (Tensor, torch.nn.Parameter)
        and tensor.dtype == torch.float32
        and tensor.is_cpu
        and tensor.layout == torch.strided
        and tensor.numel() > 0
    )


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    output: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return output


def _rough_product(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    output = linear(inputs.bfloat16(), weight.bfloat16()).float()
    return output if bias is None else output.add_(bias)


@cache
def _has_onednn() -> bool:
    """The operator is private, so it is tried before it is trusted. MKL means an x86 build."""
    backends: Any = torch.backends
    if not (backends.mkl.is_available() and backends.mkldnn.is_available()):
        return False
    for name, count in _KEPT_SHAPES.items():
        os.environ.setdefault(name, count)
    square = torch.arange(64, dtype=torch.float32, device="cpu").view(8, 8)
    try:
        found = [_product(square, weight, square[0]) for weight in (square, square.T)]
    except AttributeError, RuntimeError:
        return False
    return all(
        map(
            torch.equal,
            found,
            (linear(square, w, square[0]) for w in (square, square.T)),
            strict=False,
        )
    )


def masked_attention(
    query: Tensor, keys: Tensor, values: Tensor, mask: Any, scale: float
) -> Tensor:
    """All shapes are (heads, tokens, width). Several query heads may share a key head."""
    groups = len(query) // len(keys)
    # Each key head is a batch of its own: with a mask, CUDA has no fast grouped kernel.
    return scaled_dot_product_attention(
        torch.unflatten(query, 0, (-1, groups)),
        keys[:, None].expand(-1, groups, -1, -1),
        values[:, None].expand(-1, groups, -1, -1),
        attn_mask=mask,
        scale=scale,
    ).flatten(0, 1)


def causal_attention(
    query: Tensor, keys: Tensor, values: Tensor, scale: float, window: int | None
) -> Tensor:
    """The queries are those of the last tokens of one sequence."""
    count, length = query.shape[1], keys.shape[1]
    window = window if window and window < length else None
    if query.is_cuda and not window:
        return masked_attention(query, keys, values, causal_lower_right(count, length), scale)
    if not window and count >= _FEWEST_QUERIES and _is_plain(query) and _has_onednn():
        return _attention_by_products(query * scale, keys, values)
    blocks = []
    for rows, end in _blocks(count, length, _BLOCK if query.is_cpu else 1024):
        first = end - (rows.stop - rows.start)
        start = max(0, first - window + 1) if window else 0
        visible = query.new_ones(end - first, end - start, dtype=torch.bool).tril_(first - start)
        mask = visible.triu_(first - start - window + 1) if window else visible
        seen = slice(start, end)
        blocks.append(masked_attention(query[:, rows], keys[:, seen], values[:, seen], mask, scale))
    return torch.cat(blocks, dim=1)


def _attention_by_products(query: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """torch's fused kernel multiplies with MKL, so on a long prompt this is the faster."""
    query = torch.unflatten(query, 0, (len(keys), -1))
    output = query.new_empty(*query.shape[:-1], values.shape[-1])
    future = query.new_full((_BLOCK, _BLOCK), -torch.inf).triu_(1)
    for head, (own_keys, own_values) in enumerate(zip(keys, values, strict=True)):
        for rows, end in _blocks(query.shape[2], keys.shape[1], _BLOCK):
            size = rows.stop - rows.start
            scores = _product(query[head, :, rows].contiguous(), own_keys[:end])
            scores[..., -size:].add_(future[:size, :size])
            torch.softmax(scores, -1, out=scores)
            output[head, :, rows] = _product(scores, own_values[:end].T)
    return output.flatten(0, 1)


def _blocks(count: int, length: int, size: int) -> Iterator[tuple[slice, int]]:
    """Stretches of the last `count` of `length` tokens, each with how many tokens it ends after."""
    for start in range(0, count, size):
        stop = min(count, start + size)
        yield slice(start, stop), length - count + stop
