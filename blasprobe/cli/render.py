"""How things look in a terminal. Colour is dropped when the output is anything else."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import textwrap
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

import click

from blasprobe.core import (
    INTERNAL_ERROR,
    MORE_MEMORY,
    Backend,
    BlasprobeError,
    Code,
    Finding,
    MachineFailed,
    Origin,
    Progress,
    explained,
    listed,
)
from blasprobe.host.limits import memory_limit
from blasprobe.host.system import join_words
from blasprobe.host.trace import is_debugging

WIDTH = 100
ALL = 10**9  # as a list's length, so that it is not shortened
_ANSWERS = (Code.NO_BLAS_CALLS, Code.BLAS_STATIC)
_NEED_NO_ACTION = (Code.RUNTIME_ONLY, Code.OTHER_BLAS_LOADED)
_ABI_TAG = re.compile(r"\.cp(ython-)?\d+\w*-[\w-]+\.(so|pyd)$")  # every module of a tree has it
_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}


def printable(text: object) -> str:
    """A file's name must not move the cursor or start a line."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], str(text))


def table(
    header: Sequence[str],
    rows: Iterable[Sequence[str]],
    optional: Sequence[str] = (),
    numbers: Sequence[str] = (),
    err: bool = False,
) -> None:
    """Aligned columns. Those named in `optional` are dropped, in that order, to fit WIDTH."""
    # rich's own Table would add a tenth to the time of `detect`.
    from rich.cells import cell_len

    lines = [[click.style(title, bold=True) for title in header], *rows]
    lengths = [[cell_len(click.unstyle(cell)) for cell in line] for line in lines]
    widths = [max(column) for column in zip(*lengths, strict=True)]
    for dropped in range(len(optional) + 1):
        shown = [at for at, title in enumerate(header) if title not in optional[:dropped]]
        if sum(widths[at] + 2 for at in shown) - 2 <= WIDTH:
            break
    for line, used in zip(lines, lengths, strict=True):
        cells = []
        for at in shown:
            gap = " " * (widths[at] - used[at])
            cells.append(gap + line[at] if header[at] in numbers else line[at] + gap)
        click.echo("  ".join(cells).rstrip(), err=err)


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    number = seconds * scale
    return f"{number:.{(number < 100) + (number < 10)}f} {unit}"


def facts(rows: Iterable[tuple[str, object, str]], indent: str = "  ") -> None:
    """Lines of a label, a value and its evidence."""
    for label, value, evidence in rows:
        start, why = f"{indent}{label:<15} ", f"({printable(evidence)})" if evidence else ""
        if len(f"{start}{printable(value)}  {why}") <= WIDTH:
            click.echo(start + printable(value) + (why and click.style(f"  {why}", dim=True)))
            continue
        wrapped(start, str(value))
        if why:
            wrapped(" " * len(start), why, dim=True)


def within(path: Path, roots: Sequence[Path]) -> Path:
    """A path relative to the named folder that it lies in, or to its site-packages."""
    for root in (*roots, *map(Path.resolve, roots)):
        if path.is_relative_to(root):
            sites = (p for p in path.parents if p.name == "site-packages" and root in p.parents)
            if len(roots) == 1 and (site := next(sites, None)):
                return path.relative_to(site)
            return path.relative_to(root if len(roots) == 1 and path != root else root.parent)
    return path if roots else Path(path.name)


def file_list(paths: Sequence[Path], roots: Sequence[Path], most: int) -> str:
    shown = (_ABI_TAG.sub("", str(within(path, roots))) for path in paths[: most + 1])
    return listed([*shown, *[""] * (len(paths) - most - 1)], most)


def worth_showing(findings: Iterable[Finding], verbose: bool = False) -> list[Finding]:
    """A backend's findings. Those that need no action appear only under `detect -v`."""
    return [finding for finding in findings if verbose or finding.code not in _NEED_NO_ACTION]


