"""The store of answers: what it keeps, and what it survives."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from blasprobe.core import Code, Finding, LinkLine, Needed
from blasprobe.host import encoding, inputs, memory
from blasprobe.host.system import posix
from tests.support.memory import settle


@pytest.fixture
def entries(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/blasprobe/memory"


def is_recalled(request=0, *paths):
    ran = []

    def work(_):
        ran.append(inputs.consulted(*paths))
        return "right"

    assert memory.remembered("the answer", request, work) == "right"
    return not ran


def test_records_come_back_as_they_were():
    line = LinkLine((Path("m"), "m"), grouped=1, needed=(Needed(Path("a\udcff\n"), Path("/")),))
    finding = Finding(Code.PAIRED, "note", "a\n\nb", "", cause="kept")
    value = [line, {Path("a"): finding}, frozenset("a"), None, 0.5, {"path": ()}]
    restored = encoding.loads(encoding.dumps(value))
    assert repr(restored) == repr(value)
    assert restored[1][Path("a")].code is Code.PAIRED
    assert restored[1][Path("a")].cause == "kept"


@pytest.mark.parametrize("tag", ["os:system", "blasprobe.host.process:run"])
def test_only_records_are_made(tag):
    with pytest.raises((ValueError, TypeError)):
        encoding.loads(f'[]\n{{"{tag}": [["true"]]}}'.encode())


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: entry.write_bytes(b""),
        lambda entry: entry.write_bytes(entry.read_bytes()[:-9]),
        lambda entry: entry.write_bytes(entry.read_bytes().replace(b"right", b"wrong")),
        lambda entry: entry.chmod(0o666),
        lambda entry: os.utime(entry, (0, time.time() - memory.LONGEST_LIFE - 9)),
        lambda entry: (entry.unlink(), os.mkfifo(entry)),
    ],
)
def test_a_doubtful_entry_is_replaced(entries, damage):
    assert not is_recalled()
    damage(*entries.iterdir())
    assert [is_recalled(), is_recalled()] == [False, True]


def test_another_requests_entry_is_not_believed(entries):
    is_recalled(1), is_recalled(2)
    one, other = entries.iterdir()
    one.replace(other)
    assert not is_recalled(1) and not is_recalled(2)


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_a_cache_that_cannot_be_written_changes_nothing(entries, depth):
    obstacle = [entries, *entries.parents][depth]
    obstacle.parent.mkdir(parents=True, exist_ok=True)
    obstacle.write_text("")
    assert not is_recalled() and not is_recalled()


def test_a_removed_working_folder_changes_nothing(entries, tmp_path, monkeypatch):
    (gone := tmp_path / "gone").mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    assert not is_recalled()


def test_entries_are_bounded_in_number_and_age(entries, monkeypatch):
    monkeypatch.setattr(memory, "MOST_ENTRIES", 3)
    is_recalled()
    os.utime(old := next(entries.iterdir()), (0, 0))
    is_recalled(1)
    assert not old.exists()
    for request in range(9):
        is_recalled(request)
    assert len(list(entries.iterdir())) == 3


def test_callers_may_race(entries, monkeypatch):
    monkeypatch.setattr(memory, "MOST_ENTRIES", 2)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(is_recalled, [0, 1, 2] * 40))


def test_another_host_or_processor_has_its_own_answers(entries, monkeypatch):
    is_recalled()
    system, _, *rest = os.uname()
    monkeypatch.setattr(os, "uname", lambda: (system, "node2", *rest))
    assert not is_recalled()
    monkeypatch.setattr(posix, "_processor", lambda: "flags: sse2")
    assert not is_recalled()


def test_a_file_that_changed_during_the_work_is_not_remembered(entries, tmp_path):
    def work(_):
        (tmp_path / "file").write_text("")
        inputs.consulted(tmp_path / "file")

    memory.remembered("the answer", 0, work)
    assert not entries.exists()


@pytest.mark.parametrize("path", ["a\0b", "/a" * 2000], ids=["null", "deep"])
def test_an_impossible_path_changes_nothing(entries, path):
    assert not is_recalled(0, path)


def test_an_answer_rests_on_all_that_its_parts_do(entries, tmp_path):
    file, runs = tmp_path / "missing/file", []
    assert not is_recalled(0, file)
    for _ in range(2):
        memory.remembered("the whole", 0, lambda _: runs.append(is_recalled(0, file)))
    file.parent.mkdir()
    memory.remembered("the whole", 0, lambda _: runs.append(is_recalled(0, file)))
    assert runs == [True, False]


@pytest.mark.parametrize("target", ["link", "./link", "link/below", "../{}/link/"])
def test_links_may_form_a_loop(entries, tmp_path, target):
    (link := tmp_path / "link").symlink_to(target.format(tmp_path.name))
    settle()
    assert [is_recalled(0, link / "a", link), is_recalled(0)] == [False, True]
    link.unlink()
    assert not is_recalled(0)
