"""The commit, the processor and the BLAS kernels that a record names."""

import platform
import re
import shutil
import subprocess
from pathlib import Path

from threadpoolctl import threadpool_info

from study.languages import ROOT

CPU_MODEL_KEYS = ("cpu family", "model", "CPU implementer", "CPU part")  # of x86, then of Arm
CODE_PATHS = ("src", "experiments", "Makefile", "requirements.txt", ":!experiments/results")


def _run_git(*arguments: str) -> str:
    result = subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, text=True)
    return result.stdout.strip()


def get_commit() -> str:
    """Return the checked-out commit, marked if the code differs from it, or "" without git."""
    if not shutil.which("git"):
        return ""
    is_dirty = bool(_run_git("status", "--porcelain", "--", *CODE_PATHS))
    return _run_git("rev-parse", "--short=12", "HEAD") + "-dirty" * is_dirty


def get_processor() -> str:
    """Return its name, family and model, since a virtual machine gives many chips one name."""
    text = path.read_text() if (path := Path("/proc/cpuinfo")).exists() else ""
    values = dict(re.findall(r"^(.*?)\s*: (.*)", text, re.MULTILINE))
    details = [f"{key} {values[key]}" for key in CPU_MODEL_KEYS if key in values]
    return ", ".join([values.get("model name", platform.machine()), *details])


def get_blas_kernels() -> str:
    """Return the kernels behind NumPy's and SciPy's products, which differ in rounding."""
    kernels = {
        " ".join(filter(None, map(pool.get, ("internal_api", "version", "architecture"))))
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    return ", ".join(sorted(kernels))
