"""What the files that serve a program's calls are: their vendor and their ABI."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from blasprobe import catalog, detect
from blasprobe.binary import Binary, per_binary
from blasprobe.core import Backend, BadInput, Mangling, Scope, Target
from blasprobe.detect import apply_text_rules
from blasprobe.platforms import Loader
from blasprobe.platforms.toolchain import Toolchain
from blasprobe.program import stand_ins, symbols
from blasprobe.program.records import File, Provider, Use, found
from blasprobe.shim import as_standard


class Providers:
    """Identifies providers, and probes each set of files once. Only `for_swap` does it probe a
    library that calls its own copy of some routines, and serves no other file."""

    def __init__(self, target: Target, for_swap: bool) -> None:
        self._target, self.for_swap = target, for_swap
        self._toolchain = Toolchain(target)
        self._discovered = functools.cache(self._discover)
        self._components = functools.cache(self._components_of)
        self._alone = functools.cache(self._with_own_kernels)

    def identify(self, uses: Sequence[Use], loader: Loader) -> tuple[Provider, ...]:
        scopes: dict[Path, tuple[File, tuple[File, ...]]] = {}
        served: dict[Path, list[Use]] = {}
        for use in uses:
            if use.provider and not use.internal:
                served.setdefault(use.provider.path, []).append(use)
            for file in use.scope:
                if file is use.provider or file in use.rivals:
                    scopes.setdefault(file.path, (file, use.scope))
        providers = []
        for path, (file, scope) in scopes.items():
            own = served.get(path, ())
            called = {use.export(s): routine for use in own for s, routine in use.symbols.items()}
            callers = tuple(dict.fromkeys(use.caller.path for use in own))
            providers.append(self.of(file, scope, loader, called, callers))
        return tuple(providers)

    def of(
        self,
        file: File,
        scope: Sequence[File],
        loader: Loader,
        called: Mapping[str, str],
        callers: tuple[Path, ...],
    ) -> Provider:
        provider = Provider(file, called, callers, "", (), not symbols.is_blas(file.binary))
        if provider.serves_only_itself and not self.for_swap:
            return replace(provider, vendor=self.vendor_inside(file))
        behind = self._behind(file, scope, loader)
        vendor, backends = _in_front_of(behind) if behind else self._describe(file, scope)
        backends = (*backends, *_under_aliases(backends, called))
        return replace(provider, vendor=vendor, backends=backends, behind=behind)

    @staticmethod
    def vendor_inside(file: File) -> str:
        return _vendor_inside(file.binary)

    def _discover(self, files: tuple[Path, ...]) -> tuple[Backend, ...]:
        return detect.discover(Scope(libraries=files), self._target).backends

    def _components_of(self, path: Path) -> tuple[str, bool] | None:
        """The vendor of a file's routines, and whether they make a BLAS."""
        own = detect.find_components(Scope(libraries=(path,)), self._toolchain).components
        return (own[0].vendor.id, own[0].is_core) if own else None

    def _behind(self, file: File, scope: Sequence[File], loader: Loader) -> Backend | None:
        if not (width := catalog.facade_width(file.binary.defined)):
            return None
        path, present = file.entry.path or file.path, [other.entry for other in scope]
        entries = detect.behind_facade(path, loader, present)
        if len(parts := found(entries)) < len(entries):
            return None
        layers = _layers(parts[-1], found(detect.opened_by_facade(path, loader, present)))
        backends = self._discovered(tuple(map(_name_of, (*parts, *layers))))
        detect.refuse_undetermined(backends)
        backend = min(backends, key=lambda b: b.interface not in (width, None), default=None)
        if backend and backend.basis("interface") in (None, "guessed"):
            return backend.knowing("read", f"{file.path.name} is for that width", interface=width)
        return backend

    def _describe(self, file: File, scope: Sequence[File]) -> tuple[str, tuple[Backend, ...]]:
        generic = catalog.vendor().id
        if file.binary.kind != "shared":
            return generic, ()
        if stand_ins.is_stand_in(file.binary):
            assumed = stand_ins.backends_of(file.binary)
            described = self._in_sdk(file.binary) if self._target.run else {}
            return assumed[0].vendor, tuple(described.get(b.spelling, b) for b in assumed)
        try:
            vendor, is_core = self._components(file.path) or (None, False)
            beneath = [] if is_core else _beneath(file, scope)
            if not vendor and not beneath:
                return generic, ()
            core = beneath[-1] if beneath else file
            parts = [*([file] if vendor else []), *beneath, *_layers(core, scope)]
            backends = self._discovered(tuple(map(_name_of, parts)))
            if vendor and not backends:
                backends = self._alone(file.path)
        except BadInput:
            return generic, ()
        detect.refuse_undetermined(backends)
        if not self._toolchain.system.owns(core.binary) or core.binary.machines:
            backends = tuple(detect.as_read(backend, core.binary) for backend in backends)
        return vendor or generic, tuple(_with_guessed_width(b, core) for b in backends)

    def _in_sdk(self, library: Binary) -> dict[Mangling, Backend]:
        """The backends of a system's library, if that is the target and a stub describes it."""
        is_target = self._toolchain.system.owns(library)
        installed = detect.discover(Scope(), self._target).backends if is_target else ()
        own = (b for b in installed if b.usable and stand_ins.is_among(library, b.libraries))
        return {backend.spelling: backend for backend in own}

    def _with_own_kernels(self, path: Path) -> tuple[Backend, ...]:
        """A C interface that stands on no BLAS, such as GSL's."""
        own = detect.find_components(Scope(libraries=(path,)), self._toolchain).components
        sketch = detect.sketch(own[0], (), (), self._toolchain.machine)
        return tuple(detect.link_and_probe([sketch], self._toolchain))


