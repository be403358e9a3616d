"""The package as a user gets it: installed outside the checkout, with nothing but what it ships."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import ROOT

FORMULA = ["-m", "hastings", "sample", "--density", "exp(-x - exp(-x))", "--seed", "1", "--json"]
SERVE = """
import re
from hastings.explorer.server import create_app

client = create_app(None).test_client()
page = client.get("/").text
for address in re.findall(r'(?:src|href)="([^"#]+)"', page):
    assert client.get(address).status_code == 200, address
print(page)
"""


def pip(*args):
    """Hatchling is among the tests' own packages, so this fetches nothing."""
    options = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index"]
    subprocess.run([sys.executable, "-m", "pip", *map(str, args), *options], check=True)


def python(site, *args, **variables):
    environment = os.environ | {"PYTHONPATH": str(site), **variables}
    return subprocess.run([sys.executable, *args], cwd=site.parent, env=environment, capture_output=True, text=True)


def shipped(package):
    files = (path for path in package.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(package): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    pip("wheel", ROOT, "--wheel-dir", folder)
    pip("install", *folder.glob("*.whl"), "--no-compile", "--target", folder / "site")
    return folder / "site"


def test_the_wheel_holds_every_file_and_the_command(site):
    assert shipped(site / "hastings") == shipped(ROOT / "src" / "hastings")
    assert Path(python(site, "-c", "import hastings; print(hastings.__file__)").stdout).is_relative_to(site)
    assert "explore" in python(site, site / "bin" / "hastings", "--help").stdout


def test_a_git_url_installs_the_same_files(site, tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "src", source / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    for command in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "All"]):
        subprocess.run(["git", *command], cwd=source, check=True, capture_output=True)
    pip("install", f"git+{source.as_uri()}", "--target", tmp_path / "site")
    assert shipped(tmp_path / "site" / "hastings") == shipped(site / "hastings")


def test_a_formula_and_its_report_where_no_cache_can_be_written(site):
    """Root ignores permissions, so a file stands where each cache folder would go."""
    for package in (site / "hastings").rglob("__init__.py"):
        shutil.rmtree(package.parent / "__pycache__", ignore_errors=True)
        (package.parent / "__pycache__").touch()
    (home := site.parent / "home").touch()
    result = python(
        site, *FORMULA, "--report", "run.html", HOME=str(home), XDG_CACHE_HOME=str(home), NUMBA_CACHE_DIR=""
    )
    assert result.returncode == 0 and "compiling" in result.stderr, result.stderr
    found = json.loads(result.stdout)["parameters"]["x"]
    assert abs(found["mean"] - np.euler_gamma) < 4.5 * found["mcse_mean"]
    assert "<img" in (site.parent / "run.html").read_text(encoding="utf-8")


def test_the_explorer_serves_its_files(site):
    result = python(site, "-c", SERVE)
    assert "<title>" in result.stdout, result.stderr


def test_the_explorer_says_how_to_install_its_extra(site):
    without = "import sys; sys.modules['flask'] = None; from hastings.cli import main; main(['explore'])"
    result = python(site, "-c", without)
    assert result.returncode == 1 and 'pip install "hastings[explore]"' in result.stderr
