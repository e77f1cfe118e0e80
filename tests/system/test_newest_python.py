"""The main job on the newest Python for which every dependency has wheels."""

import os
import shutil
import sys

import polars as pl
import pytest

from tests.support.photographs import write
from tests.support.processes import ROOT, run, succeed

PYTHON = os.environ.get("ODSCREEN_NEWEST_PYTHON")
# PYTHONWARNINGS cannot name a package's modules together. Every process reads a .pth file, the workers too.
OWN_WARNINGS_ARE_ERRORS = b"import warnings; warnings.filterwarnings('error', module='odcore|odscreen')\n"


@pytest.mark.skipif(not PYTHON, reason="set ODSCREEN_NEWEST_PYTHON to an interpreter")
def test_the_demo_runs_without_a_warning_from_our_own_code(tmp_path):
    uv, python = (sys.executable, "-m", "uv"), tmp_path / "venv/bin/python"
    succeed(*uv, "venv", "--python", PYTHON, tmp_path / "venv")
    install = *uv, "pip", "install", "--python", python
    succeed(*install, "--only-binary", ":all:", "--requirements", ROOT / "pyproject.toml")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "build", "tests"))
    succeed(*install, "--no-deps", source)
    write(next(tmp_path.glob("venv/lib/*/site-packages")) / "warnings.pth", OWN_WARNINGS_ARE_ERRORS)

    # uv compiles nothing, so without bytecode every process would compile Prefect again.
    env = {"ODSCREEN_HOME": str(tmp_path), "PYTHONDONTWRITEBYTECODE": ""}
    demo = run(python.with_name("odscreen"), "demo", "--verbose", cwd=tmp_path, env=env)
    assert demo.returncode == 0, demo.stderr
    results = pl.read_csv(tmp_path / "odscreen-demo/results.csv")
    assert results["cup_ratio"].count()
    assert results["vein_calibre"].count()
    assert "Warning" not in results.write_csv()  # A reader or a measure that fails gives its exception in the row.
