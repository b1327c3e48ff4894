"""What DWARF says of the source files that call some functions. pyelftools reads it."""

from __future__ import annotations

import bisect
import inspect
import io
import os
from collections.abc import Iterator, Mapping, Set
from pathlib import Path
from typing import Any, Literal, NamedTuple

from blasprobe.binary.call_sites import call_sites
from blasprobe.binary.files import reading
from blasprobe.binary.reader import reopened, sections_of
from blasprobe.binary.records import Binary, Section
from blasprobe.host.files import map_file

LARGEST_SECTIONS = 128 << 20  # pyelftools holds them in memory
UNIT_BYTES_READ = 1 << 20  # of one file's units; that takes pyelftools a few seconds
_SYSTEM_FOLDER = Path("/usr/lib/debug")
_TRANSPARENT = {f"DW_TAG_{name}" for name in ("typedef", "const_type", "volatile_type")}
_TRANSPARENT |= {"DW_TAG_restrict_type", "DW_TAG_array_type"}
_INDIRECT = {"DW_TAG_pointer_type", "DW_TAG_reference_type"}
_SCOPES = {f"DW_TAG_{name}" for name in ("namespace", "subprogram", "lexical_block", "module")}
_VARIABLES = {"DW_TAG_variable", "DW_TAG_formal_parameter"}
_DEEPEST_TYPE = 16
_MERGED = "<artificial>"

Kind = Literal["integer", "real", "complex", "record", "void", "other"]
_ENCODINGS: Mapping[int, Kind] = {3: "complex", 4: "real", 5: "integer", 7: "integer"}


class Type(NamedTuple):
    kind: Kind
    size: int = 0
    indirect: bool = False  # it is passed by a pointer or a reference


class Prototype(NamedTuple):
    result: Type
    parameters: tuple[Type, ...]


class Unit(NamedTuple):
    """One compiled source file."""

    source: str
    producer: str  # the compiler, and with some compilers its options
    calls: frozenset[str]
    prototypes: Mapping[str, Prototype]  # of the functions that it declares, where it has them
    integer_sizes: frozenset[int]  # of its variables, if it is Fortran


def calling_units(binary: Binary, symbols: Set[str]) -> list[Unit]:
    """The units that call one of these imports. Unreadable debug information counts as none,
    since a file loads without it."""
    path = _debug_file(binary)
    if not path or not (sites := call_sites(binary, symbols)):
        return []
    from elftools.elf.elffile import ELFFile

    try:
        if binary.format == "pe":
            return list(_units(_dwarf_in_pe(binary), sites))
        with path.open("rb") as stream:
            return list(_units(ELFFile(stream).get_dwarf_info(False, False), sites))
    except MemoryError:
        raise
    except Exception:  # on forms that it does not know, pyelftools raises errors of every kind
        return []


def _dwarf_in_pe(binary: Binary) -> Any:
    """MinGW's compilers write DWARF too, in sections of the usual names."""
    from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo

    def section(name: str) -> Any:
        data = _contents(binary.path, sections_of(binary).get(name))
        return DebugSectionDescriptor(io.BytesIO(data), name, 0, len(data), 0) if data else None

    wanted = (name for name in inspect.signature(DWARFInfo).parameters if name.endswith("_sec"))
    sections = {name: section(f".{name.removesuffix('_sec')}") for name in wanted}
    return DWARFInfo(DwarfConfig(True, "x64", 8), **sections)


def _debug_file(binary: Binary) -> Path | None:
    """The binary's own file, or the one that its debug information was moved to."""
    sections, found = sections_of(binary), binary.path
    if ".debug_info" not in sections:
        found = next(filter(os.path.isfile, _separate_files(binary, sections)), found)
        if found == binary.path:
            return None
        with reopened(found) as elf:
            own, sections = sections, elf.sections()
        if _build_id(found, sections) != _build_id(binary.path, own):
            return None
    size = sum(section.size for name, section in sections.items() if name.startswith(".debug_"))
    return found if size <= LARGEST_SECTIONS else None


def _contents(path: Path, section: Section | None) -> bytes:
    with reading(path):
        return map_file(path)[section.offset : section.offset + section.size] if section else b""


def _build_id(path: Path, sections: Mapping[str, Section]) -> str:
    return _contents(path, sections.get(".note.gnu.build-id"))[16:].hex()


def _separate_files(binary: Binary, sections: Mapping[str, Section]) -> Iterator[Path]:
    """Where its debug information may be. Only a build ID shows that a file is of this build."""
    if build := _build_id(binary.path, sections):
        yield _SYSTEM_FOLDER / ".build-id" / build[:2] / f"{build[2:]}.debug"
        if link := _contents(binary.path, sections.get(".gnu_debuglink")).partition(b"\0")[0]:
            folder, name = binary.path.parent, os.path.basename(os.fsdecode(link))
            yield from (folder / name, folder / ".debug" / name)


