"""Faster matrix products on an x86 processor."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear
from torch.overrides import TorchFunctionMode

# oneDNN and torch each keep compiled code for the last 1,024 shapes, which comes to 600 MB.
_KEPT_SHAPES = dict.fromkeys(["ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"], "192")


def fast_products(device: torch.device, rough: bool = False) -> AbstractContextManager[Any]:
    """Route this thread's float32 linear layers to oneDNN. No module is changed.

    With `rough`, products are rounded to bfloat16 where the processor doubles their speed.
    """
    if device.type != "cpu" or not prefers_onednn():
        return nullcontext()
    rounds = rough and torch.cpu.get_capabilities().get("avx512_bf16")
    return _Products(_rough_product if rounds else product)


class _Products(TorchFunctionMode):
    def __init__(self, product: Callable[[Tensor, Tensor, Tensor | None], Tensor]) -> None:
        self._product = product

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if func in (linear, torch.addmm) and not kwargs and all(map(is_plain, args)):
            if func is linear:
                return self._product(args[0], args[1], args[2] if len(args) > 2 else None)
            # GPT-2's layers keep their weights transposed.
            bias, inputs, weight = args
            if bias.shape == weight.shape[1:]:
                return self._product(inputs, weight.T, bias)
        return func(*args, **kwargs or {})


def is_plain(tensor: Tensor | None) -> bool:
    """Quantised and sharded weights are subclasses, with products of their own."""
    return tensor is None or (
        type(tensor) in (Tensor, torch.nn.Parameter)
        and tensor.dtype == torch.float32
        and tensor.is_cpu
        and tensor.layout == torch.strided
        and tensor.numel() > 0
    )


def product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    output: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return output


def _rough_product(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    output = linear(inputs.bfloat16(), weight.bfloat16()).float()
    return output if bias is None else output.add_(bias)


@cache
def prefers_onednn() -> bool:
    """torch's own choice, MKL, is half as fast on AMD's processors with AVX-512.

    Without AVX-512 it is the faster.
    """
    return bool(torch.cpu.get_capabilities().get("avx512_f")) and has_onednn()


def has_onednn() -> bool:
    """The operator is private, so it is tried before it is trusted. MKL means an x86 build."""
    backends: Any = torch.backends
    if not (backends.mkl.is_available() and backends.mkldnn.is_available()):
        return False
    for name, count in _KEPT_SHAPES.items():
        os.environ.setdefault(name, count)
    square = torch.arange(64, dtype=torch.float32, device="cpu").view(8, 8)
    try:
        found = [product(square, weight, square[0]) for weight in (square, square.T)]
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