def show_hazards(findings: Sequence[Finding], verbose: bool, roots: Sequence[Path] | None) -> None:
    """Prints findings. A note is left out, unless it says why there is nothing else to show."""
    shown = [f for f in findings if verbose or f.severity != "note" or f.code in _ANSWERS]
    for finding in shown:
        click.echo()
        show_finding(finding, False, roots, ALL if verbose else 4)
    if not shown:
        click.echo("\nNo hazards found.")


def show_finding(
    finding: Finding, err: bool = True, roots: Sequence[Path] | None = None, most: int = 4
) -> None:
    """Prints a finding. With `roots`, the folders that were named, its files are listed too."""
    label = click.style(f"{finding.severity}:", fg=_COLOURS[finding.severity], bold=True)
    code = click.style(f"[{finding.code}]", dim=True)
    if finding.code == Code.NOT_OFFERED:
        click.echo(f"{label} {finding.message}; {finding.fix} {code}", err=err)
        return
    lines = [f"{label} {printable(finding.message)} {code}"]
    lines += [f"  {printable(line)}" for line in finding.evidence]
    if finding.files and (roots or len(finding.files) > 1):
        lines += (f"  {line}" for line in wrap(f"in {file_list(finding.files, roots or (), most)}"))
    lines.append(f"  {click.style('fix:', bold=True)} {printable(finding.fix)}")
    click.echo("\n".join(lines), err=err)


def show_origin(origin: Origin | None) -> None:
    if origin:
        click.echo(f"Project  {printable(origin)}", err=True)


def failure(error: Exception) -> BlasprobeError:
    """What to tell the user of any exception. On request, its traceback is printed."""
    if is_debugging():
        sys.excepthook(type(error), error, error.__traceback__)
    known = explained(error)
    if known.finding.code == INTERNAL_ERROR and (limit := memory_limit()):
        message = f"blasprobe failed under a memory limit of {limit >> 20} MB"
        return MachineFailed(message, fix=MORE_MEMORY, evidence=[known.finding.message])
    return known


def describe(backend: Backend) -> str:
    """A backend in one line."""
    name = " ".join(filter(None, [backend.vendor, backend.version]))
    name += f" on {printable(backend.forwards_to)}" if backend.forwards_to else ""
    known = filter(None, [name, backend.interface, backend.threading, backend.linkage])
    status = "ABI proven" if backend.status == "proven" else backend.status
    return f"{click.style(backend.id, bold=True)} ({', '.join(known)}; {status})"


@contextlib.contextmanager
def progress(title: str) -> Iterator[Progress]:
    """Yields `advance(done, total)`. A bar on a terminal; otherwise one line on stderr."""
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        click.echo(f"{title}...", err=True)
        yield lambda _done, _total: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(title), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def wrap(text: str, width: int = WIDTH - 2) -> list[str]:
    return textwrap.wrap(printable(text), width, break_long_words=False, break_on_hyphens=False)


def wrapped(label: str, text: str, dim: bool = False) -> None:
    """A label with text beside it, broken only at spaces."""
    lines = wrap(text, WIDTH - len(label))
    click.echo(label + click.style(("\n" + " " * len(label)).join(lines), dim=dim or None))


def show_written(
    backend: Backend, folder: Path, names: Collection[str], link_flags: Sequence[str], adapts: bool
) -> None:
    # Only the generators need these loaded.
    from blasprobe.generate import cautions

    for finding in cautions(backend):
        show_finding(finding)
    click.echo(f"Backend  {describe(backend)}")
    click.echo(f"Links    {printable(join_words(link_flags))}")  # on one line, to be pasted
    if adapts:
        wrapped("Adapts   ", "its names and return conventions to the standard ones")
    shown = {re.sub("^(include/|by-name/|(lib)?blasprobe_).*", r"\1*", name) for name in names}
    wrapped("Wrote    ", f"{folder}: {', '.join(sorted(shown))}")
