"""Set up .venv beside this file, and run something in it. It needs only Python and pip.

python dev.py example         fit the sea levels of Port Pirie, and print the summary
python dev.py test [ARGS]     run the tests; ARGS go to pytest
python dev.py check           ruff, mypy and import-linter, and build the manual in site/
"""

import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
PROGRAMS = HOME / ("Scripts" if sys.platform == "win32" else "bin")


def run(program: str, *args: str) -> None:
    if status := subprocess.call([PROGRAMS / program, *args], cwd=ROOT):
        sys.exit(status)


def install(extras: str = "") -> None:
    """Once for each version of pyproject.toml."""
    stamp, wanted = HOME / f"installed{extras}", (ROOT / "pyproject.toml").read_bytes()
    if not stamp.exists() or stamp.read_bytes() != wanted:
        print(f"Installing hastings{extras} in {HOME} ...", flush=True)
        venv.create(HOME, with_pip=True)
        run("python", "-m", "pip", "install", "--quiet", "--editable", f".{extras}")
        stamp.write_bytes(wanted)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"hastings needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    job, *args = sys.argv[1:] or [""]
    if job == "example":
        install()
        run("python", "examples/sea_levels.py")
    elif job == "test":
        install("[dev]")
        run("python", "-m", "pytest", "--numprocesses=auto", "--maxprocesses=4", *args)
    elif job == "check":
        install("[dev]")
        run("ruff", "check")
        run("ruff", "format", "--check")
        run("mypy")
        run("lint-imports", "--no-logo")
        run("zensical", "build", "--strict")
    else:
        sys.exit(__doc__)
