"""Whether a new backend can take the place of the one that a folder was generated for."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from blasprobe import catalog
from blasprobe.core import Backend, BadInput, Code, Unsuitable, backend_json, listed
from blasprobe.host.output import is_generated
from blasprobe.platforms import system_of


def refuse_loss(
    folder: Path, backend: Backend, loaded_from_there: bool = False, flags_cached: bool = False
) -> None:
    """Raises if something that was built or configured on `folder` could stop working.

    With `loaded_from_there`, finished programs follow the folder. With `flags_cached`, a configured
    build keeps the options that it was given.
    """
    try:
        saved = backend_json.load(folder)[0] if is_generated(folder / "backend.json") else ()
    except BadInput as error:
        if error.finding.code == Code.SAVED_NEWER:
            raise
        return  # a damaged folder serves nothing, and generating again repairs it
    for old in saved[:1]:
        if losses := list(_losses(old, backend, loaded_from_there, flags_cached)):
            raise Unsuitable(
                Code.BACKEND_IN_USE,
                f"{folder} was generated for {old.id}, and what was built or configured on it "
                f"could stop working on {backend.id}",
                evidence=losses,
                fix="choose another folder with -o, or pass --replace and build those afresh",
            )


def _losses(old: Backend, new: Backend, routines_count: bool, flags_count: bool) -> Iterator[str]:
    if (before := system_of(old).title) != (after := system_of(new).title):
        yield f"{old.id} is for {before}, and {new.id} is for {after}"
    for fact in ("machine", "interface"):
        if (before := getattr(old, fact)) != (after := getattr(new, fact)):
            yield f"{old.id} is {before}, and {new.id} is {after}"
    if apis := [api for api in old.apis if api not in new.apis]:
        yield f"{new.id} has no {listed(apis)}"
    elif routines_count and (routines := sorted(old.routines - new.routines)):
        yield f"{new.id} lacks {listed(routines)}"
    vendor = catalog.vendor(old.vendor)
    if routines_count and old.vendor != new.vendor and vendor.link_names:
        yield f"{new.id} does not answer to the names of {vendor.title}"
    linker = system_of(new).linker
    needed = (
        word for word in linker.fixed_address + linker.no_relaxation if word in new.link_flags
    )
    if flags_count and (options := [option for option in needed if option not in old.link_flags]):
        yield f"{new.id} needs {listed(options)}, which a configured build does not pass"
    if flags_count and not linker.reads_scripts and _outside(new) != _outside(old):
        yield f"{new.id} needs other files and folders than a configured build passes"


def _outside(backend: Backend) -> object:
    """What pkg-config's flags depend on, where no script in the folder can stand for it."""
    is_archived = backend.linkage == "static"
    files = (backend.libraries, backend.support_libraries) if is_archived else ()
    folders = backend.run_paths if system_of(backend).has_run_paths else ()
    return files, folders, bool(backend.environment), backend.needs_adapters
