"""Digests that name replies. They are part of the store's format."""

import hashlib
import json
from collections.abc import Hashable, Sequence
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
from attrs import define, field

from ..contracts import Masks, Partition

KEY_BYTES = 16


class Draw(IntEnum):
    """Which of several replies to one input."""

    FIRST = 0
    REPEAT = 1
    ANSWER = 2
    DRAFT = 3


@define(slots=False)
class ReplyKeys:
    """A reply's key is a digest of the fingerprint and the rendered input."""

    fingerprint: object
    partition: Partition
    by_mask: bool
    """A coalition and the players' names are all there is to an input."""
    _input_digests: dict[bytes, bytes] = field(factory=dict, init=False)
    """By packed mask, since a picture or a long context is slow to render and digest again."""

    def of(self, masks: Masks, draw: Draw = Draw.FIRST, inputs: Any = None) -> list[bytes]:
        """`inputs` are the masks rendered, if they are at hand."""
        names = [row.tobytes() for row in np.packbits(masks, axis=1)]
        if self.by_mask:
            return self.of_digests(names, draw)
        known = self._input_digests
        if new := [row for row, name in enumerate(names) if name not in known]:
            rendered = (
                self.partition.inputs(masks[new])
                if inputs is None
                else [inputs[row] for row in new]
            )
            known.update(zip((names[row] for row in new), map(digest, rendered), strict=True))
        return self.of_digests([known[name] for name in names], draw)

    def of_digests(self, digests: Sequence[bytes], draw: Draw) -> list[bytes]:
        """From what stands for each input: its `digest`, or its packed mask."""
        prefix = self._prefix_for(draw)
        return [extend(prefix, each) for each in digests]

    def _prefix_for(self, draw: Draw) -> bytes:
        # A draft depends on the whole input, and not only on what is left of it.
        return self._prefix + draw.to_bytes(2) + (self.scope if draw == Draw.DRAFT else b"")

    @cached_property
    def scope(self) -> bytes:
        """Marks the replies that belong to this input, so that they can be deleted together."""
        return self.of(np.ones((1, len(self.partition.players)), bool))[0]

    @cached_property
    def _prefix(self) -> bytes:
        names = [repr(player) for player in self.partition.players] if self.by_mask else None
        return digest(self.fingerprint, names)


def set_up_scope(players: Sequence[Hashable]) -> bytes:
    """The scope of set-up replies, such as the model's own answer, which precede a fingerprint."""
    return digest([repr(player) for player in players])


def digest(*values: Any) -> bytes:
    """The same for equal values in any process."""
    try:
        text = json.dumps(values, default=_encodable)
    except TypeError:  # a mapping whose keys JSON lacks
        text = _encodable(values)
    return extend(b"", text.encode())


def extend(prefix: bytes, data: bytes) -> bytes:
    return hashlib.blake2b(prefix + data, digest_size=KEY_BYTES).digest()


def _encodable(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return {"set": sorted(digest(member).hex() for member in value)}
    import joblib

    return joblib.hash(value, hash_name="sha1")
