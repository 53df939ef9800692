"""Every constant of the sparse estimator that was set by trial and not derived.

They were chosen on the six games in `tests/benchmarks/long_games` and on made-up ones. Weights are
in units of an output's spread. Sizes that only bound time or memory stay beside their code.
"""

from attrs import frozen


@frozen(kw_only=True)
class SparseTuning:
    # The prior.
    sources: float = 5
    """How many players are expected to be sources."""
    minor_players: float = 4
    """How many are expected to have many faint weights."""
    weak: float = 3
    """The summed variance of all players' weak weights, as a multiple of the noise."""
    faint: float = 15
    """A faint weight's variance, as a multiple of a weak one's."""
    moderate: float = 0.5
    """A moderate weight's standard deviation. A strong one's is 1."""
    strong_mean: float = 1.5
    """A strong weight's mean: sources mostly push the way that the whole input does."""
    moderate_share: float = 0.15
    """The share of the outputs in which a source has a moderate weight."""
    strong_share: float = 0.12
    """And a strong one."""
    locality: float = 0.7
    """The share of a text's sources that lie near another."""
    reach: float = 2.5
    """How near, in players."""
    pair: float = 0.2
    """The variance of two players' interaction, beside their own squared weights."""
    slope: float = 0.05
    """The variance of a weight's change with size, beside its square."""
    trend: float = 1.5
    """The variance of the function of size, as a multiple of the noise."""
    noise: float = 0.04
    """The expected variance of what no feature explains."""
    noise_rows: float = 2
    """How many rows that expectation weighs as."""
    small_noise: float = 0.3
    """Noise grows as the share of players to minus this power."""
    empty_noise: float = 0.4
    """The empty coalition's noise, as a share of what that gives."""

    # The fit.
    first_sweeps: int = 4
    """Sweeps with the players alone, which show whose interactions are worth a feature."""
    later_sweeps: int = 8
    step: float = 0.55
    """The share of its move that a site makes in a sweep."""
    rule_gain: float = 3
    """The log likelihood that each further member of a rule must add."""
    rule_floor: float = 0.15
    """The share of an output's variance that a rule gets no credit for explaining."""
    rule_margin: float = 1
    """How far, in log posterior, a rule may trail the best single player and still be tried."""

    # The design.
    opening: int = 8
    """Coalitions before the first fit."""
    growth: float = 0.2
    """A round's size, as a share of the rows so far."""
    candidates: int = 16
    """Random coalitions from which each row is picked."""
    density: float = 0.36
    """The share of the players in early coalitions. 0.5 tells no more, and costs more tokens."""
    steering: float = 0.75
    """How much of an output's lead over the share of players is made up by the next sizes."""
    rule_rows: float = 0.25
    """A strong rule that a smaller share of the rows meet is in doubt."""
    hidden_member: float = 0.01
    """So is one that may lack a member with a larger chance. No run settles before that falls."""
    rule_tests: float = 0.7
    """The share of rows that are made to meet a rule in doubt."""
    spreading: float = 4
    """The rows, over log2 n, by which sizes have spread halfway to their whole range."""
    largest_share: float = 0.9
    """The end of that range. Nearly whole coalitions cost the most and differ the least."""

    # Drafts.
    dearest_draft: float = 0.3
    """Drafts that cost a larger share of a real call save no time."""
    calls_for_drafts: float = 8
    """Drafts end once they have cost as much as this many real calls,"""
    most_drafts: int = 64
    """or at this count,"""
    draft_slack: float = 1.5
    """or when their sources are clear to this multiple of `tolerance`."""
    draft_trust: float = 0.7
    """The prior chance that a real weight is near its draft."""
    most_draft_trust: float = 0.93
    """The most that real payoffs can raise it to."""
    draft_spread: float = 0.2
    """How near, as a share of the weight."""
    draft_worth: float = 0.5
    """What a draft that is fully trusted counts for in the errors, in real rows."""

    # Substitutes.
    saturated_share: float = 0.25
    """Coalitions with this share of the players show an output's usual gain."""
    most_blur: float = 0.2
    """An output is a step if its payoffs lie within about this share of it from either end."""
    few_substitutes: int = 3
    """So few are left to the rules, unless the payoffs fit more"""
    substitutes_evidence: float = 4
    """by this much log likelihood."""
    misread: float = 0.005
    """The chance that a coalition seems on when it is off, or the reverse."""
    most_unexplained: float = 0.04
    """The share of rows that may be on with no likely member."""
    step_errors: float = 3
    """An output's step counts as nothing within this many standard errors."""
    screen: float = 0.15
    """A set is screened if it has this share of the norm of an answer's values,"""
    screen_without_parts: float = 0.7
    """or this share of another game's, whose other effects no tokens help to find,"""
    screened: float = 0.1
    """until the doubt about its members has this share."""
    small_share: float = 0.1
    """Coalitions with a smaller share of the players tell little but who is a member."""

    # Errors. Each is the weight of a variance in `errors.py`.
    posterior_error: float = 0.5
    """The posterior's own."""
    swing_error: float = 4
    """That of the values from sweep to sweep."""
    relative_error: float = 0.012
    """The value's square, for sizes and interactions that no feature has."""
    doubt_error: float = 7
    """The mean posterior variance, where that is large beside the values."""
    miss_error: float = 1.45
    """That of the forecasts of left-out rows, over the rows."""
    unclaimed_error: float = 0.3
    """The square of the gain that no player explains, over the players."""
    mistaken_error: float = 0.6
    """The value's square, while rows are too few to show that a source is the right one."""
    mistaken_decay: float = 2
    """How fast that falls with the rows."""
    overlooked_error: float = 15
    """The mean squared value, while rows are too few to show every source."""
    overlooked_decay: float = 4.2
    """How fast that falls with the rows."""
    small_rows_error: float = 1.5
    """After a screening, the power of the rows' mean information that divides the variance."""

    # Stopping, and the general estimator's turn.
    tolerance: float = 0.075
    """The largest standard error of a settled run, as a share of the largest value."""
    all_errors: float = 4
    """The norm of all errors over that of all values, as a multiple of `tolerance`."""
    merged_into: float = 5
    """For that norm, a larger set of substitutes counts as this many, since none is strong."""
    patience: float = 0.2
    """Past the usual rows, the tolerance grows as the rows to this power."""
    long_context: int = 32
    """With fewer players it shrinks in proportion, since precision is then cheap."""
    long_game: int = 100
    """The same for a game with no answer's tokens, which is often smoother."""
    strong: float = 0.25
    """A strong player has this share of the largest value."""
    few: float = 0.2
    """Past this share of strong players the tolerance shrinks. At twice it, nothing is clear."""
    least_rows: float = 3
    """The rows, over log2 n, before which nothing is clear."""
    usual_rows: float = 6
    """The rows, over log2 n, that a plan expects."""
    promising: float = 3
    """The sparse design goes on for an answer, or sources clear to this multiple of `tolerance`,"""
    late_handover: float = 2
    """for up to this many rows a player."""
    search_rows: float = 9
    """The most rows, over log2 n, that another game is given to get that far."""
    favour: float = 2
    """For an answer, the sparse fit's errors are this much wider at equal accuracy."""
    sharpness: float = 3
    """Each estimate is weighed by its errors to minus this power."""


TUNING = SparseTuning()
