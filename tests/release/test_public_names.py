"""Whatever a release made public is still there. VERSION.txt lists it."""

from pathlib import Path

import pytest

from tests.support import runtimes
from tests.support.real import debian
from tools import public_names


@pytest.fixture(scope="module")
def today(tmp_path_factory):
    debian("openblas-pthread/libopenblas.so")
    runtime = runtimes.runtime(tmp_path_factory, "openblas")
    return public_names.sections(tmp_path_factory.mktemp("public"), runtime)


@pytest.mark.parametrize(
    "listing", sorted(Path(__file__).parent.glob("*.txt")), ids=lambda p: p.stem
)
def test_no_released_name_is_lost_or_changed(listing, today):
    blocks = [block.splitlines() for block in listing.read_text().strip().split("\n\n")]
    released = {title.removeprefix("# "): set(names) for title, *names in blocks}
    assert released.keys() == today.keys()
    assert all(released.values())
    lost = {title: sorted(names - today[title]) for title, names in released.items()}
    assert not any(lost.values()), lost
