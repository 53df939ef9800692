"""From what a user wrote to a component. One registry serves every kind."""

from collections.abc import Mapping
from typing import Any

from ..errors import HIDDEN, ConfigError, suggest
from ..hookspecs import KINDS
from .discovery import Offer, catalogue, is_reference, load

DEFAULT = "auto"
_registered: dict[tuple[str, str], Offer] = {}


def known_kind(kind: str) -> str:
    if kind not in KINDS:
        raise ConfigError(f"Unknown kind of component {kind!r}. {suggest(kind, KINDS)}")
    return kind


def register(kind: str, name: str, component: object) -> None:
    """Name a component for this process, as in a notebook. Doing so again replaces it."""
    known_kind(kind)
    if not isinstance(name, str):
        raise ConfigError("register takes a kind, then a name, then the component.")
    _registered[kind, name] = Offer(kind, name, component, "registered")


def offers(kind: str | None = None) -> list[Offer]:
    everything = [*catalogue().offers, *_registered.values()]
    return [offer for offer in everything if kind in (None, offer.kind)]


def select(kind: str, spec: object) -> tuple[Any, Offer]:
    """The configured component, and where it came from."""
    options = dict(spec) if isinstance(spec, Mapping) else {"kind": spec}
    offer = find(kind, options.pop("kind", DEFAULT))
    target = load(offer)
    # A manifest hides a fingerprint, and what stands for it there must not become one.
    if options.get("fingerprint") == HIDDEN:
        del options["fingerprint"]
    # A name such as `auto` may stand for another component, which depends on the options.
    if hasattr(target, "delegate"):
        chosen = (target() if isinstance(target, type) else target).delegate(options)
        return select(kind, {**options, "kind": chosen} if isinstance(chosen, str) else chosen)
    if options or isinstance(target, type):
        from .options import configure  # which `--help` does not need

        target = configure(target, options, f"{kind} {offer.name}")
    return target, offer


def find(kind: str, name: object) -> Offer:
    if not isinstance(name, str):
        return Offer(kind, reference(name), name, "")
    available, wanted = offers(kind), _canonical(name)
    matches = [
        offer
        for offer in available
        if wanted in (_canonical(offer.name), _canonical(f"{offer.distribution}:{offer.name}"))
    ]
    if len(matches) > 1:
        choices = " or ".join(f"{offer.distribution}:{offer.name}" for offer in matches)
        raise ConfigError(f"Several plugins offer the {kind} {name!r}. Choose {choices}.")
    if matches:
        return matches[0]
    if is_reference(name):
        return Offer(kind, name, name, "")
    hint = suggest(name, {offer.name for offer in available})
    advice = "Plugins add more once they are installed: `apportion plugins` lists them."
    if "." in name:
        advice = "Name your own as module:attribute, without .py."
    raise ConfigError(
        "\n".join([f"Unknown {kind} {name[:100]!r}. {hint} {advice}", *catalogue().faults])
    )


def reference(component: object) -> str:
    """`module:attribute` for a function or class, or for the class of any other object."""
    named: Any = component if hasattr(component, "__qualname__") else type(component)
    return f"{getattr(named, '__module__', None)}:{named.__qualname__}"


def _canonical(name: str) -> str:
    return name.strip().lower().replace("-", "_")
