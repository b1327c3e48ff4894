"""The options that every command with a backend shares."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

from blasprobe import project
from blasprobe.cli import render
from blasprobe.core import APIS, Backend, Criteria, Finding, Scope, Target
from blasprobe.core.templates import load_template
from blasprobe.host import process, system
from blasprobe.platforms.offers import refuse_unless_offered

Command = Callable[..., None]


@dataclass(frozen=True)
class Request:
    scope: Scope
    given: Criteria  # on the command line
    target: Target
    reads_project: bool

    @functools.cached_property
    def lookup(self) -> project.Lookup:
        found = project.look_up(Path()) if self.reads_project else project.Lookup()
        for finding in found.findings:
            render.show_finding(finding)
        return found

    @functools.cached_property
    def asked(self) -> Criteria:
        """The options over the project's choice, which is named. The ID may still be `fastest`."""
        criteria = project.with_project(self.given, self.scope, self.lookup.file)
        render.show_origin(criteria.origin)
        return criteria

    @functools.cached_property
    def criteria(self) -> Criteria:
        return self.resolved(self.asked)

    def resolved(
        self,
        criteria: Criteria,
        report: Callable[[Finding], None] = render.show_finding,
        pairs: bool = True,
    ) -> Criteria:
        """The criteria, with the winner's ID in place of `fastest`."""
        if not criteria.wants_fastest:
            return criteria
        refuse_unless_offered("bench", self.target, "the backend `fastest`")
        from blasprobe.bench import Contest

        contest = Contest.among(self.scope, criteria, self.target, pairs)
        if not (known := contest.known_winner()):
            with render.progress(f"Racing {len(contest.backends)} backends") as advance:
                race = contest.run(advance)
            for finding in race.findings:
                report(finding)
            known = contest.winner(race)
        winner, note = known
        report(note)
        return replace(criteria, id=winner)

    def choose(self, **changes: Any) -> Backend:
        """The one backend to use, with whatever the user should know of it shown."""
        from blasprobe import detect

        criteria = self.resolved(replace(self.asked, **changes))
        backend = detect.choose(self.scope, criteria, self.target, render.show_finding)
        for finding in render.worth_showing(backend.findings):
            render.show_finding(finding)
        return backend


class NonEmptyPath(click.Path):
    """An empty word is most often an unset shell variable, and must not mean this folder."""

    def __init__(self, *, folder: bool) -> None:
        super().__init__(path_type=Path, readable=False)
        self.name = "dir" if folder else "file"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        _refuse_blank(value, param, ctx)
        try:
            return super().convert(system.typed_path(str(value)), param, ctx)
        except ValueError as error:
            self.fail(str(error), param, ctx)


