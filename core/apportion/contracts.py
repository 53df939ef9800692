"""What each kind of component must do, and the records that pass between them.

A component is a plain function or object. One with options is a frozen attrs class: its fields
are the options, and the first line of its docstring describes it in `apportion plugins`. The
members that a component may add are listed, with their defaults, in `registry/adapters.py`.
Contracts that a plain run does not need are in `extra_contracts.py`.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from attrs import Factory, field, frozen
from numpy.typing import NDArray

from .errors import ConfigError, blamed_on
from .labels import Axis, Medium, Segment, Subject, Union, as_tuple, column_labels

if TYPE_CHECKING:
    from .extra_contracts import Terms
    from .game.game import Game
    from .result.result import Result

type Masks = NDArray[np.bool_]
"""Coalitions: a row for each, and a column for each of the n players."""
type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Reply = float | Sequence[float] | Floats | str
"""A payoff, a vector of payoffs, or generated text for a scorer to turn into a payoff."""


@frozen
class Partition:
    """Labelled players, and a way to render a coalition."""

    players: tuple[Hashable, ...] = field(converter=as_tuple)
    """Labels, which may repeat: players are positions."""
    render: Callable[[Masks], Any] | None = None
    """One boolean row to the backend's input. With None, the backend gets the (m, n) masks."""
    segments: tuple[Segment, ...] = field(default=(), converter=as_tuple)
    """The whole input in reading order, for display."""
    forms: Mapping[str, Callable[[Masks], Any]] = field(factory=dict, kw_only=True)
    """Other ways to render. A backend whose `form` names one gets it in place of `render`."""
    ids: tuple[Any, ...] = field(default=(), kw_only=True, converter=as_tuple)
    """For each player, the id that the input gave it, or None."""
    unions: Any = field(default=(), kw_only=True)
    """The input's own groups: `{name: members}`, of positions and further such mappings."""
    speakers: tuple[Sequence[int], ...] = field(default=(), kw_only=True, converter=as_tuple)
    """Where each lead such as "user: " starts and ends in the segments' joined text."""
    notes: Sequence[str] = field(default=(), kw_only=True)
    """Sentences that belong beside the values."""
    media: tuple[Medium, ...] = field(default=(), kw_only=True, converter=as_tuple)
    """The input's pictures and sounds, and where players lie in them."""
    batch_size: int = field(default=2**30, kw_only=True)
    """The most renderings to hold at once, if they are large."""

    def inputs(self, masks: Masks) -> Any:
        """What the backend gets for these coalitions. It may change them, so they are copies."""
        with blamed_on("partitioner", ConfigError):
            return [self.render(row) for row in masks.copy()] if self.render else masks.copy()


class Partitioner(Protocol):
    """Splits an input into players, and owns what "absent" means."""

    def partition(self, source: Any, backend: Any) -> Partition:
        """`source` is the user's input. `backend` is there to say where its tokens lie."""


@runtime_checkable
class Aggregator(Protocol):
    """Says which value is wanted, as a semivalue: a mean of marginal contributions, weighted by
    the coalition's size, as Shapley's and Banzhaf's are. For any other value, see `TableValue`."""

    def size_probabilities(self, n: int) -> Floats:
        """The chance that a player joins a coalition of 0, 1, ... n - 1 of the others."""


def is_semivalue(aggregator: object, order: int = 1) -> bool:
    """Whether size probabilities say all that is wanted, as they do up to pairs."""
    return order <= 2 and isinstance(aggregator, Aggregator)


@frozen(eq=False)
class Estimate:
    """Values for n players, with a column for each of the k numbers in a payoff."""

    values: Floats
    """Shape (n, k)."""
    std_errors: Floats | None = None
    """Shape (n, k); None or NaN where unknown."""
    interactions: Floats | None = None
    """Shape (n, n, k) and symmetric, when the order is 2. The diagonal is ignored."""
    interaction_errors: Floats | None = None
    method: str | None = None
    """What was really used, if the estimator chooses. It goes in `result.manifest`."""
    stopped_by: str | None = None
    """Ends the run with this estimate, and says why: "settled", or a phrase of your own."""
    terms: Terms | None = None
    """In place of `interactions`, where `is_semivalue` does not hold."""
    total_errors: Floats | None = None
    """For the sum over each of `game.unions`. By default they are worked out from `std_errors`."""
    unit_noise: Estimate | None = None
    """For a value that is no semivalue: the errors that noise of variance 1 would add."""


@frozen(kw_only=True)
class Problem:
    """What an estimator is told before any call is paid for."""

    n: int
    budget: int
    """Distinct coalitions on offer, the empty and grand ones included. At most 2 ** n."""
    aggregator: Aggregator
    order: int = 1
    budget_is_default: bool = False
    unions: tuple[Union, ...] = ()
    exact_calls: int = Factory(lambda self: 1 << self.n, takes_self=True)
    """The coalitions that exact values need."""
    cases: int = 0
    """How many there are, if the players are valued across cases."""


