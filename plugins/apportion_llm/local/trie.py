"""Which tokens of a batch must be computed, and where the keys and values of the rest are kept."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from apportion import Ints

type Tokens = tuple[int, ...]
type Answers = tuple[Tokens, ...]
"""What is scored after one prompt: an answer, and any that it is weighed against."""

_ROOT = -1
_GROWTH = 1024


class Pair(tuple[int, ...]):
    """The tokens of two texts, for a model that is told which text each belongs to."""

    types: Tokens


class Wave(NamedTuple):
    """Some prompts, and a row for each of their new nodes. Parents come before children."""

    members: list[int]
    """The prompts' positions in the batch."""
    paths: list[Ints]
    """For each member and answer, the slot of every token."""
    tokens: Ints
    depths: Ints
    slots: Ints
    owners: Ints
    """The index in `paths` of the sequence that brought the node."""
    targets: Ints
    """The answer token that the node predicts, or -1."""


class Trie:
    """A prefix tree in a bounded number of slots. It outlives a batch, and drops the least used."""

    def __init__(self, slots: int, wave_size: int) -> None:
        self._wave_size = wave_size
        self.capacity = slots
        self.depths = np.zeros(slots, int)
        self._pinned: Tokens = ()
        self.clear()

    def clear(self) -> None:
        self._children: dict[tuple[int, int], int] = {}
        self._uses = np.zeros(self.capacity, int)

    def pin(self, prompt: Tokens) -> None:
        """Never drop this prompt's nodes. What earlier inputs used most now counts for little."""
        if prompt != self._pinned:
            self._pinned, self._uses = prompt, np.minimum(self._uses, 1)

    def _reserve(self, longest: int) -> None:
        """Make room for the pinned prompt, a sequence of this length and a wave."""
        if (more := len(self._pinned) + longest + self._wave_size - self.capacity) > 0:
            # Growing copies every key, and a prompt grows with each token that is written.
            more += min(self._wave_size, _GROWTH)
            self.capacity += more
            self.depths, self._uses = np.pad(self.depths, (0, more)), np.pad(self._uses, (0, more))

    def known(self, prompt: Tokens) -> list[int]:
        """The slots of the longest known prefix.

        A prompt's last token predicts the answer. Outputs are not kept, so it is never shared.
        """
        slots, node = [], _ROOT
        for token in prompt[:-1]:
            if (parent := (node, token)) not in self._children:
                break
            slots.append(node := self._children[parent])
        return slots

    def waves(self, prompts: Sequence[Tokens], answers: Sequence[Answers]) -> Iterator[Wave]:
        """Each prompt has its own answers. A wave must be computed before the next is asked for."""
        sizes = [len(p) - 1 + sum(map(len, own)) for p, own in zip(prompts, answers, strict=True)]
        longest = max(sizes)
        # In sorted order, a prompt shares most with the one before it.
        waiting = sorted(range(len(prompts)), key=prompts.__getitem__, reverse=True)
        while waiting:
            self._reserve(longest)
            members: list[int] = []
            paths: list[Ints] = []
            free, columns, size = None, [], 0
            while waiting and size < self._wave_size:
                prompt = prompts[waiting[-1]]
                shared = self.known(prompt)
                new = sizes[waiting[-1]] - len(shared)
                free = self._free_slots(new + self._wave_size, shared) if free is None else free
                if new > len(free):
                    break
                members.append(waiting.pop())
                known, stem = len(shared), self._insert(prompt, shared, free)
                for answer in answers[members[-1]]:
                    path = np.array(stem + [free.pop() for _ in answer])
                    self.depths[path] = depths = np.arange(len(path))
                    tokens = (prompt + answer[:-1])[known:]
                    targets = (-1,) * (len(tokens) - len(answer)) + answer
                    owners = np.full(len(tokens), len(paths))
                    columns.append(
                        np.stack([tokens, depths[known:], path[known:], owners, targets])
                    )
                    paths.append(path)
                    known = len(stem)
                size += new
            yield Wave(members, paths, *np.concatenate(columns, axis=1))

    def _insert(self, prompt: Tokens, shared: list[int], free: list[int]) -> list[int]:
        """The slots of all but the last token."""
        tokens = prompt[len(shared) : -1]
        left = len(free) - len(tokens)
        new = free[left:][::-1]
        del free[left:]
        parents = [shared[-1] if shared else _ROOT, *new]
        self._children.update(zip(zip(parents, tokens, strict=False), new, strict=True))
        slots = shared + new
        self._uses[slots] += 1
        return slots

    def _free_slots(self, count: int, needed: list[int]) -> list[int]:
        """From this many to twice that. The lowest is last, so that spare memory is not touched."""
        if (excess := len(self._children) + count - self.capacity) > 0:
            # Parents have at least the uses of their children, so no node outlasts its parent.
            spare = np.setdiff1d(np.flatnonzero(self._uses), needed + self.known(self._pinned))
            dropped = spare[np.lexsort((-self.depths[spare], self._uses[spare]))[:excess]]
            self._uses[dropped] = 0
            is_used = self._uses.tolist()
            self._children = {key: slot for key, slot in self._children.items() if is_used[slot]}
        free: list[int] = np.flatnonzero(self._uses == 0)[: 2 * count][::-1].tolist()
        return free
