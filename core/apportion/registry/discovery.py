"""Finds plugins through entry points, and keeps a broken one from harming the others."""

import importlib.metadata
import os
import pkgutil
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import redirect_stdout
from functools import cache
from typing import Any, NamedTuple

import pluggy

from .. import hookspecs
from ..errors import ApportionError, ConfigError


class Offer(NamedTuple):
    """A component under a name. A `"module:attribute"` target has not been imported."""

    kind: str
    name: str
    target: Any
    distribution: str
    version: str = ""


class Catalogue(NamedTuple):
    offers: list[Offer]
    faults: list[str]
    """A sentence for each broken plugin."""


@cache
def catalogue() -> Catalogue:
    found = Catalogue([], [])
    for entry in importlib.metadata.entry_points(group="apportion"):
        origin = _origin(entry.dist)
        try:
            # A plugin that prints must not spoil JSON on standard output.
            with redirect_stdout(sys.stderr):
                offers = [Offer(*offer, *origin) for offer in _components(entry.load())]
        except (Exception, SystemExit) as error:
            found.faults.append(
                f"The plugin {entry.value} of {origin[0]} is broken: "
                f"{type(error).__name__}: {error}"
            )
        else:
            found.offers.extend(offers)
    return found


def is_reference(name: str) -> bool:
    return bool(re.fullmatch(r"[\w.]+:[\w.]+", name)) and ".py:" not in name


def load(offer: Offer) -> Any:
    if not isinstance(offer.target, str):
        return offer.target
    # The command line, unlike `python`, does not look in the working folder by itself.
    if not offer.distribution and "" not in sys.path and os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        return pkgutil.resolve_name(offer.target)
    except ApportionError:
        raise
    except (Exception, SystemExit) as error:
        origin = f" of {offer.distribution}" if offer.distribution else ""
        raise ConfigError(
            f"Cannot load the {offer.kind} {offer.name!r}{origin}: {type(error).__name__}: {error}"
        ) from error


@cache
def _origin(distribution: importlib.metadata.Distribution | None) -> tuple[str, str]:
    return (distribution.name, distribution.version) if distribution else ("unknown", "")


def _components(plugin: object) -> Iterator[tuple[str, str, Any]]:
    manager = pluggy.PluginManager("apportion")
    manager.add_hookspecs(hookspecs)
    manager.register(plugin)
    manager.check_pending()
    if not manager.get_hookcallers(plugin):
        raise TypeError("it has no function marked with @apportion.hookimpl")
    for kind in hookspecs.KINDS:
        for components in getattr(manager.hook, f"apportion_{kind}s")():
            if not isinstance(components, Mapping) or not all(
                isinstance(name, str) for name in components
            ):
                raise TypeError(f"apportion_{kind}s must return a mapping of names to components")
            yield from ((kind, name, target) for name, target in components.items())
