"""Runs each GoogleTest suite as one pytest case, so that all tests share one runner."""

import re
import subprocess
import warnings
from pathlib import Path

import pytest

import braze

BINARIES = Path(braze.__file__).parent / "lib"


def suites():
    for program in ("braze_tests", "braze_frontend_tests"):
        listing = subprocess.check_output([BINARIES / program, "--gtest_list_tests"], text=True)
        for suite in re.findall(r"^(\S+)\.(?:\s|$)", listing, re.MULTILINE):
            yield pytest.param(program, suite, id=suite)


@pytest.mark.parametrize(("program", "suite"), list(suites()))
def test_suite(program, suite):
    command = [BINARIES / program, f"--gtest_filter={suite}.*"]
    run = subprocess.run(command, stdout=subprocess.PIPE, text=True, errors="replace")
    print(run.stdout)
    if run.returncode != 0:
        pytest.fail(f"{program} ended with status {run.returncode}", pytrace=False)
    for reason, name in re.findall(r"^(.*)\n+\[  SKIPPED \] (\S+) \(", run.stdout, re.MULTILINE):
        warnings.warn(f"{name} was skipped: {reason}", stacklevel=1)
