"""The outcome of a run: its fields, and its methods, whose work the files beside this one do."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from attrs import Factory, field, frozen

from ..config.settings import Normalizer
from ..contracts import Floats, Ints, Masks
from ..errors import ConfigError
from ..extra_contracts import Terms
from ..files import write_file
from ..game.uncertainty import is_settled
from ..labels import Axis, Segment, Subject, Union, as_tuple
from ..registry.adapters import AdaptedRenderer, adapt, build
from . import saving
from .axes import join_columns, select_columns
from .cases import CaseValues
from .frames import frame_of
from .metrics import STOP_REASONS, Checkpoint, Metrics
from .normalizers import in_raw_units, normalize
from .parts import Citation, Parts, Span, as_floats, cite, for_span
from .terms import terms_of

if TYPE_CHECKING:
    import pandas


def _optional_floats(values: Any) -> Floats | None:
    return None if values is None else as_floats(values)


def _payoff(value: Any) -> Floats | float:
    return as_floats(value) if np.ndim(value) else float(value)


@frozen(kw_only=True, eq=False, repr=False)
class Result:
    """Each player's value, how sure it is, what it cost and how to repeat it."""

    players: tuple[Hashable, ...] = field(converter=as_tuple)
    values: Floats = field(converter=as_floats)
    """Shape (n,), or (n, k) for k separate outputs."""
    std_errors: Floats = field(converter=as_floats)
    """The shape of `values`. NaN means unknown."""
    base_value: Floats | float = field(converter=_payoff)
    grand_value: Floats | float = field(converter=_payoff)
    index: str
    """Which value this is: the aggregator's name, or that of an estimator with its own."""
    stopped_by: str
    """One of the keys of `STOP_REASONS`."""
    metrics: Metrics
    manifest: Mapping[str, Any]
    interactions: Floats | None = field(default=None, converter=_optional_floats)
    """Shape (n, n) or (n, n, k). The diagonal is a value less half of its pairs, as in k-SII."""
    interaction_errors: Floats | None = field(default=None, converter=_optional_floats)
    new_case_errors: Floats | None = field(default=None, converter=_optional_floats)
    """With cases: errors for others like them. `std_errors` are for the mean over these."""
    cases: CaseValues | None = None
    sparse_terms: Terms | None = None
    """`terms` as arrays, where they say more than `values` and `interactions` do."""
    unions: tuple[Union, ...] = field(default=(), converter=as_tuple)
    union_values: Floats | None = field(default=None, converter=_optional_floats)
    """`totals` as an array, with a row for each of `unions`."""
    union_errors: Floats | None = field(default=None, converter=_optional_floats)
    refined: Result | None = None
    """The pieces of the strongest players, in a smaller game where all else stays present."""
    outputs: tuple[str, ...] = field(default=(), converter=as_tuple)
    """A label for each column of two-dimensional `values`."""
    axes: tuple[Axis, ...] = field(
        default=Factory(lambda self: [Axis("output", self.outputs)][: len(self.outputs)], True),
        converter=as_tuple,
    )
    """How those columns are laid out, such as row by class. The last axis varies fastest."""
    subject: Subject = field(factory=Subject)
    answer: str | None = None
    versus: str | None = None
    """The text that the answer was weighed against. Its `parts` follow the answer's."""
    said_without: Mapping[int, str] = field(factory=dict)
    """For generated text: by position, the reply without each of the strongest players."""
    span: str | None = None
    """The stretch of the answer that `values` are for, if not all of it."""
    parts: Parts | None = None
    segments: tuple[Segment, ...] = ()
    """The input as it was written, if it was text."""
    normalizer: Normalizer = "identity"
    raw_values: Floats | None = field(default=None, converter=_optional_floats)
    """The values before a normalizer changed them."""
    history: tuple[Checkpoint, ...] = ()
    notes: tuple[str, ...] = field(default=(), converter=as_tuple)
    """Sentences that belong beside the values."""
    details: Mapping[str, Any] = field(factory=dict)
    """Facts from the backend, for users. No other code reads them."""

    @property
    def raw(self) -> Self:
        """This result in the payoff's own units, where signs and sums mean something."""
        return in_raw_units(self)

    @property
    def importance(self) -> Floats:
        """Each player's absolute raw value, averaged over the outputs."""
        return np.asarray(np.abs(self.raw.values).reshape(len(self.players), -1).mean(1))

    @property
    def ranking(self) -> Ints:
        """The players' positions, most important first."""
        return np.argsort(-self.importance, kind="stable")

    @property
    def settled(self) -> Masks:
        """Where the 95% interval of the raw value leaves out zero."""
        return is_settled(self.raw.values, self.raw.std_errors)

    @cached_property
    def terms(self) -> dict[tuple[int, ...], Any]:
        """The index of each set of players up to the order, by positions. Absent means 0."""
        return dict(zip((terms := terms_of(self)).members, _rows(terms.values), strict=True))

    @cached_property
    def term_errors(self) -> dict[tuple[int, ...], Any]:
        return dict(zip((terms := terms_of(self)).members, _rows(terms.std_errors), strict=True))

    @property
    def totals(self) -> dict[str, Any]:
        """The sum of each union's values, by its name."""
        return dict(zip((each.name for each in self.unions), _rows(self.union_values), strict=True))

    @property
    def total_errors(self) -> dict[str, Any]:
        return dict(zip(self.totals, _rows(self.union_errors), strict=True))

    @property
    def stop_reason(self) -> str:
        """`stopped_by` in words."""
        return STOP_REASONS.get(self.stopped_by, self.stopped_by)

    def axis(self, name: str) -> tuple[str, ...]:
        """The labels along an axis of the columns, or none if there is no such axis."""
        return next((axis.labels for axis in self.axes if axis.name == name), ())

    def select(self, **labels: Any) -> Self:
        """Some columns, by a label or a list of them on each axis: `row=17, output="yes"`."""
        return select_columns(self, labels)

    def for_span(self, span: Span, occurrence: int | None = None) -> Self:
        """The values for some of the answer: a piece of its text, or positions of its tokens.

        For text that the answer repeats, `occurrence` says which is meant, counting from 1.
        Errors for several tokens are an upper bound. The setting `span` gives tight ones.
        """
        return for_span(self, span, occurrence)

    def citations(self) -> list[Citation]:
        """Each sentence of the answer, with the players that surely and notably raised it."""
        return cite(self)

    def normalized(self, normalizer: Normalizer) -> Self:
        """Values whose absolute sum is 1, or that run from 0 to 1. `parts` stay as they are."""
        return normalize(self, normalizer)

    @classmethod
    def join(cls, results: Sequence[Self], axis: str = "row") -> Self:
        """One result from several for the same players, whose columns differ along `axis`."""
        return join_columns(results, axis)

    def to_frame(
        self, rows: Literal["players", "pairs", "terms", "unions", "wide"] = "players"
    ) -> pandas.DataFrame:
        """A row for each player, pair, term or union, and output; "wide" has players as columns."""
        return frame_of(self, rows)

    def to_json(self) -> str:
        """One line of strict JSON with this class's field names. NaN is written as null."""
        return saving.to_json(self)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Other keys are ignored, such as those that a line of `--out` has."""
        return saving.from_json(cls, text)

    def save(self, path: str | PathLike[str], renderer: object = None) -> None:
        """Write a file with a renderer, by default the one that its suffix names."""
        suffix = Path(path).suffix[1:].lower()
        if not renderer and not suffix:
            raise ConfigError(f"{path} needs a suffix, such as .json, or name a renderer.")
        write_file(path, build("renderer", renderer or suffix).render(self, suffix))

    def __rich__(self) -> Any:
        renderer = adapt(AdaptedRenderer, "terminal")
        return renderer.view(self) if renderer.view else repr(self)

    def __repr__(self) -> str:
        try:
            return str(build("renderer", "terminal").render(self, "txt")).rstrip("\n")
        except ConfigError:
            return f"Result(players={self.players!r}, values={self.values!r})"

    def _repr_html_(self) -> str | None:
        """Notebooks show what the renderer `notebook` makes, or else the text."""
        try:
            return str(build("renderer", "notebook").render(self, "html"))
        except ConfigError:
            return None


def _rows(array: Floats | None) -> list[Any]:
    """Plain numbers, or for several outputs an array each."""
    return [] if array is None else list(array if array.ndim > 1 else array.tolist())