def _units(dwarf: Any, sites: Mapping[int, str]) -> Iterator[Unit]:
    addresses, callers, without_code = sorted(sites), [], []
    for unit in dwarf.iter_CUs():
        spans = (
            addresses[bisect.bisect_left(addresses, start) : bisect.bisect_left(addresses, end)]
            for start, end in _ranges(dwarf, unit)
        )
        if calls := frozenset(sites[address] for span in spans for address in span):
            callers.append((unit, calls))
        elif not any(_ranges(dwarf, unit)):
            without_code.append(unit)
    # After GCC's link-time optimisation, the code is in one unit and its sources' types in others.
    merged = [calls for u, calls in callers if _text(u.get_top_DIE(), "DW_AT_name") == _MERGED]
    callers += ((unit, frozenset().union(*merged)) for unit in without_code if merged)
    room, producers = UNIT_BYTES_READ, set()
    for unit, calls in sorted(callers, key=lambda caller: caller[0].size):
        top = unit.get_top_DIE()
        producer = _text(top, "DW_AT_producer")
        room -= unit.size
        # Other options are the likeliest cause of another ABI, so each set is read once.
        if room >= 0 or producer not in producers:
            producers.add(producer)
            described = _described(top, producer, calls)
            # Of a unit without code, only a declaration shows that it makes the call.
            yield described._replace(producer="") if unit in without_code else described


def _ranges(dwarf: Any, unit: Any) -> Iterator[tuple[int, int]]:
    attributes = unit.get_top_DIE().attributes
    base = attributes["DW_AT_low_pc"].value if "DW_AT_low_pc" in attributes else 0
    if end := attributes.get("DW_AT_high_pc"):
        yield base, end.value + (0 if end.form.startswith("DW_FORM_addr") else base)
    elif ranges := attributes.get("DW_AT_ranges"):
        for entry in dwarf.range_lists().get_range_list_at_offset(ranges.value, unit):
            if hasattr(entry, "base_address"):
                base = entry.base_address
            else:
                start = 0 if entry.is_absolute else base
                if start + entry.begin_offset > 1:  # otherwise the linker dropped that code
                    yield start + entry.begin_offset, start + entry.end_offset


def _described(top: Any, producer: str, calls: frozenset[str]) -> Unit:
    from elftools.dwarf.descriptions import describe_attr_value

    language = top.attributes.get("DW_AT_language")
    is_fortran = bool(language) and "Fortran" in describe_attr_value(language, top, 0)
    prototypes, sizes = {}, set()
    for entry in _entries(top, is_fortran):
        if is_fortran and entry.tag in _VARIABLES and "DW_AT_artificial" not in entry.attributes:
            if (declared := _type_of(entry)).kind == "integer" and _text(entry, "DW_AT_name"):
                sizes.add(declared.size)
        elif not is_fortran and "DW_AT_declaration" in entry.attributes:
            name = _text(entry, "DW_AT_linkage_name") or _text(entry, "DW_AT_name")
            prototypes[name] = entry
    source = os.path.basename(_text(top, "DW_AT_name"))
    # A stub may stand between a declared name and the import.
    called = (name for name in prototypes if name and any(name in call for call in calls))
    declared_here = {name: _prototype(prototypes[name]) for name in called}
    return Unit(source, producer, calls, declared_here, frozenset(sizes))


def _entries(scope: Any, is_fortran: bool) -> Iterator[Any]:
    for entry in scope.iter_children():
        if is_fortran and _text(entry, "DW_AT_name") == "main":  # the compiler's own
            continue
        if is_fortran or entry.tag == "DW_TAG_subprogram":
            yield entry
        if entry.tag in _SCOPES and "DW_AT_declaration" not in entry.attributes:
            yield from _entries(entry, is_fortran)


def _prototype(function: Any) -> Prototype:
    parameters = (p for p in function.iter_children() if p.tag == "DW_TAG_formal_parameter")
    return Prototype(_type_of(function), tuple(map(_type_of, parameters)))


def _type_of(entry: Any) -> Type:
    indirect = False
    for _ in range(_DEEPEST_TYPE):
        if "DW_AT_type" not in entry.attributes:
            return Type("void", 0, indirect)
        entry = entry.get_DIE_from_attribute("DW_AT_type")
        if entry.tag in _INDIRECT and not indirect:
            indirect = True
        elif entry.tag not in _TRANSPARENT:
            break
    size, encoding = map(entry.attributes.get, ("DW_AT_byte_size", "DW_AT_encoding"))
    kind = _ENCODINGS.get(encoding.value, "other") if encoding else "other"
    if entry.tag in ("DW_TAG_structure_type", "DW_TAG_class_type"):
        kind = "record"
    is_enumeration = entry.tag == "DW_TAG_enumeration_type"
    return Type("other" if is_enumeration else kind, size.value if size else 0, indirect)


def _text(entry: Any, name: str) -> str:
    value = entry.attributes[name].value if name in entry.attributes else None
    return value.decode(errors="replace") if isinstance(value, bytes) else ""
