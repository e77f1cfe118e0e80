"""Sets up .venv and runs the tests in it. Arguments go to pytest; --training first adds the training extra."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

if __name__ == "__main__":
    arguments = [argument for argument in sys.argv[1:] if argument != "--training"]
    # The oldest torch that odscreen accepts, so that the bound stays tried.
    wanted = [".[dev,training]", "torch==2.13.0"] if "--training" in sys.argv else [".[dev]"]
    if not PYTHON.exists():
        venv.create(ROOT / ".venv", with_pip=True)
    # mypy finds packages that are mapped to other folders only through a strict editable install.
    install = ["-m", "pip", "install", "--quiet", "--config-settings=editable_mode=strict", "--editable", *wanted]
    subprocess.run([PYTHON, *install], cwd=ROOT, check=True)
    # Hundreds of processes import the source, and where bytecode is not kept each would compile it again.
    subprocess.run([PYTHON, "-m", "compileall", "-q", ROOT / "odcore", *ROOT.glob("build/__editable__*")], check=True)
    # Many tests wait on a schedule or a time limit, so it takes three processes to keep two cores busy.
    sys.exit(subprocess.run([PYTHON, "-m", "pytest", "--numprocesses=3", *arguments], cwd=ROOT).returncode)
