"""Keeps what a chat model's encoder made of each image or sound, so that it runs once for each."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor


class Encodings:
    """Where an encoder takes a stack of images or tiles, each is kept apart. Else, the stack."""

    def __init__(self, encoder: torch.nn.Module, most_bytes: int) -> None:
        self._encoder, self._most_bytes = encoder, most_bytes
        self._kept: OrderedDict[bytes, tuple[Any, int]] = OrderedDict()
        self._keeps_rows_apart: bool | None = None
        """Whether outputs have a row for each row of inputs. Only a stack of several can show."""

    @contextmanager
    def in_use(self) -> Iterator[None]:
        own, forward = vars(self._encoder), self._encoder.forward
        earlier = {"forward": forward} if "forward" in own else {}
        own["forward"] = lambda *args, **named: self._encoded(forward, (args, named))
        try:
            yield
        finally:
            del own["forward"]
            own |= earlier

    def _encoded(self, forward: Callable[..., Any], call: Any) -> Any:
        def run(call: Any) -> Any:
            return forward(*call[0], **call[1])

        tensors = list(_tensors(call))
        count = len(tensors[0]) if tensors and tensors[0].ndim == 4 else 0
        if count > 1 and self._keeps_rows_apart is None and _has_rows(call, count):
            output = run(call)
            self._keeps_rows_apart = _has_rows(output, count)
            for row in range(count if self._keeps_rows_apart else 0):
                self._keep(_key(_rows(call, [row])), _rows(output, [row]))
            if not self._keeps_rows_apart:
                self._keep(_key(call), _joined([output]))
            return output
        if not (count > 1 and self._keeps_rows_apart and _has_rows(call, count)):
            found = self._find(key := _key(call))
            return _joined([self._keep(key, run(call)) if found is None else found])
        keys = [_key(_rows(call, [row])) for row in range(count)]
        outputs = list(map(self._find, keys))
        if missing := [row for row, output in enumerate(outputs) if output is None]:
            fresh = run(_rows(call, missing))
            for at, row in enumerate(missing):
                outputs[row] = self._keep(keys[row], _rows(fresh, [at]))
        return _joined(outputs)

    def _find(self, key: bytes) -> Any:
        if key not in self._kept:
            return None
        self._kept.move_to_end(key)
        return self._kept[key][0]

    def _keep(self, key: bytes, output: Any) -> Any:
        self._kept[key] = output, sum(tensor.nbytes for tensor in _tensors(output))
        while sum(size for _, size in self._kept.values()) > self._most_bytes:
            self._kept.popitem(last=False)
        return output


def _mapped(function: Callable[..., Any], *trees: Any) -> Any:
    """Applies a function to the tensors at each place in nested tuples, lists and mappings."""
    first = trees[0]
    if isinstance(first, Tensor):
        return function(*trees)
    if isinstance(first, Mapping):
        return type(first)(**{key: _mapped(function, *(t[key] for t in trees)) for key in first})
    if type(first) in (list, tuple):
        return type(first)(_mapped(function, *items) for items in zip(*trees, strict=True))
    return first


def _tensors(tree: Any) -> list[Tensor]:
    found: list[Tensor] = []

    def listed(tensor: Tensor) -> Tensor:
        found.append(tensor)
        return tensor

    _mapped(listed, tree)
    return found


def _has_rows(tree: Any, count: int) -> bool:
    return all(tensor.shape[:1] == (count,) for tensor in _tensors(tree))


def _rows(tree: Any, rows: list[int]) -> Any:
    return _mapped(lambda tensor: tensor[rows], tree)


def _joined(trees: Sequence[Any]) -> Any:
    """Always a copy, since models write to their encoders' outputs."""
    return _mapped(lambda *each: torch.cat(each) if each[1:] else each[0].clone(), *trees)


def _key(call: Any) -> bytes:
    def described(tensor: Tensor) -> object:
        data = tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy()
        return tensor.shape, tensor.dtype, hashlib.sha256(data.data).digest()

    return hashlib.sha256(repr(_mapped(described, call)).encode()).digest()
