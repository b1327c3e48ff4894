"""Outputs, scratch folders and the memory behave alike on every system."""

import itertools
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from blasprobe.core import BadInput, quoting
from blasprobe.core.safe_paths import refuse_unsafe
from blasprobe.host import inputs, memory, system
from blasprobe.host.output import MARK, Owner, recover, write_files
from blasprobe.host.scratch import scratch_folder

OWNER = Owner("test", list)


@pytest.fixture(autouse=True)
def without_links(monkeypatch):
    """tests/host has the update that uses them."""
    monkeypatch.setattr(system, "HAS_LINKS", False)


def write(folder, version, **options):
    text = f"{MARK}\n\r\n\x1a{version}".encode()
    files = dict.fromkeys(["a", "sub/b", f"{version}/own"], text)
    write_files(folder, files, owner=OWNER, **options)
    return files


def tree(folder):
    return {
        path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


def test_an_update_writes_its_bytes_and_removes_what_it_outdates(tmp_path):
    write(tmp_path, "old")
    files = write(tmp_path, "new")
    assert {name: data for name, data in tree(tmp_path).items() if name[0] != "."} == {
        **files,
        "new": False,
        "sub": False,
    }


def test_a_death_at_each_step_mixes_nothing_and_is_undone(tmp_path, monkeypatch):
    folder, replace, steps = tmp_path / "out", system.replace, itertools.count()
    write(folder, "old")
    old = tree(folder)

    def replace_after_a_copy(source, path):
        copy = tmp_path / str(next(steps))
        shutil.copytree(folder, copy, ignore=lambda *_: [".lock"], copy_function=shutil.copy)
        replace(source, path)

    with monkeypatch.context() as patch:
        patch.setattr(system, "replace", replace_after_a_copy)
        write(folder, "new")
    copies = [tmp_path / str(step) for step in range(next(steps))]
    assert len(copies) == 8
    for copy in copies:
        assert len({data for name, data in tree(copy).items() if data and name[0] != "."}) <= 1
        recover(copy)
        assert tree(copy) == old


def test_a_failed_check_brings_the_old_files_back(tmp_path):
    write(tmp_path, "old")
    old = tree(tmp_path)
    with pytest.raises(ZeroDivisionError):
        write(tmp_path, "new", check=lambda: 1 / 0)
    assert tree(tmp_path) == old


def test_a_file_in_use_gives_all_or_nothing(tmp_path):
    write(tmp_path, "old")
    old = tree(tmp_path)
    with open(tmp_path / "sub/b", "rb"):
        if system.NAME == "windows":
            with pytest.raises(BadInput, match=r"replace .*sub\\b: another program has it open"):
                write(tmp_path, "new")
            assert tree(tmp_path) == old
        else:
            assert write(tmp_path, "new").items() <= tree(tmp_path).items()


def test_writers_to_one_folder_take_turns(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: write(tmp_path, f"v{n}"), range(8)))
    assert len({data for name, data in tree(tmp_path).items() if data and name[0] != "."}) == 1
    assert [path.name for path in tmp_path.glob(".*")] == [OWNER.inventory]


def test_an_abandoned_scratch_folder_goes_and_one_in_use_stays(tmp_path):
    (tmp_path / ".blasprobe-scratch-0/sub").mkdir(parents=True)
    with scratch_folder(tmp_path) as first:
        (first / "file").touch()
        with scratch_folder(tmp_path / ".." / tmp_path.name):
            assert (first / "file").exists()
    assert tree(tmp_path) == {}


def test_the_memory_notices_a_change_that_keeps_size_and_date(tmp_path, monkeypatch):
    def is_recalled():
        time.sleep(0.1)  # a stamp that is newer is not trusted
        ran = []
        paths = (file, tmp_path / "absent/file")
        memory.remembered("the answer", 0, lambda _: ran.append(inputs.consulted(*paths)))
        return not ran

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (file := tmp_path / "my file").write_text("1")
    assert [is_recalled(), is_recalled()] == [False, True]
    before = file.stat()
    file.write_text("2")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert [is_recalled(), is_recalled()] == [False, True]
    (tmp_path / "absent").mkdir()
    assert not is_recalled()


def test_this_systems_own_paths_can_go_into_a_build(tmp_path):
    refuse_unsafe([tmp_path / "my blas"])
    assert Path(quoting.cmake(tmp_path)[1:-1]) == tmp_path
    assert "\\" not in quoting.cmake(tmp_path)
    with pytest.raises(BadInput, match="holds ';'"):
        refuse_unsafe([tmp_path / "a;b"])
