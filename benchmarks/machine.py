"""Names the CPU, since the search's speed depends on its vector instructions."""

import os
import platform
import re
from pathlib import Path

import llvmlite.binding as llvm

_VECTOR_FEATURES = re.compile(r"sse4|avx|fma$|neon|sve|dotprod")


def description() -> str:
    features = llvm.get_host_cpu_features()
    vector = sorted(name for name, has in features.items() if has and _VECTOR_FEATURES.match(name))
    return (
        f"CPU: {os.cpu_count()} × {_model()} ({llvm.get_host_cpu_name()})\n"
        f"Vector instructions: {', '.join(vector)}"
    )


def _model() -> str:
    info = Path("/proc/cpuinfo")
    named = info.exists() and re.search(r"^model name\s*: (.*)", info.read_text(), re.M)
    return named[1] if named else platform.machine()
