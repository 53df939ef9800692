"""What a user can ask for."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from os import PathLike
from typing import Any, Literal

from attrs import Attribute, field, fields_dict, frozen

from ..errors import ConfigError
from ..registry.lookup import DEFAULT
from ..registry.options import configure, whole_number

Normalizer = Literal["identity", "abs_sum", "min_max"]


def _must_be(words: str, holds: Callable[[Any], bool]) -> Callable[..., None]:
    def check(_: object, option: Attribute[Any], value: Any) -> None:
        with suppress(TypeError, ValueError):
            if value is None or (not isinstance(value, bool) and holds(value)):
                return
        raise ConfigError(f"{option.name} must be {words}, not {value!r}.")

    return check


def _count(least: int, most: float = math.inf) -> Callable[..., None]:
    words = f"from {least} to {most}" if most < math.inf else f"of at least {least}"
    return _must_be(f"a whole number {words}", lambda n: least <= n <= most and n % 1 == 0)


_positive = _must_be("a number above 0", lambda number: 0 < number < math.inf)
_share = _must_be("above 0 and at most 1", lambda number: 0 < number <= 1)


@frozen(kw_only=True)
class Budget:
    """How many coalitions to use, the empty and grand ones included."""

    evaluations: int | None = field(default=None, validator=_count(1))
    """A hard cap."""
    fraction: float | None = field(default=None, validator=_share)
    """A share of all 2 ** n, raised to the estimator's floor."""
    cost: float | None = field(default=None, validator=_positive)
    """A hard cap on money, for a backend with a `price`. It may go with either of the others."""

    def __attrs_post_init__(self) -> None:
        if (self.evaluations and self.fraction) or not (self.sets_count or self.cost):
            raise ConfigError("A budget needs either evaluations or fraction, not both; or a cost.")

    @property
    def sets_count(self) -> bool:
        return bool(self.evaluations or self.fraction)


def _budget(value: Any) -> Budget | None:
    if value is None or isinstance(value, Budget):
        return value
    if isinstance(value, Mapping):
        budget: Budget = configure(Budget, value, "budget")
        return budget
    with suppress(ValueError):
        if isinstance(value, str) and value.endswith("%"):
            return Budget(fraction=float(value[:-1]) / 100)
        if "." in str(value) and 0 < float(str(value)) <= 1:
            return Budget(fraction=float(value))
        return Budget(evaluations=whole_number(value))
    raise ConfigError(
        f"A budget is a count such as 2000 or a fraction such as 0.2, not {str(value)[:40]!r}."
    )


@frozen(kw_only=True)
class Stop:
    """Rules that end a run before its budget does. The first to hold ends it."""

    std_error: float | None = field(default=None, validator=_positive)
    """Every standard error is at most this."""
    top_k: int | None = field(default=None, validator=_count(1))
    """The k largest absolute values stand clear of the rest."""
    rank_correlation: float | None = field(default=None, validator=_share)
    """The ranking agrees this well with that of the check before."""
    burn_in: int | None = field(default=None, validator=_count(0))
    """Evaluations before those three rules apply; by default 4 a player."""
    seconds: float | None = field(default=None, validator=_positive)

    @property
    def reads_estimates(self) -> bool:
        return bool(self.std_error or self.top_k or self.rank_correlation)


def _several(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


@frozen(kw_only=True)
class Settings:
    """The `explanation` section of a config, and the keywords of `attribute`."""

    partitioner: Any = DEFAULT
    estimator: Any = DEFAULT
    aggregator: Any = "shapley"
    scorer: Any = None
    span: str | None = None
    occurrence: int | None = field(default=None, validator=_count(1))
    budget: Budget | None = field(default=None, converter=_budget)
    stop: Stop | None = None
    order: int = field(default=1, validator=_count(1))
    unions: Any = None
    refine: Any = field(default=(), converter=_several)
    refine_top: int = field(default=3, validator=_count(1))
    max_players: int = field(default=24, validator=_count(1, 30))
    normalizer: Normalizer = "identity"
    seed: int = field(default=0, validator=_count(0))
    n_jobs: int | None = field(default=None, validator=_must_be("other than 0", bool))
    store: bool = True
    trace: bool = False
    resume: str | None = field(default=None, repr=False)

    @property
    def max_calls(self) -> int | None:
        return int(self.budget.evaluations) if self.budget and self.budget.evaluations else None

    @property
    def budget_is_default(self) -> bool:
        return not (self.budget and self.budget.sets_count)


def read_settings(settings: Any) -> Settings:
    if isinstance(settings, Settings):
        return settings
    if not isinstance(settings, Mapping | None):
        raise ConfigError("The section `explanation` must be a mapping of settings.")
    given = {
        name: value
        for name, value in (settings or {}).items()
        if value is not None or name not in fields_dict(Settings)
    }
    structured: Settings = configure(Settings, given, "explanation")
    return structured


@frozen
class Config:
    """A backend, and how to explain what it gives."""

    backend: Any = DEFAULT
    explanation: Settings = field(factory=Settings, converter=read_settings)

    @classmethod
    def load(cls, source: Config | Mapping[str, Any] | str | PathLike[str]) -> Config:
        """From a mapping, or from the path of a YAML, TOML or JSON file."""
        if isinstance(source, Config):
            return source
        sections: Any = source
        if isinstance(source, str | PathLike):
            from .formats import read_config

            sections = read_config(source) or {}
        if not isinstance(sections, Mapping):
            raise ConfigError("A config must be a mapping with `backend` and `explanation`.")
        if misplaced := sections.keys() & fields_dict(Settings).keys():
            raise ConfigError(
                f"The setting {min(misplaced)!r} belongs under `explanation` in the config."
            )
        config: Config = configure(cls, sections, "the config")
        return config if config.backend is not None else cls(DEFAULT, config.explanation)


type ConfigLike = Config | Mapping[str, Any] | str | PathLike[str]
