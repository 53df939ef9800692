"""The target statistics (CTRs) that CatBoost keeps for categories and their combinations."""

from functools import cache
from typing import Any

import numpy as np
from attrs import field, frozen

from apportion import Ints

from .forest import places_in

_MULTIPLIER = 0x4906BA494954CB65
_NO_KEY = -1  # an empty bucket of CatBoost's hash table


@cache
def multipliers(count: int) -> Ints:
    """A key is the sum of its elements times these: CatBoost hashes by h = M (h + M element)."""
    powers = [pow(_MULTIPLIER, count + 1 - place, 2**64) for place in range(count)]
    return np.array(powers, np.uint64).view(np.int64)


@frozen(eq=False)
class Statistic:
    elements: list[dict[str, Any]]
    """What is combined: categorical columns, and the outcomes of other splits."""
    keys: Ints
    """Of the combinations that training saw, in order."""
    values: Any
    unseen: np.float32
    _across: dict[np.float32, Ints] = field(factory=dict, init=False)

    def at(self, keys: Ints) -> Any:
        return np.append(self.values, self.unseen)[places_in(self.keys, keys)]

    def keys_across(self, border: np.float32) -> Ints:
        """Those that a split sends the other way than an unseen combination."""
        if border not in self._across:
            self._across[border] = self.keys[(self.values > border) != (self.unseen > border)]
        return self._across[border]


def statistics_of(saved: dict[str, Any]) -> list[Statistic]:
    tables = {name: _counts(table) for name, table in (saved.get("ctr_data") or {}).items()}
    return [
        _statistic(each, *tables[each["identifier"]])
        for each in saved["features_info"].get("ctrs", ())
    ]


def _counts(table: dict[str, Any]) -> tuple[Ints, Any, int]:
    cells, stride = table["hash_map"], table["hash_stride"]
    keys = np.array(list(map(int, cells[::stride])), np.uint64).view(np.int64)
    counts = np.array([cells[start::stride] for start in range(1, stride)], np.float32)
    order = keys.argsort()
    order = order[keys[order] != _NO_KEY]
    return keys[order], counts[:, order], table["counter_denominator"]


def _statistic(ctr: dict[str, Any], keys: Ints, counts: Any, rows: int) -> Statistic:
    """In float32, as in CatBoost, since borders lie within rounding of common values."""
    counts = np.pad(counts, ((0, 0), (0, 1)))  # the last is for an unseen combination
    target = ctr["target_border_idx"]
    match ctr["ctr_type"]:
        case "Borders":
            good, total = counts[target + 1 :].sum(0), counts.sum(0)
        case "Buckets":
            good, total = counts[target], counts.sum(0)
        case "Counter" | "FeatureFreq":
            good, total = counts[0], np.float32(rows)
        case _:  # the mean of the targets
            good, total = counts
    mean = (good + ctr["prior_numerator"]) / (total + ctr["prior_denomerator"])
    values = (mean + ctr["shift"]) * ctr["scale"]
    return Statistic(ctr["elements"], keys, values[:-1], values[-1])