class Estimator(Protocol):
    """Calls the game as it likes, and yields better and better estimates.

    The run keeps the last one, and makes Shapley values add up. A generator function will do.
    """

    def __call__(
        self, game: Game, aggregator: Aggregator, rng: np.random.Generator
    ) -> Iterator[Estimate]: ...


class Arrival(NamedTuple):
    """One reply of a batch, for backends that finish out of order or count what they use."""

    position: int
    reply: Reply
    usage: Mapping[str, int] | None = None
    """Counts, such as `prompt_tokens`, that add up in `result.metrics.usage`."""


type Evaluate = Callable[[Any], Iterable[Reply | Arrival]]
type ClosedForm = Callable[[Aggregator, int], Estimate | None]


@frozen(kw_only=True)
class Task:
    """What a backend is told about the input that is about to be explained."""

    input: Any
    """The grand coalition, rendered; or the input itself if the partition does not render."""
    partition: Partition
    wants_text: bool
    """The user chose a scorer, so replies should be generated text."""
    remember: Callable[[str, Callable[[], str]], str]
    """`remember(key, compute)` keeps set-up work, such as the model's own answer, in the store.

    The key must name everything that changes the text, the input included. It is only hashed.
    """
    recall: Callable[[str, Sequence[Any]], list[list[Reply]]]
    """`recall(fingerprint, inputs)` has each input's stored replies, to check a server against."""
    affords: Callable[[Any], bool]
    """Whether the cost limit has room for a set-up call on this input."""
    count: Callable[[Mapping[str, int]], None]
    """Adds the usage of a set-up call to the bill."""
    answers_vary: bool = False
    """There are cases. `input`, `partition` and the option `answer` are those of the first."""


@frozen(eq=False, kw_only=True)
class Evaluator:
    """What a backend's `prepare` returns: the backend, ready for one input, and facts about it."""

    evaluate: Evaluate = field(kw_only=False)
    """A batch of inputs to one reply each. A generator has each reply stored as it arrives."""
    fingerprint: str | None = None
    """Names everything that changes a reply, and turns the store on. It is only hashed."""

    # What a reply means.
    answer: str | None = None
    """The text being explained. For text replies, None means the reply to the whole input."""
    versus: str | None = None
    """The text that `answer` is weighed against. Its parts follow the answer's, negated."""
    parts: tuple[str, ...] = field(default=(), converter=as_tuple)
    """Pieces that join into `answer`. A reply has one number for each; their sum is the payoff."""
    axes: tuple[Axis, ...] = field(default=(), converter=as_tuple)
    """How separate payoffs are laid out, such as row by class. The last axis varies fastest."""
    outputs: tuple[str, ...] = field(
        default=Factory(lambda self: column_labels(self.axes), takes_self=True), converter=as_tuple
    )
    """A label for each of a vector of separate payoffs, such as classes."""

    # How to call it.
    takes_questions: bool = False
    """Where answers vary: `evaluate` gets a `Question` for each input, and gives one number."""
    batch_size: int = 256
    """The most inputs that `evaluate` gets at once."""
    repeats: int | None = 0
    """Calls to repeat, to measure randomness. None, for "it may be random", means a few."""
    cheap: bool = False
    """A call costs less than choosing it with care would."""
    parallel: bool = True
    """`evaluate` may be pickled and run on joblib's workers."""
    is_lookup: bool = False
    """Replies are only looked up, so no call counts as paid."""
    confirm: Callable[[], None] | None = None
    """Called after the last call. It raises if the model has changed along the way."""

    # Shortcuts that an estimator may take.
    closed_form: ClosedForm | None = None
    """Exact values for an aggregator and order without coalitions, or None if it has none."""
    draft: Callable[[Masks], Floats] | None = None
    """Cheap, approximate replies for (m, n) masks. They may guide a search, never be a value."""
    draft_cost: float = 0.1
    """The cost of a draft, as a share of one real call on half of the players."""

    # For the result. These are read when the run ends.
    subject: Subject = field(factory=Subject)
    notes: Sequence[str] = ()
    details: Mapping[str, Any] = field(factory=dict)
    """Facts for users, in `result.details`: JSON types and arrays."""
    describe: Callable[[Masks, Floats], tuple[Mapping[str, Any], Sequence[str]]] | None = None
    """More details and notes, from the coalitions that the run used and their payoffs."""


class Backend(Protocol):
    """Turns rendered inputs into replies.

    A plain function of one input is a backend too. In place of `evaluate`, a backend that must
    see the input first has `prepare(task) -> Evaluator`.
    """

    def evaluate(self, inputs: Any) -> Iterable[Reply | Arrival]: ...


class Scorer(Protocol):
    """Compares generated text with the answer. It may be async, and sees those two texts only."""

    def __call__(self, text: str, answer: str) -> float: ...


class Renderer(Protocol):
    """Turns a result into the contents of a file."""

    def render(self, result: Result, suffix: str) -> str | bytes:
        """`suffix` is the file's, in lower case and without the dot."""
