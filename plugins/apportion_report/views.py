"""One number for each player, chosen from a result with any number of outputs."""

import numpy as np
from attrs import frozen

from apportion import ConfigError, Floats, Ints, Masks, Result, is_settled

from .wording import feature_value

type Output = int | str | None
"""A column of the values, by position or label; or the name of one output of every row."""


@frozen(eq=False)
class View:
    """The values for one output, or mean absolute values over several."""

    values: Floats
    errors: Floats
    columns: Ints

    @property
    def is_mean(self) -> bool:
        return len(self.columns) > 1

    @property
    def scale(self) -> float:
        """The largest absolute value, or 1 if all are zero."""
        return float(np.nan_to_num(np.abs(self.values)).max(initial=0)) or 1.0

    @property
    def unsure(self) -> Masks:
        """Where the sign is not settled. An exact zero is settled; an unknown error is not."""
        return np.asarray(~is_settled(self.values, self.errors) & (self.errors != 0))

    def strongest(self, top: int) -> Ints:
        return np.argsort(-np.abs(self.values), kind="stable")[:top]


def as_columns(values: Floats) -> Floats:
    return values.reshape(len(values), int(np.prod(values.shape[1:])))


def row_count(result: Result) -> int:
    """How many rows of features were explained; 0 for any other kind of result."""
    return len(result.axis("row"))


def output_names(result: Result) -> list[str]:
    """The outputs that each row of features has, if it has several."""
    return list(result.axis("output")) if row_count(result) else []


def main_output(result: Result) -> str | None:
    """The positive class, if the result still has it."""
    return main if (main := result.subject.main_output) in output_names(result) else None


def one_output(result: Result, output: Output) -> Output:
    """For a view that cannot average over classes: the one asked for, the positive or the last."""
    if output is None and (names := output_names(result)):
        return main_output(result) or names[-1]
    return output


def output_labels(result: Result) -> list[str]:
    width = as_columns(result.values).shape[1]
    own = [": ".join(axis.labels[0] for axis in result.axes)] if result.axes and width == 1 else []
    return list(map(str, result.outputs)) or own or [f"output {i}" for i in range(width)]


def columns_for(result: Result, output: Output) -> Ints:
    columns = np.arange(as_columns(result.values).shape[1])
    output = main_output(result) if output is None else output
    if output is None:
        return columns
    names = output_names(result)
    if isinstance(output, str):
        if output in names:
            return columns[names.index(output) :: len(names)]
        if output in (labels := output_labels(result)):
            return columns[[labels.index(output)]]
    elif -len(columns) <= output < len(columns):
        return columns[[output]]
    known = ", ".join(map(repr, list(dict.fromkeys(names + output_labels(result)))[:8]))
    raise ConfigError(
        f"There is no output {output!r}. Give a position from 0 to {len(columns) - 1}, "
        f"or a name such as {known}."
    )


def view_over(values: Floats, errors: Floats, columns: Ints) -> View:
    chosen = as_columns(values)[:, columns]
    combined = np.abs(chosen).mean(1) if len(columns) > 1 else chosen[:, 0]
    # Outputs share their coalitions, so errors may not cancel: their mean is an upper bound.
    return View(combined, as_columns(errors)[:, columns].mean(1), columns)


def view_of(result: Result, output: Output = None) -> View:
    return view_over(result.values, result.std_errors, columns_for(result, output))


def pairs_of(result: Result, output: Output = None) -> tuple[Ints, Ints, View]:
    """Each pair once: its first player, its second, and their interaction."""
    if result.interactions is None:
        raise ConfigError("This result has no interactions. Run with order=2 (--order 2).")
    first, second = np.triu_indices(len(result.players), 1)
    if not len(first):
        raise ConfigError("One player has no interactions.")
    values = result.interactions[first, second]
    known = result.interaction_errors
    errors = np.full_like(values, np.nan) if known is None else known[first, second]
    return first, second, view_over(values, errors, columns_for(result, output))


def payoffs_of(result: Result) -> tuple[Floats, Floats]:
    """v(empty) and v(all) for each column."""
    shape = as_columns(result.values).shape[1:]
    return np.broadcast_to(result.base_value, shape), np.broadcast_to(result.grand_value, shape)


def names_in(result: Result, view: View, names: list[str], width: int = 24) -> list[str]:
    """`names`, each with its feature's value if the view is of one row."""
    rows = np.unique(view.columns // max(1, len(output_names(result))))
    if len(rows) > 1 or not len(features := result.subject.feature_values):
        return names
    cells = zip(names, features[rows[0]], strict=True)
    return [name + feature_value(value, width) for name, value in cells]
