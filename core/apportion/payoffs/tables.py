"""A backend whose replies are all known already."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from attrs import field, frozen
from numpy.typing import NDArray

from ..contracts import Evaluator, Masks, Task
from ..errors import ConfigError
from ..game.ledger import Ledger, first_occurrences, pack
from .replies import name_coalition


@frozen(eq=False)
class KnownReplies:
    """Looks coalitions up, and can call nothing."""

    masks: Masks = field(repr=False)
    replies: NDArray[Any] = field(repr=False)
    """For each mask, a number, a vector or text."""
    declared: Mapping[str, Any] = field(factory=dict, repr=False)
    """Fields of the `Evaluator`."""

    def prepare(self, task: Task) -> Evaluator:
        players, keys = task.partition.players, pack(self.masks)
        firsts = first_occurrences(self.masks)
        index = Ledger(self.masks.shape[1])
        index.add(keys[firsts], np.zeros((len(firsts), 1)))

        def look_up(masks: Masks) -> NDArray[Any]:
            if (absent := (rows := index.find(pack(masks))) < 0).any():
                name = name_coalition(players, masks[absent.argmax()])
                raise ConfigError(f"No payoff is known for {name}.")
            return self.replies[firsts[rows]]

        if (differs := (look_up(self.masks) != self.replies).reshape(len(keys), -1).any(1)).any():
            name = name_coalition(players, self.masks[differs.argmax()])
            raise ConfigError(f"There are two payoffs for {name}.")
        return Evaluator(look_up, batch_size=2**20, parallel=False, is_lookup=True, **self.declared)
