"""A smoke test on the lowest versions that ``pyproject.toml`` allows, in an environment of its own.

python tests/lowest.py
"""

import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def pins():
    """``numba>=0.62,<0.69`` becomes ``numba==0.62``."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return [each.split(",")[0].replace(">=", "==") for each in project["dependencies"]]


def smoke():
    """Every dependency is used: a compiled default run that is saved, printed and plotted, a chain and the command."""
    import pickle

    import cloudpickle
    import numpy as np
    import tblib.pickling_support  # noqa: F401

    import hastings as hs
    from hastings.cli import main

    def log_density(x):
        return -0.5 * np.sum((x - 3) ** 2)

    run = hs.sample(log_density, [0.0, 0.0], seed=1, path="run")
    found = hs.load("run").summary()["x[0]"]
    assert run.compiled and run.converged and "Converged" in repr(pickle.loads(cloudpickle.dumps(run)))
    assert abs(found.mean - 3) < 4.5 * found.mcse_mean
    run.plot().savefig("run.png")
    walk = hs.transition_matrix(lambda x: -x[0] - x[1], [(0, 0), (0, 1), (1, 0), (1, 1)], move=hs.proposals.Lattice())
    assert np.allclose(walk.stationary / walk.stationary[0], np.exp([0, -1, -1, -2]))
    Path("chain.csv").write_text("0.9,0.1\n0.5,0.5\n")
    main(["chain", "chain.csv"])


if __name__ == "__main__":
    if sys.argv[1:] == ["--inside"]:
        smoke()
    with tempfile.TemporaryDirectory() as folder:
        site = Path(folder, "site")
        install = [
            "install",
            "--quiet",
            "--no-compile",
            "--no-warn-conflicts",
            "--only-binary=:all:",
            "--target",
            site,
            *pins(),
        ]
        subprocess.run([sys.executable, "-m", "pip", *install], check=True)
        variables = {"PYTHONPATH": f"{ROOT / 'src'}{os.pathsep}{site}", "NUMBA_CACHE_DIR": folder}
        # -S hides what else is installed.
        inside = [sys.executable, "-S", Path(__file__).resolve(), "--inside"]
        sys.exit(subprocess.call(inside, cwd=folder, env=os.environ | variables))
