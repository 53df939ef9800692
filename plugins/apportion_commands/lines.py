"""Many inputs from a JSON Lines file, a result a line."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext, redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

from attrs import evolve

from apportion import (
    ApportionError,
    BackendError,
    Components,
    Config,
    ConfigError,
    Interrupted,
    Job,
    Plan,
    StoreError,
    build,
    digest,
    file_errors,
    manifest_of,
    parse_json,
    plain,
    read_text,
    what_changes_values,
    write_file,
)
from apportion.cli import as_record, cost_of, say

from .results_file import own_sources, refuse_if_stale, tidy

_FAILURES_IN_A_ROW = 3
_WHOLE_INPUTS = {"input", "text", "prompt", "messages"}
_PROMPTS = _WHOLE_INPUTS | {"question", "documents", "conversations", "contents", "instruction"}
_OPTIONS = ("answer", "versus")
_ALWAYS_CARRIED = {"tags", "ground_truth", "metadata", "meta"}
_DESCRIBING = re.compile(
    r"answers|author|category|completion|created(_at)?|dataset|date|difficulty|domain|labels?|"
    r"(expected|reference|gold|ground_truth)\w*|lang(uage)?|model|output|response|score|source|"
    r"split|subset|target|task|timestamp|topic|type|url|uuid|version|\w+_id"
)


class _Line(NamedTuple):
    number: int
    text: str
    key: str
    """Names the line's text, which repeat of that text it is, the config and the user's code."""


def explain_lines(
    file: Path,
    config: Config,
    out: Path | None,
    pages: Sequence[Path],
    *,
    dry_run: bool,
    cite: bool,
) -> int:
    """Returns the exit code of the worst line."""
    components = Components.of(config)
    afresh = evolve(components, settings=evolve(components.settings, resume=None))
    if not (lines := list(_read_lines(file, components))):
        raise ConfigError(f"{file} has no inputs.")
    out, numbers = None if dry_run else out, {line.key: line.number for line in lines}
    done = tidy(out, numbers, keep_errors=False) if out else {}
    codes, failing, spent, plans = [], 0, 0.0, list[Plan]()
    printed = list[str]()
    with ExitStack() as stack:
        sink = sys.stdout
        stack.enter_context(redirect_stdout(sys.stderr))
        if out:
            finished = (line for line in lines if line.key in done)
            refuse_if_stale(out, ((_job(afresh, line, {}), done[line.key]) for line in finished))
            stack.enter_context(file_errors("write", out))
            sink = stack.enter_context(out.open("a", encoding="utf-8"))
        for line in (line for line in lines if line.key not in done):
            record: dict[str, Any] = {"line": line.number, "key": line.key}
            job, carried = None, dict[str, Any]()
            try:
                job = _job(components, line, carried)
                if job.bill.cap:
                    job.bill.cap -= spent  # A limit on money is for the whole file.
                if dry_run:
                    plans.append(job.plan())
                record |= plain(plans[-1]) if dry_run else as_record(job.solve(), cite=cite)
                codes.append(0)
            except Interrupted as interruption:
                say(str(interruption))
                raise
            except StoreError:
                raise
            except ApportionError as error:
                record["error"] = str(error)
                codes.append(error.exit_code)
            # The run to resume is that of the first line that is not done.
            components = afresh
            spent += (job.bill.cost or 0) if job else 0
            # A carried field must not pass for one of the result's.
            taken = {*record, "error"}
            record |= {f"input_{k}" if k in taken else k: v for k, v in plain(carried).items()}
            print(text := json.dumps(record), file=sink, flush=True)
            if pages and not out:
                printed.append(text)
            say(f"Line {line.number} of {lines[-1].number}: {record.get('error', 'done')}")
            failing = failing + 1 if codes[-1] == BackendError.exit_code else 0
            if failing == _FAILURES_IN_A_ROW or record.get("stopped_by") == "cost":
                cause = "The backend keeps failing" if failing else "The cost limit is reached"
                say(f"{cause}, so any other lines wait. Run again to go on.")
                break
    if out:
        tidy(out, numbers, keep_errors=True)
    say(f"{codes.count(0)} done, {len(codes) - codes.count(0)} failed, {len(done)} done before.")
    for path in pages:
        with out.open(encoding="utf-8") if out else nullcontext(printed) as results:
            write_file(path, build("renderer", "html").render_lines(results))
        say(f"Wrote {path}")
    if plans:
        say(f"In all: {cost_of(plans)}. Nothing was scored.")
    return max(codes, default=0)


def _read_lines(file: Path, components: Components) -> Iterator[_Line]:
    work = digest(what_changes_values(manifest_of(components)), own_sources(components)).hex()
    repeats = Counter[str]()
    for number, text in enumerate(read_text(file).split("\n"), 1):
        if text.strip() in ("[", "{") and not repeats:
            raise ConfigError(
                f"{file} spreads its JSON over several lines. Write one input a line, or for a "
                "single input name the file .json."
            )
        if text := text.strip():
            repeats[text] += 1
            yield _Line(number, text, digest(text, repeats[text], work).hex())


def _job(components: Components, line: _Line, carried: dict[str, Any]) -> Job:
    """A line is the input itself, or an object that holds it. Fields that only describe the line
    go into `carried`. All others reach the partitioner, which uses them or refuses them by name."""
    entry = parse_json(line.text, f"line {line.number}")
    if not isinstance(entry, Mapping):
        return Job(entry, components)
    known = {"id", *_OPTIONS, *_PROMPTS, *_ALWAYS_CARRIED}
    fields = {k.strip().lower() if k.strip().lower() in known else k: v for k, v in entry.items()}
    given = {name: fields.pop(name, None) for name in _OPTIONS}
    is_prompt = bool(fields.keys() & _PROMPTS)
    for name, value in list(fields.items()):
        is_wordless = (
            not (value and isinstance(value, str | list | Mapping)) and name not in _PROMPTS
        )
        describes = is_wordless or _DESCRIBING.fullmatch(name.strip().lower())
        if name in ("id", *_ALWAYS_CARRIED) or (is_prompt and describes):
            carried[name] = fields.pop(name)
    if options := {name: value for name, value in given.items() if value is not None}:
        components = components.with_backend_options(**options)
    is_wrapper = len(fields) == 1 and fields.keys() <= _WHOLE_INPUTS
    return Job(fields.popitem()[1] if is_wrapper else fields, components, id=carried.get("id"))
