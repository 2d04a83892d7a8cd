"""A first run shares its compiling with helper processes, and never depends on them."""

import json
import os
import subprocess
import sys
import time
from collections import namedtuple
from pathlib import Path

import numba
import numpy as np
import pytest

from segfuse._runtime import ahead
from segfuse._runtime.jit import read_only

KERNELS = "from segfuse._runtime.jit import kernel\n" + "".join(
    f"@kernel\ndef {name}(number):\n    return number + 1\n" for name in ("first", "last")
)
# As users write it: with no guard, so that multiprocessing would run it again.
SCRIPT = """\
import os, {first}, setting
from segfuse._runtime import ahead
from kernels import first, last
ahead.HELPER = "import setting; setting.ahead.Popen = None; " + ahead.HELPER
{before}
first(0)
{between}
print(last(1), len(last.stats.cache_hits))
"""
SETTING = """\
import pathlib
from segfuse._runtime import ahead
ahead.CALLS, ahead.available_cores = pathlib.Path("calls"), lambda: 2
"""
START = "ahead.is_compiled_elsewhere(first.py_func, [ahead.types.int64])"
WINDOWS = "import os, sys; del os.fork, os.register_at_fork; sys.modules['fcntl'] = None"
Pair = namedtuple("Pair", "one other")


def run(folder, before="", between="", first="sys"):
    """Gives the last kernel's result, and whether a helper compiled it."""
    (folder / "kernels.py").write_text(KERNELS)
    (folder / "setting.py").write_text(SETTING)
    (folder / "calls").write_text('["kernels:first", "int64"]\n["kernels:last", "int64"]\n')
    (folder / "script.py").write_text(SCRIPT.format(before=before, between=between, first=first))
    command, pipe = [sys.executable, "script.py"], subprocess.PIPE
    env = os.environ | {"NUMBA_CACHE_DIR": "cache"}
    with subprocess.Popen(
        command, cwd=folder, env=env, stdout=pipe, text=True, start_new_session=True
    ) as script:
        return script.communicate(timeout=60)[0].strip(), script.pid


def is_alive(group):
    listed = subprocess.check_output(["ps", "-A", "-o", "pgid=,stat="], text=True).splitlines()
    return any(int(pgid) == group and state[0] != "Z" for pgid, state in map(str.split, listed))


def assert_ends(group):
    deadline = time.monotonic() + 60
    while is_alive(group):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_helper_compiles_the_kernels_that_come_later_and_starts_no_other(tmp_path):
    said, group = run(tmp_path)
    assert said == "2 1"
    assert_ends(group)


def test_what_a_helper_fails_to_do_is_done_without_it(tmp_path):
    assert run(tmp_path, before="ahead.HELPER = 'raise SystemExit'")[0] == "2 0"


def test_of_many_first_runs_at_once_only_one_has_helpers(tmp_path):
    before = f"""ahead.HELPER = 'import time; time.sleep(99)'; {START}
os.wait() if os.fork() else {START}
print(len(ahead._helpers)); exit()"""
    assert run(tmp_path, before)[0].split() == ["0", "1"]


def test_a_system_like_windows_compiles_without_helpers(tmp_path):
    (tmp_path / "windows.py").write_text(WINDOWS)
    assert run(tmp_path, first="windows")[0] == "2 0"


def test_a_helper_is_stopped_when_its_parent_ends(tmp_path):
    assert_ends(run(tmp_path, "ahead.HELPER = 'import time; time.sleep(99)'", "exit()")[1])


def test_a_helper_ends_though_its_parent_is_killed(tmp_path):
    (tmp_path / "stall.py").write_text("import time; time.sleep(99)")
    before = f"""ahead._calls().insert(1, '["stall:kernel"]'); {START}; os.kill(os.getpid(), 9)"""
    assert_ends(run(tmp_path, before)[1])


@pytest.mark.parametrize(
    "argument",
    [
        *(1, 0.5, True, None, np.float32(1), (1, 2), (1, 0.5), Pair(1, 2)),
        *(np.ones((2, 3), bool), np.ones((2, 3)).T, np.ones(4)[::2], read_only(np.ones(2, "u1"))),
        Pair(np.ones(2, np.int8), (0.5, Pair(1, 2))),
    ],
)
def test_a_type_survives_its_text(argument):
    kind = numba.typeof(argument)
    assert ahead._type(json.loads(json.dumps(ahead._described(kind)))) == kind


def test_the_list_has_the_calls_of_a_default_run(tmp_path):
    script = Path(__file__).parents[2] / "scripts" / "list_kernels.py"
    subprocess.run([sys.executable, script, tmp_path / "calls"], check=True)
    assert (tmp_path / "calls").read_text() == ahead.CALLS.read_text(), f"run {script.name}"
