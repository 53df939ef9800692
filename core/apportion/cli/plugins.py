"""`apportion plugins`."""

from json import dumps
from typing import Annotated

from rich.table import Table
from rich.text import Text
from typer import Argument

from ..hookspecs import KINDS
from ..labels import printable, single_line
from ..registry.describe import describe
from ..registry.discovery import catalogue
from ..registry.lookup import known_kind, offers
from . import flags
from .output import console


def plugins(
    kind: Annotated[str | None, Argument(help=f"One of {', '.join(KINDS)}.")] = None,
    json: flags.Json = False,
) -> None:
    """List the installed components and their options."""
    kind = kind and known_kind(kind.lower().removesuffix("s"))
    listed = sorted(offers(kind), key=lambda offer: (KINDS.index(offer.kind), offer.name))
    described = [(offer, describe(offer)) for offer in listed]
    if json:
        components = [
            {"kind": offer.kind, "name": offer.name, "distribution": offer.distribution}
            | {"description": summary, "options": options}
            for offer, (summary, options) in described
        ]
        print(dumps({"components": components, "broken": catalogue().faults}))
        return
    table = Table(box=None, pad_edge=False)
    for heading in ("kind", "name", "distribution"):
        table.add_column(heading, no_wrap=True)
    table.add_column("description and options", overflow="fold")
    for offer, (summary, options) in described:
        text = Text(printable(summary))
        if options:
            text.append(printable(f"\n{', '.join(options)}"), "dim")
        table.add_row(offer.kind, single_line(offer.name), single_line(offer.distribution), text)
    console().print(table)
    for fault in catalogue().faults:
        print(f"\n{printable(fault)}")
