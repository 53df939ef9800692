"""A prediction's features as players."""

from collections.abc import Hashable, Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from attrs import field, frozen

from apportion import ConfigError, Ints, Partition

from .containers import stack
from .mixtures import Stack

Groups = Mapping[Any, Any] | Iterable[Iterable[Any]]


@frozen(eq=False)
class FeaturePartition(Partition):
    stack: Stack = field(kw_only=True)
    owners: Ints = field(kw_only=True)
    """Each column's player."""


@frozen
class Features:
    """The columns of {rows, background}; an absent column takes the background's values."""

    groups: Any = None
    """Columns that join and leave together. Any other column is a player of its own."""
    names: tuple[str, ...] | None = None
    """Labels for the columns."""

    def partition(self, source: Any, backend: Any) -> FeaturePartition:
        if not isinstance(source, Mapping) or set(source) != {"rows", "background"}:
            raise ConfigError("The input for features is a mapping with `rows` and `background`.")
        stacked = stack(source["rows"], source["background"])
        width = stacked.data.shape[1]
        names = list(self.names or stacked.names or (f"x{place}" for place in range(width)))
        if len(names) != width:
            raise ConfigError(f"There are {len(names)} feature names for {width} columns.")
        if stacked.names and names != stacked.names and set(names) == set(stacked.names):
            raise ConfigError(
                "The feature names are the table's own columns in another order, so they would "
                "label the wrong columns. Leave them out, or reorder the table."
            )
        players, owners = _players(names, self.groups)
        return FeaturePartition(players, stack=stacked, owners=owners)


def _players(names: list[Hashable], groups: Groups | None) -> tuple[list[Hashable], Ints]:
    players: list[Hashable] = []
    owners = np.full(len(names), -1)
    if groups is not None and not _is_several(groups):
        raise ConfigError("groups must map each group's name to its columns.")
    named = groups.items() if isinstance(groups, Mapping) else [(None, g) for g in groups or ()]
    for label, members in named:
        columns = [_place(m, names) for m in (members if _is_several(members) else [members])]
        label = "+".join(str(names[place]) for place in columns) if label is None else label
        if not columns:
            raise ConfigError(f"The group {label!r} has no columns.")
        for place in columns:
            if owners[place] >= 0:
                raise ConfigError(
                    f"The column {names[place]!r} is in both {players[owners[place]]!r} and "
                    f"{label!r}. Groups must not overlap."
                )
        owners[columns] = len(players)
        players.append(label)
    alone = np.flatnonzero(owners < 0)
    owners[alone] = len(players) + np.arange(len(alone))
    return players + [names[place] for place in alone], owners


def _is_several(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _place(column: Any, names: list[Hashable]) -> int:
    if names.count(column) == 1:
        return names.index(column)
    if isinstance(column, Integral) and 0 <= int(column) < len(names):
        return int(column)
    raise ConfigError(f"A group names {column!r}, which is not exactly one of {names[:30]}.")
