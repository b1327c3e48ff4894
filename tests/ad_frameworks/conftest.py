import pytest

from tests.support import runtimes


@pytest.fixture(autouse=True)
def on_openblas(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("BLASPROBE_AD", str(runtimes.runtime(tmp_path_factory, "any")))
