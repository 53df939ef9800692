"""`apportion report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from apportion import JSON_LINES, ConfigError, Result, check_writable, read_text
from apportion.cli import Output, flags, say

MAX_CHARACTERS = 500_000_000


def report(
    file: Annotated[Path, Argument(help="A result's .json, or a .jsonl of many.")],
    cite: flags.Cite = False,
    html: flags.Html = None,
    save: flags.Save = None,
    renderer: flags.Renderer = None,
) -> None:
    """Show saved results again, with no model call."""
    if file.suffix.lower() not in JSON_LINES:
        output = Output(cite=cite, html=html, save=save, renderer=renderer, inputs=[file])
        output.emit(Result.from_json(read_text(file, MAX_CHARACTERS)))
        return
    if not html or cite or save or renderer:
        raise ConfigError("Many results make one page: give --html FILE, and no other flag.")
    from .page.many import save_page

    check_writable(html, [file])
    save_page(file, html)
    say(f"Wrote {html}")
