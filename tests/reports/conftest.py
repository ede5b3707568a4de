import os
import shutil
import subprocess

import pytest

import coordsim

SMALL = {"tasks.tasks": 16, "tasks.width": 8}


@pytest.fixture(scope="package")
def troubled_run():
    """Races, crashes, pauses and conflicts, and in the end a stall."""
    settings = {"tasks.tasks": 30, "tasks.width": 10, "faults.crash": "1h", "faults.pause": "3h"}
    return coordsim.run("demo", protocol="naive", agents=6, settings=settings, trace=True)


@pytest.fixture(scope="package")
def study():
    """read-then-write is unsafe, and it and compare-and-swap stall when an agent is lost."""
    claims = ["read-then-write", "compare-and-swap", "lease"]
    settings = SMALL | {"faults.halt": "2h"}
    return coordsim.compare("demo", claim=claims, agents=[1, 6], seeds=3, settings=settings, fuzz=False, jobs=1)


@pytest.fixture(scope="package")
def verdict():
    return coordsim.check("tiny", protocol="naive")


@pytest.fixture
def browser(tmp_path):
    """Gives what headless Chromium prints for a file, with no way to reach any host."""
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        pytest.skip("Chromium is not on PATH, so reports are not tested in a browser")
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path / 'chromium'}",
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]

    def dom(path, *more):
        words = [chromium, *flags, *more, "--dump-dom", path.as_uri()]
        return subprocess.run(words, capture_output=True, encoding="utf-8", check=True, timeout=180).stdout

    return dom
