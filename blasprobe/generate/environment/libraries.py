"""All that an environment gives a linker: the facade, a script for each name, and the hooks."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from blasprobe import catalog, shim
from blasprobe.core import Backend, Rival
from blasprobe.generate import bundle, pkgconfig
from blasprobe.generate.environment import link_names
from blasprobe.generate.environment.vendor_names import vendor_names
from blasprobe.host.threads import thread_pool
from blasprobe.platforms import link_hooks, linker_script
from blasprobe.platforms.link_wrapper.settings import WrapperSettings
from blasprobe.platforms.toolchain import Toolchain

_ADOPTER = f"{link_hooks.FOLDER}/adopter.o"
_STATIC = f"{link_hooks.FOLDER}/static"
_WIDE_MARK = "USE64BITINT"


class Libraries(NamedTuple):
    files: dict[str, bytes]
    loaded: list[str]  # those of them that every program loads
    refusals: link_names.Refusals
    vendors_names: Sequence[str]


def libraries(
    backend: Backend, folder: Path, toolchain: Toolchain, rivals: Sequence[Rival]
) -> Libraries:
    lib = folder / "lib"
    facade = shim.Facade(backend, lib, toolchain)
    with thread_pool(1) as pool:
        building = pool.submit(facade.files)
        own = vendor_names(backend, facade, lib, toolchain)
        files = {_ADOPTER: facade.adopter(), **_for_static_links(backend, folder, toolchain)}
        stand_ins, linked_for = _stand_ins(backend, facade, folder, toolchain)
    files |= stand_ins
    # A linker that checks the facade's needs takes this for the anchor, and reads no further.
    files[f"{link_hooks.FOLDER}/{facade.anchor}"] = shim.empty_library(facade.anchor, toolchain)
    files |= {f"lib/{name}": code for name, code in (building.result() | own.files).items()}

    named = functools.partial(_as_in_script, folder=folder, toolchain=toolchain)
    refusals = link_names.refusals(backend, rivals, own.inputs)
    standard = linker_script.group(named([lib / facade.stubs, lib / facade.private]))
    scripts = {
        name: linker_script.refusal(name, reason) if reason else standard
        for name, reason in refusals.items()
    }
    for name, inputs in own.inputs.items():
        scripts[name] = linker_script.group(named(inputs), own.dispatchers.get(name))
    loader = toolchain.system.loader(toolchain.machine, toolchain.target.sysroot, inherit=False)
    vendors = catalog.vendors().values()
    settings = WrapperSettings(
        backend=backend.id,
        wide=backend.interface == "ilp64",
        lib=str(lib),
        names=list(scripts),
        served=[name for name, reason in refusals.items() if not reason],
        vendors_names=list(own.inputs),
        folders_of=_as_text(own.folders),
        dispatchers=_as_text(own.dispatchers),
        standard=str(lib / facade.standard),
        private=str(lib / facade.private),
        adopter=str(folder / _ADOPTER),
        static=str(folder / f"{_STATIC}.ld"),
        stand_ins=_as_text(linked_for),
        standard_sonames=list(catalog.standard_sonames()),
        blas_names="|".join(f"(?:{vendor.files})" for vendor in vendors if vendor.files),
        own_conventions="|".join(v.files for v in vendors if v.files and v.own_conventions),
        wide_names=link_names.WIDE_NAMES,
        wide_mark=_WIDE_MARK,
        run_paths=list(map(str, [folder / link_hooks.FOLDER, lib, *backend.run_paths])),
        system_folders=list(map(str, loader.system_folders())),
    )
    # A linker goes by the content, so a search for archives ends at these scripts too.
    for name, script in scripts.items():
        files |= {f"lib/{file}": script for file in toolchain.system.link_files(name)}
    files |= link_hooks.hook_files(folder, settings)
    loaded = [f"lib/{name}" for name in (facade.standard, facade.private, facade.anchor)]
    return Libraries(files, loaded, refusals, list(own.inputs))


def _as_text(paths: Mapping[str, Path]) -> dict[str, str]:
    return {name: str(path) for name, path in paths.items()}


def _as_in_script(
    inputs: Sequence[Path | str], folder: Path, toolchain: Toolchain
) -> list[Path | str]:
    """A linker takes the paths in a script that lies in its sysroot to start there."""
    is_inside = toolchain.on_target(folder) != folder
    return [toolchain.on_target(i) if is_inside and isinstance(i, Path) else i for i in inputs]


def _for_static_links(backend: Backend, folder: Path, toolchain: Toolchain) -> dict[str, bytes]:
    """A wholly static program has no other BLAS to keep apart from, and links the archives."""
    if backend.linkage == "shared":
        reason = f"the backend {backend.id} is a shared library; run gen-env with --static"
        name = pkgconfig.served_names(backend)[0]
        return {f"{_STATIC}.ld": linker_script.static_refusal(name, reason)}
    made = bundle.make_bundle(backend, toolchain, native_names=False)
    files = {f"{_STATIC}-{name}": made.files[name] for name in made.libraries}
    if backend.interface == "ilp64" and backend.spelling != catalog.facade_manglings("ilp64")[-1]:
        files[f"{_STATIC}-suffixed.a"] = shim.suffixed_names(backend)
    inputs = [*(folder / name for name in files), *made.line.inputs]
    script = linker_script.static_group(_as_in_script(inputs, folder, toolchain))
    return files | {f"{_STATIC}.ld": script}


def _stand_ins(
    backend: Backend, facade: shim.Facade, folder: Path, toolchain: Toolchain
) -> tuple[dict[str, bytes], dict[str, Path]]:
    """Libraries with the system's sonames, which keep the system's BLAS out of a process; and by
    soname, the file to link for each that the backend can stand behind.

    All are written for every backend, since a program that was linked to one must find it.
    """
    if backend.interface == "ilp64":
        return {}, {}
    own = shim.files_of(backend)
    vendors_inner = {n for file in own for n in file.needed} - {file.soname for file in own}
    vendors_inner -= catalog.vendor().standard_sonames.keys()
    standard = str(toolchain.on_target(folder / "lib" / facade.standard))
    system, files, linked = toolchain.system, {}, {}
    for soname, apis in catalog.standard_sonames().items():
        name = "lib/" + system.shared_file(f"blasprobe_as_{system.versioned_name(soname)}")
        path = str(toolchain.on_target(folder / name))
        fits = set(apis) <= set(backend.apis) and soname not in vendors_inner
        files[name] = shim.empty_library(soname if fits else path, toolchain, needs=standard)
        if fits:  # a linker records the soname of what it is given, and this one is the path
            linked[soname] = folder / link_hooks.FOLDER / Path(name).name
            files[str(linked[soname].relative_to(folder))] = shim.empty_library(path, toolchain)
    return files, linked
