import os
import platform
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("fixtures", "tests.support")
pytest_plugins = ["tests.support.foreign"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# cmake, ninja, meson and blasprobe are the ones installed beside the tests' interpreter.
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

# A backend's idle threads spin before they sleep, on the cores that other workers need.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
os.environ.setdefault("KMP_BLOCKTIME", "0")

# A run in the background inherits an ignored SIGINT, as would the children that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the tests out of the user's own cache folder.

    No test gets an answer that another left in the memory, since PYTEST_CURRENT_TEST differs.
    """
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


def pytest_collection_modifyitems(config, items):
    # Once JAX has run, a worker is large and has threads, and should fork no more.
    items.sort(key=lambda item: item.path.parent.name in ("frameworks", "jax", "torch"))
    if platform.machine() != "x86_64":
        elsewhere = [
            item
            for item in items
            if item.get_closest_marker("x86_64") or "wine" in item.fixturenames
        ]
        config.hook.pytest_deselected(items=elsewhere)
        items[:] = [item for item in items if item not in elsewhere]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("BLASPROBE_TEST_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"a skip fails in CI: {report.longrepr[2]}"
    return report
