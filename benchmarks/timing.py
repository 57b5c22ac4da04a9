"""Clocks for a call and for a whole process."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

SPECS = Path(__file__).parents[1] / "specs"


def shortest(job, tries=1):
    """The seconds of the quickest of some calls, and the last one's answer."""
    times = []
    for _ in range(tries):
        began = time.perf_counter()
        answer = job()
        times.append(time.perf_counter() - began)
    return min(times), answer


def seconds(job, tries=1):
    return shortest(job, tries)[0]


class Usage(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def python(*words, tries=1, folder=None, **environment):
    """A Python process from start to end, with its peak memory."""

    def once():
        silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        child = subprocess.Popen([sys.executable, *map(str, words)], cwd=folder, env=os.environ | environment, **silent)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise RuntimeError(f"this failed: python {' '.join(map(str, words))}")
        return usage.ru_maxrss / 1024

    return Usage(*shortest(once, tries))


def tabplan(*words, **options):
    return python("-m", "tabplan_spec", *words, **options)
