"""The files that the real loader tries for a driver, since a backend may open any."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from blasprobe.host import inputs
from blasprobe.host.limits import has_file_size_limit
from blasprobe.host.process import Outcome
from blasprobe.platforms import System, default_system, ldso

_LARGEST = 4 << 20  # call_server.py lets no file grow beyond this


def with_loader_log(
    folder: Path, run: Callable[[Mapping[str, str]], Outcome], system: System | None = None
) -> Outcome:
    """Records what a driver loads. `run` starts it in this scratch folder, with added variables."""
    log = folder / f"loader-{os.urandom(4).hex()}"
    variables = ldso.log_variables(log)
    can_watch = inputs.is_recording() and (system or default_system()).logs_its_search
    if not can_watch or has_file_size_limit() or variables.keys() & os.environ.keys():
        inputs.doubt("the loader cannot be watched")
        return run({})
    outcome = run(variables)
    logs = [path.read_bytes() for path in folder.glob(f"{log.name}.*")]
    if not logs or not all(text.endswith(b"\n") and len(text) < _LARGEST for text in logs):
        inputs.doubt("the loader did not list all the files that it tried")
    if ldso.logged_files(os.fsencode(outcome.stdout)):  # where it writes if it can make no file
        inputs.doubt("the loader could not make its log")
        return run({})
    for text in logs:
        inputs.consulted(*(os.path.join(folder, name) for name in ldso.logged_files(text)))
    return outcome
