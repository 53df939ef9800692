"""The arithmetic of attention, by the fastest kernel that each device has."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.backends.cuda import SDPAParams, can_use_flash_attention
from torch.nn.attention.bias import causal_lower_right
from torch.nn.attention.varlen import varlen_attn
from torch.nn.functional import scaled_dot_product_attention

from .products import is_plain, prefers_onednn, product

# Queries at a time. A block computes all of its last square of scores, and needs half of it.
_BLOCK = 96
# With fewer queries or keys, as while an answer is written, compiling products would not pay.
_FEWEST_QUERIES, _FEWEST_KEYS = 12, 192


def has_flash(query: Tensor, value: Tensor) -> bool:
    """Whether FlashAttention takes these. It needs a recent GPU and half precision."""
    if not query.is_cuda or query.shape[-1] % 8:
        return False
    query, value = query[None, :1], value[None, :1]
    return can_use_flash_attention(SDPAParams(query, query, value, None, 0.0, False, False))


class Sequences:
    """Causal attention within sequences that lie end to end, for the last tokens of each."""

    def __init__(self, counts: Sequence[int], lengths: Sequence[int], device: torch.device) -> None:
        """Each sequence's number of queries, and of keys."""
        self._counts, self._lengths = list(counts), list(lengths)
        starts = [list(accumulate(sizes, initial=0)) for sizes in (counts, lengths)]
        self._starts = torch.tensor(starts, dtype=torch.int32, device=device).unbind()

    def attend(
        self, query: Tensor, keys: Tensor, values: Tensor, scale: float, window: int | None
    ) -> Tensor:
        if has_flash(query, values):
            output = varlen_attn(
                query.transpose(0, 1),
                keys.transpose(0, 1),
                values.transpose(0, 1),
                self._starts[0],
                self._starts[1],
                max(self._counts),
                max(self._lengths),
                scale=scale,
                window_size=(window - 1 if window else -1, 0),
                enable_gqa=True,
            )
            assert isinstance(output, Tensor)
            return output.transpose(0, 1)
        sizes = self._counts, self._lengths, self._lengths
        parts = (
            torch.split(x, own, 1) for x, own in zip((query, keys, values), sizes, strict=True)
        )
        outputs = [causal_attention(q, k, v, scale, window) for q, k, v in zip(*parts, strict=True)]
        return torch.cat(outputs, 1) if outputs[1:] else outputs[0]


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
    is_large = count >= _FEWEST_QUERIES and length >= _FEWEST_KEYS
    if not window and is_large and is_plain(query) and prefers_onednn():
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
            scores = product(query[head, :, rows].contiguous(), own_keys[:end])
            scores[..., -size:].add_(future[:size, :size])
            torch.softmax(scores, -1, out=scores)
            output[head, :, rows] = product(scores, own_values[:end].T)
    return output.flatten(0, 1)


def _blocks(count: int, length: int, size: int) -> Iterator[tuple[slice, int]]:
    """Stretches of the last `count` of `length` tokens, each with how many tokens it ends after."""
    for start in range(0, count, size):
        stop = min(count, start + size)
        yield slice(start, stop), length - count + stop
