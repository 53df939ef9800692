"""The components that a config names, checked together before any model loads."""

from collections.abc import Iterator, Mapping
from inspect import isroutine
from typing import Any, Self

from attrs import evolve, frozen

from ..config.settings import Config, ConfigLike, Settings
from ..contracts import Aggregator, is_semivalue
from ..errors import ConfigError
from ..payoffs.functions import FunctionBackend
from ..registry import adapters
from ..registry.adapters import adapt
from ..registry.discovery import load
from ..registry.lookup import find, offers
from ..registry.options import configure


@frozen
class Components:
    """They serve any number of inputs. A backend loads its model later, and once."""

    settings: Settings
    estimator: adapters.AdaptedEstimator
    aggregator: adapters.AdaptedAggregator
    scorer: adapters.AdaptedScorer | None
    partitioner: adapters.AdaptedPartitioner
    backend: adapters.AdaptedBackend

    @classmethod
    def of(cls, source: ConfigLike) -> Self:
        config = Config.load(source)
        settings = config.explanation
        components = cls(
            settings,
            adapt(adapters.AdaptedEstimator, settings.estimator),
            adapt(adapters.AdaptedAggregator, settings.aggregator),
            None if settings.scorer is None else adapt(adapters.AdaptedScorer, settings.scorer),
            adapt(adapters.AdaptedPartitioner, settings.partitioner),
            _backend(config.backend),
        )
        components._check()
        return components

    def __iter__(self) -> Iterator[adapters.Adapted]:
        chosen = self.estimator, self.aggregator, self.scorer, self.partitioner, self.backend
        return filter(None, chosen)

    @property
    def own_value(self) -> str | None:
        """The name of the value that the estimator gives, unless that is the aggregator's."""
        estimator = self.estimator
        name = estimator.computes or (estimator.size_probabilities and estimator.offer.name)
        return name if name and name != self.aggregator.offer.name else None

    @property
    def semivalue(self) -> Aggregator | None:
        """The weights of the value that is computed, or None for a value that has none."""
        weights: Aggregator = (self.estimator if self.own_value else self.aggregator).component
        return weights if is_semivalue(weights) else None

    def with_backend_options(self, **options: Any) -> Self:
        """For another answer. A backend keeps its model outside itself, so that copies share it."""
        return evolve(self, backend=_with_options(self.backend, options))

    def _check(self) -> None:
        name, budget = self.estimator.offer.name, self.settings.budget
        order, value = self.settings.order, self.aggregator.offer.name
        for each in (self.aggregator, self.estimator):
            if order > each.max_order:
                terms = "pairs (order 2)" if order == 2 else f"terms of order {order}"
                raise ConfigError(f"The {each.kind} {each.offer.name} does not compute {terms}.")
        serves = self.estimator.any_aggregator or self.estimator.computes == value
        if not (serves or is_semivalue(self.aggregator.component)):
            raise ConfigError(
                f"The estimator {name} cannot serve the aggregator {value}, which is no "
                "semivalue. Leave the estimator out for the default."
            )
        if self.estimator.computes and self.own_value in {o.name for o in offers("aggregator")}:
            raise ConfigError(f"The estimator {name} needs the aggregator {self.own_value}.")
        charging = [each for each in (self.backend, self.scorer) if each and each.most_tokens]
        if budget and budget.cost and not (charging and all(each.price for each in charging)):
            raise ConfigError("A budget in money needs the option `price` on each served model.")


def _backend(spec: object) -> adapters.AdaptedBackend:
    if isinstance(spec, Mapping) and "kind" in spec and len(spec) > 1:
        options = dict(spec)
        kind = options.pop("kind")
        if isroutine(load(find("backend", kind))):
            return _with_options(_backend(kind), options)
    backend = adapt(adapters.AdaptedBackend, spec)
    if backend.prepare or backend.evaluate:
        return backend
    function = _as_function_backend(backend)
    form = function.form or backend.form
    return evolve(backend, prepare=function.prepare, form=form, takes_cases=function.takes_cases)


def _as_function_backend(backend: adapters.AdaptedBackend) -> FunctionBackend:
    return FunctionBackend(
        backend.component, backend.current_fingerprint(), repeats=backend.repeats
    )


def _with_options(
    backend: adapters.AdaptedBackend, options: Mapping[str, Any]
) -> adapters.AdaptedBackend:
    """A plain function takes those of the backend `function`."""
    if isroutine(backend.component):
        return _backend(configure(_as_function_backend(backend), options, "backend"))
    return evolve(_backend(configure(backend.component, options, "backend")), offer=backend.offer)
