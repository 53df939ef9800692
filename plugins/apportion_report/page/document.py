"""Fills the templates."""

import base64
import hashlib
from functools import cache
from typing import Any

import jinja2

from apportion import printable

from ..wording import count, number, one_line
from . import facts

_STYLES = "report.css", "text.css", "charts.css", "media.css", "many.css"
_SCRIPTS = "numbers.js", "keyboard.js", "tips.js", "answer.js", "report.js", "many.js"


def fill(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


@cache
def _environment() -> jinja2.Environment:
    loader = jinja2.PackageLoader(__package__)
    environment = jinja2.Environment(
        loader=loader,
        autoescape=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )

    def joined(names: tuple[str, ...]) -> str:
        return "".join(loader.get_source(environment, name)[0] for name in names)

    # In a function, so that the scripts share names with each other and not with a notebook.
    script = f"(() => {{\n{joined(_SCRIPTS)}}})();"
    environment.globals.update(
        style=joined(_STYLES),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        number=number,
        count=count,
        facts=facts,
    )
    environment.filters.update(printable=printable, one_line=one_line)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment
