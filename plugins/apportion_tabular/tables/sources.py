"""Any table as delimited text: a file in one of Excel's encodings, a workbook or a frame."""

import csv
import io
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import narwhals
from charset_normalizer import from_bytes
from python_calamine import CalamineError, CellError, SheetVisibleEnum, load_workbook

from apportion import ConfigError, file_errors, suggest

from .sheet import LIMITS, Text, check_limit

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
# The first that fits is taken: a few accents or ticks are too little to judge a language by.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252"]


def text_of(source: Any, sheet: str | None) -> Text:
    path = Path(source).expanduser() if isinstance(source, str | PathLike) else None
    is_workbook = path and path.suffix.lower() in _WORKBOOKS
    if sheet is not None and not is_workbook:
        raise ConfigError("Only a workbook has sheets.")
    if not path:
        return Text("The frame", _as_csv(_frame_rows(source)), ",")
    with file_errors("read", source), path.open("rb") as file:
        data = file.read(LIMITS["bytes"] + 1)
    check_limit(source, "bytes", len(data))
    if is_workbook:
        return _workbook(str(source), data, sheet)
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100)
    match = min(matches, key=lambda each: _ENCODINGS.index(each.encoding), default=None)
    if match is None or "\0" in (text := str(match)):
        raise ConfigError(f"{source} is not text. Save it as .xlsx, or as CSV in UTF-8.")
    return Text(str(source), text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))


def _workbook(name: str, data: bytes, wanted: str | None) -> Text:
    try:
        book = load_workbook(io.BytesIO(data))
        if wanted and wanted not in book.sheet_names:
            raise ConfigError(
                f"{name} has no sheet {wanted!r}. {suggest(wanted, book.sheet_names)}"
            )
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        for title in (titles := [wanted] if wanted else shown):
            if (sheet := book.get_sheet_by_name(title, load_merged_cells=False)).end:
                check_limit(name, "cells", (sheet.end[0] + 1) * (sheet.end[1] + 1))
                text = _as_csv(sheet.to_python(skip_empty_area=False, preserve_errors=True))
                note = f"The table is from the sheet {title!r}. --sheet names another."
                return Text(f"{name}, sheet {title!r}", text, ",", (note,) * (len(titles) > 1))
    except CalamineError as error:
        raise ConfigError(f"{name} cannot be read as a workbook: {error}") from error
    raise ConfigError(f"{name} is empty.")


def _frame_rows(source: Any) -> Iterable[Iterable[Any]]:
    if hasattr(source, "iloc"):
        # Coalitions may be the index. One that only numbers the rows says nothing.
        is_counter = source.index.dtype.kind in "iu" and source.ndim > 1
        source = source if is_counter else source.reset_index()
        return [source.columns, *source.astype(object).where(source.notna(), None).to_numpy()]
    if not narwhals.dependencies.is_into_dataframe(source):
        raise ConfigError(f"A table is a path or a DataFrame, not {type(source).__name__}.")
    frame = narwhals.from_native(source)
    return [frame.columns, *frame.iter_rows()]


def _as_csv(rows: Iterable[Iterable[Any]]) -> str:
    csv.writer(file := io.StringIO(), lineterminator="\n").writerows(map(_cell, r) for r in rows)
    return file.getvalue()


def _cell(value: Any) -> str:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, float):
        text = str(value).removesuffix(".0")
        return text + "0" * (text[-4:-3] == ".")  # 1.2340 cannot be taken for a thousand and more
    if isinstance(value, list | tuple | set | frozenset):
        names = map(_cell, value)
        return "+".join(names if isinstance(value, list | tuple) else sorted(names))
    value = value.value if isinstance(value, CellError) else value
    return "" if value is None else " ".join(str(value).splitlines())
