"""Groups of players that may be nested: reading them, and walking them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from attrs import frozen

from ..contracts import Masks
from ..errors import ConfigError, suggest
from ..labels import Union, label_text


def read_unions(
    given: Any, players: Sequence[Hashable], *, by_label: bool = True
) -> tuple[Union, ...]:
    """From `{name: members}`, where members are players or further mappings of that form.

    A player is its label, or else its position. Each union comes before those inside it.
    """
    if isinstance(given, tuple | list) and all(isinstance(each, Union) for each in given):
        return tuple(given)
    if not isinstance(given, Mapping):
        raise ConfigError('Unions are a mapping such as {"name": [members]}.')
    labels: dict[Hashable, list[int]] = {}
    for position, player in enumerate(players if by_label else ()):
        labels.setdefault(player, []).append(position)
    unions: list[Union] = []
    owners: dict[int, str] = {}

    def position_of(member: Any, union: str) -> int:
        found = labels.get(member, []) if isinstance(member, Hashable) else []
        if not found and isinstance(member, Integral) and 0 <= int(member) < len(players):
            found = [int(member)]
        if len(found) > 1:
            raise ConfigError(f"Several players are {member!r}: give {union!r} their positions.")
        if not found:
            hint = suggest(str(member), map(label_text, players))[:300]
            raise ConfigError(f"The union {union!r} has {member!r}, which is no player. {hint}")
        if (position := found[0]) in owners:
            raise ConfigError(
                f"The player {players[position]!r} is in {owners[position]!r} and again in "
                f"{union!r}. Unions may be nested, but may not overlap."
            )
        owners[position] = union
        return position

    def add(name: str, inside: Any, parent: int | None) -> tuple[int, ...]:
        at, members = len(unions), list[int]()
        unions.append(Union(name, (), parent))
        is_several = isinstance(inside, Iterable) and not isinstance(inside, str | Mapping)
        for member in inside if is_several else [inside]:
            if isinstance(member, Mapping):
                members += (each for key in member for each in add(str(key), member[key], at))
            else:
                members.append(position_of(member, name))
        if not members:
            raise ConfigError(f"The union {name!r} has no members.")
        unions[at] = Union(name, tuple(sorted(members)), parent)
        return unions[at].members

    for name, inside in given.items():
        add(str(name), inside, None)
    uses = Counter(union.name for union in unions)
    for at, (name, _, parent) in enumerate(unions):
        if uses[name] > 1 and parent is not None:
            unions[at] = unions[at]._replace(name=f"{unions[parent].name} / {name}")
    return tuple(unions)


@frozen(eq=False)
class Hierarchy:
    """Unions as a tree. Its nodes are numbered: the n players, then the unions, then the root."""

    n: int
    members: list[tuple[int, ...]]
    children: dict[int, list[int]]
    """For the root and then each union, parents first."""

    @classmethod
    def of(cls, unions: Sequence[Union], n: int) -> Self:
        root = n + len(unions)
        parents = [root] * n + [root if each.parent is None else n + each.parent for each in unions]
        for node, union in enumerate(unions, n):
            for player in union.members:
                parents[player] = node
        children: dict[int, list[int]] = {node: [] for node in (root, *range(n, root))}
        for node, parent in enumerate(parents):
            children[parent].append(node)
        members = [*((player,) for player in range(n)), *(each.members for each in unions)]
        return cls(n, members, children)

    @property
    def root(self) -> int:
        return len(self.members)

    def masks(self, nodes: Sequence[int]) -> Masks:
        """A row for each node, with its players present."""
        masks = np.zeros((len(nodes), self.n), bool)
        for mask, node in zip(masks, nodes, strict=True):
            mask[list(self.members[node])] = True
        return masks
