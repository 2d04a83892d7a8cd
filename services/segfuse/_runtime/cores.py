"""How many cores there are to work on."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
QUOTA_FILES = ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]  # versions 2 and 1


def available_cores() -> int:
    """The cores that this process may run on, or fewer if its container's quota pays for fewer."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_quotas()])


@cache
def _quotas() -> list[int]:
    """Of our cgroup and those above it. Celery and joblib read them too, but import slowly."""
    own = OWN_CGROUPS.read_text() if OWN_CGROUPS.exists() else ""
    group, quotas = Path(own.partition("0::/")[2].partition("\n")[0]), []
    for folder in (group, *group.parents):
        for names in QUOTA_FILES:
            with suppress(OSError, ValueError):  # no such file, or `max`
                text = " ".join((CGROUPS / folder / name).read_text() for name in names)
                quota, period = map(int, text.split())
                quotas += [math.ceil(quota / period)] if quota > 0 else []
    return quotas
