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


# A child starts with its parent's peak memory, so a small process stands between.
_WATCH = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def python(*words, tries=1, folder=None, **environment):
    """A Python process from start to end, with its peak memory."""
    command = [sys.executable, "-c", _WATCH, sys.executable, *map(str, words)]
    printed = (subprocess.check_output(command, cwd=folder, env=os.environ | environment) for _ in range(tries))
    return min(Usage(*map(float, line.split())) for line in printed)


def tabplan(*words, **options):
    return python("-m", "tabplan_spec", *words, **options)