class NonEmptyText(click.types.StringParamType):
    """An unset variable must not turn a requirement into none."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        _refuse_blank(value.replace(",", ""), param, ctx)
        return value


def _refuse_blank(value: object, param: click.Parameter | None, ctx: click.Context | None) -> None:
    if not str(value).strip():
        raise click.BadParameter("it is empty; is a variable unset?", ctx, param)


def _words(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[str, ...]:
    if text is None:
        return ()
    _refuse_blank(text, param, ctx)
    try:
        return system.split_command(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


def _completing(options: Callable[[], list[str]]) -> Callable[..., list[str]]:
    return lambda _ctx, _param, start: [word for word in options() if word.startswith(start)]


def _ids() -> list[str]:
    from blasprobe import detect

    return [backend.id for backend in detect.discover(Scope(), Target(run=False)).backends]


def _vendors() -> list[str]:
    from blasprobe import catalog

    return sorted(catalog.vendors())


def _requirements() -> list[str]:
    from blasprobe import catalog

    return [*APIS, *sorted(catalog.routines_of("blas") | catalog.routines_of("lapack"))]


def _choice(*words: str) -> click.Choice[str]:
    return click.Choice(words, case_sensitive=False)


_FOLDER, _FILE = NonEmptyPath(folder=True), NonEmptyPath(folder=False)
_BACKEND_OPTIONS = [
    click.option("--prefix", type=_FOLDER, multiple=True, help="Look only here. Repeatable."),
    click.option("--lib", type=_FILE, multiple=True, help="Use exactly these files. Repeatable."),
    click.option("--from", "saved", type=_FILE, help="Use the backend in this backend.json."),
    click.option(
        "--backend",
        "backend_id",
        type=NonEmptyText(),
        metavar="ID",
        shell_complete=_completing(_ids),
        help="An ID from `blasprobe detect`, or `fastest`.",
    ),
    click.option(
        "--vendor",
        type=NonEmptyText(),
        metavar="NAME",
        shell_complete=_completing(_vendors),
        help="Only this vendor's.",
    ),
    click.option(
        "--min-version", type=NonEmptyText(), metavar="VERSION", help="Only this version or later."
    ),
    click.option("--interface", type=_choice("lp64", "ilp64"), help="32-bit or 64-bit integers."),
    click.option(
        "--static/--shared", default=None, help="Only archives, or only shared libraries."
    ),
    click.option(
        "--threading",
        type=_choice("sequential", "pthreads", "openmp", "tbb"),
        help="Only this kind of threads.",
    ),
    click.option(
        "--require",
        type=NonEmptyText(),
        metavar="WHAT",
        multiple=True,
        shell_complete=_completing(_requirements),
        help="blas, cblas, lapack, lapacke, or a routine such as cheev. Repeatable.",
    ),
    click.option(
        "--no-project", is_flag=True, help="Ignore the choice in pyproject.toml or blasprobe.toml."
    ),
]
_TARGET_OPTIONS = [
    click.option(
        "--cc", metavar="COMMAND", callback=_words, help="The C compiler. Default: $CC, or cc."
    ),
    click.option("--sysroot", type=_FOLDER, help="The target's root folder."),
    click.option(
        "--emulator", metavar="COMMAND", callback=_words, help="Runs the target's programs."
    ),
    click.option("--no-run", is_flag=True, help="Read and link, but run no library's code."),
]


def _with(options: Sequence[Callable[[Command], Command]], command: Command) -> Command:
    return functools.reduce(lambda inner, option: option(inner), reversed(options), command)


def target_options(command: Command) -> Command:
    """Passes `target` to the command."""

    @functools.wraps(command)
    def wrapper(
        cc: tuple[str, ...],
        sysroot: Path | None,
        emulator: tuple[str, ...],
        no_run: bool,
        **rest: Any,
    ) -> None:
        target = Target(cc, sysroot and sysroot.absolute(), emulator, not no_run)
        refuse_unless_offered(click.get_current_context().command.name or "", target)
        command(target=target, **rest)

    return _with(_TARGET_OPTIONS, wrapper)


def backend_options(command: Command) -> Command:
    """Passes `request` to the command."""

    @functools.wraps(command)
    def wrapper(target: Target, static: bool | None, no_project: bool, **rest: Any) -> None:
        scope = Scope(rest.pop("prefix"), rest.pop("lib"), rest.pop("saved"))
        criteria = Criteria(
            id=rest.pop("backend_id"),
            linkage=None if static is None else "static" if static else "shared",
            min_version=rest.pop("min_version"),
            **{name: rest.pop(name) for name in ("vendor", "interface", "threading", "require")},
        )
        command(request=Request(scope, criteria, target, not no_project), **rest)

    return _with(_BACKEND_OPTIONS, target_options(wrapper))


output_folder = click.option("-o", "--output", type=_FOLDER, required=True, help="Write here.")
replace_backend = click.option(
    "--replace",
    is_flag=True,
    help="Change the folder's backend even if what was built on it may stop working.",
)
native_names = click.option(
    "--native-names", is_flag=True, help="Link the backend's own names and conventions, unadapted."
)


def compile_meanwhile(*templates: str) -> None:
    """Jinja2 is slow to import and to compile, and choosing a backend is largely waiting."""
    for name in templates:
        process.meanwhile(functools.partial(load_template, name))
