"""Cases from a file or from records, under the names that evaluation sets give their fields."""

import csv
import io
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest
from os import PathLike
from pathlib import Path
from typing import Any

from apportion import JSON_LINES, ConfigError, listed_cases, parse_json, read_text

_NAMES = {
    "input": ("input", "question", "prompt", "query", "text", "messages"),
    "expected": ("expected", "expected_output", "answer", "output", "ideal", "label", "target"),
}
_MAY_BE_PROMPT = {"context", "documents", "instruction", "system", "tools"}
_MOST_TITLE_ROWS = 10

type FieldNames = Mapping[str, tuple[str, ...]]
"""For "input" and "expected", the names that may hold it. The first wins over the others."""


def read_cases(
    source: str | PathLike[str] | Iterable[Any],
    *,
    input_field: str | None = None,
    expected_field: str | None = None,
) -> list[dict[str, Any]]:
    """From a .jsonl, .json, .csv or .tsv file, a DataFrame, mappings or (input, expected) pairs."""
    names = _field_names({"input": input_field, "expected": expected_field})
    if isinstance(source, str | PathLike):
        records = list(_in_file(Path(source), names))
    elif isinstance(source, Mapping) or not hasattr(source, "__iter__"):
        raise ConfigError(f"Cases are a file or a list of records, not {type(source).__name__}.")
    else:
        records = [(f"cases[{at}]", record) for at, record in enumerate(listed_cases(source))]
    if not records:
        raise ConfigError("There are no cases. Each needs an input and an expected answer.")
    return [_case(place, record, names) for place, record in records]


def _field_names(chosen: Mapping[str, str | None]) -> FieldNames:
    """A name that the user chose is the only one for its role, and serves no other."""
    own = {role: _normalised(name) for role, name in chosen.items() if name}
    if len(set(own.values())) < len(own):
        raise ConfigError("The input and the expected answer cannot be the same field.")
    return {
        role: (own[role],) if role in own else tuple(n for n in usual if n not in own.values())
        for role, usual in _NAMES.items()
    }


def _normalised(name: object) -> str:
    return "_".join(str(name).lower().split())


def _in_file(path: Path, names: FieldNames) -> Iterator[tuple[str, Any]]:
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".tsv", ".json", *JSON_LINES):
        raise ConfigError(f"{path} must be a .jsonl, .json, .csv or .tsv file of cases.")
    text = read_text(path)
    if suffix in (".csv", ".tsv"):
        yield from _in_table(path, text, names)
    elif text.lstrip().startswith("["):
        for number, record in enumerate(parse_json(text, str(path)), 1):
            yield f"{path}, case {number}", record
    else:
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip():
                yield (place := f"{path}, line {number}"), parse_json(line, place)


def _in_table(path: Path, text: str, names: FieldNames) -> Iterator[tuple[str, Any]]:
    """The header is the first row that names both fields, and it shows the delimiter."""
    for skipped, line in enumerate(text.split("\n", _MOST_TITLE_ROWS)[:_MOST_TITLE_ROWS]):
        for delimiter in ",;\t|":
            header = [_normalised(cell.strip(' "')) for cell in line.split(delimiter)]
            if all(set(header) & set(known) for known in names.values()):
                yield from _rows(path, text, skipped, delimiter)
                return
    wanted = " and ".join(known[0] for known in names.values())
    raise ConfigError(
        f"{path} has no header with the columns {wanted}. Add one, or name its own columns with "
        "--input-field and --expected-field."
    )


def _rows(path: Path, text: str, skipped: int, delimiter: str) -> Iterator[tuple[str, Any]]:
    table = text.split("\n", skipped)[-1]
    is_padded = f"{delimiter} " in table.partition("\n")[0]
    csv.field_size_limit(max(csv.field_size_limit(), len(table)))  # an input may be a document
    rows = csv.reader(
        io.StringIO(table), delimiter=delimiter, skipinitialspace=is_padded, strict=True
    )
    try:
        header = next(rows)
        counts = Counter(filter(None, map(_normalised, header)))
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise ConfigError(f"{path} has the column {repeated[0]!r} twice.")
        for row in rows:
            place = f"{path}, line {skipped + rows.line_num}"
            if any(map(str.strip, row[len(header) :])):
                raise ConfigError(
                    f"{place} has more cells than the header. Quote text with {delimiter!r}."
                )
            if any(map(str.strip, row)) and row != header:
                yield place, dict(zip_longest(header, row[: len(header)]))
    except csv.Error as error:
        raise ConfigError(f"{path}, line {skipped + rows.line_num}: {error}.") from None


def _case(place: str, record: Any, names: FieldNames) -> dict[str, Any]:
    if isinstance(record, tuple | list) and len(record) == 2:
        record, names = dict(zip(_NAMES, record, strict=True)), _NAMES
    if not isinstance(record, Mapping):
        raise ConfigError(f'{place} must be like {{"input": ..., "expected": ...}}.')
    fields = {_normalised(name): value for name, value in record.items() if not _is_blank(value)}
    case, present = {}, set(map(_normalised, record))
    for role, known in names.items():
        # A blank `expected` must not let another field, such as an old `output`, stand in.
        found = [name for name in (known[:1] if known[0] in present else known) if name in fields]
        if not found:
            raise ConfigError(f'{place} has no "{known[0]}", or a blank one. See --{role}-field.')
        if len(found) > 1:
            raise ConfigError(
                f"{place} has both {found[0]} and {found[1]}. Choose with --{role}-field."
            )
        case[role] = fields.pop(found[0])
    if unused := sorted(fields.keys() & {*_MAY_BE_PROMPT, *names["input"]}):
        raise ConfigError(
            f"{place} has {unused[0]!r}, which the model would not see. Put it in the input, "
            "or rename it."
        )
    if isinstance(case["expected"], list):
        if len(case["expected"]) != 1:
            raise ConfigError(f"{place} has a list of expected answers. Give one.")
        [case["expected"]] = case["expected"]
    if isinstance(case["input"], int | float):
        case["input"] = str(case["input"])
    return case | {name: fields[name] for name in ("id", "versus") if name in fields}


def _is_blank(value: Any) -> bool:
    is_nan = isinstance(value, float) and math.isnan(value)
    return value is None or is_nan or (isinstance(value, str) and not value.strip())