def _name_of(file: File) -> Path:
    """A file's path as the loader found it, less the detour of each program's own run path."""
    path = file.entry.path or file.path
    return path.parent.resolve() / path.name if ".." in path.parts else path


@per_binary
def _vendor_inside(binary: Binary) -> str:
    vendor, sign = detect.identify(binary, catalog.STANDARD, whole=False)
    is_inside = " needs " not in sign.detail and " imports " not in sign.detail
    return vendor.id if is_inside else catalog.vendor().id


def _under_aliases(backends: Sequence[Backend], called: Mapping[str, str]) -> list[Backend]:
    """The standard backend again, for each plain mangling in which it is called."""
    used = {found[1] for name in called if (found := catalog.demangle(name, plain=True))}
    standard = (backend for backend in backends if backend.spelling == catalog.STANDARD)
    return [replace(b, spelling=m) for b in standard for m in catalog.PLAIN if m in used]


def _in_front_of(backend: Backend) -> tuple[str, tuple[Backend, ...]]:
    private = catalog.PRIVATE_MANGLINGS[backend.interface or "lp64"]
    manglings = (*catalog.facade_manglings(backend.interface), private)
    return backend.vendor, tuple(replace(as_standard(backend), spelling=m) for m in manglings)


def _with_guessed_width(backend: Backend, core: File) -> Backend:
    """Distributions keep one soname for each width, whichever vendor stands behind it."""
    soname = core.binary.soname or ""
    rules = catalog.vendor().soname_rules
    return apply_text_rules(backend, rules, soname, "guessed", f"its soname is {soname}")


def _beneath(file: File, scope: Sequence[File]) -> list[File]:
    """What a LAPACK or a C interface stands on, down to a BLAS. Nothing if there is none."""
    chain = []
    for lower in file.dependencies([other for other in scope if symbols.is_blas(other.binary)]):
        chain.append(lower)
        if "dgemm" in symbols.defined_in(lower.binary).values():
            return chain
    return []


def _layers(core: File, scope: Sequence[File]) -> list[File]:
    """The files beside a core without which it cannot be loaded, though it names none."""
    layers = [
        name for vendor in catalog.vendors().values() for names in vendor.layers for name in names
    ]
    beside = (
        file for file in scope if file.path.parent == core.path.parent and file.path != core.path
    )
    return [file for file in beside if any(name in file.path.name for name in layers)]
