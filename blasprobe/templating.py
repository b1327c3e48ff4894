"""Jinja2, set up for source code."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import TYPE_CHECKING

from blasprobe import __version__, quoting
from blasprobe.document import MARK

if TYPE_CHECKING:
    import jinja2

TEMPLATES = Path(__file__).with_name("emit") / "templates"


@functools.cache
def _environment(folder: Path) -> jinja2.Environment:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(cmake=quoting.cmake, sh=quoting.sh, c=quoting.c, pc=quoting.pc)
    environment.globals["generated"] = f"{MARK} {__version__}. Edits are lost when it runs again."
    return environment


def render(path: str | Path, /, **values: object) -> str:
    """Fill a template, from emit/templates unless its path is absolute.

    Each may use `generated`, the line that lets a later run replace the file.
    """
    template = TEMPLATES / path
    return _environment(template.parent).get_template(template.name).render(values)
