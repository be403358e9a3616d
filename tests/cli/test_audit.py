import json

import pytest
from click.testing import CliRunner

from hastings.cli import main

MODEL = """
import numpy as np
import hastings as hs

def log_density(x, shape):
    return (shape - 1) * np.log(x) - x

def draw(rng, x):
    return x * np.exp(0.5 * rng.normal())

print("loading")
init, args, bounds, names = 1.0, (3,), (0, None), ["rate"]
"""


@pytest.fixture
def audit(tmp_path):
    def invoke(move, *options):
        (tmp_path / "model.py").write_text(MODEL + move)
        return CliRunner().invoke(main, ["audit", str(tmp_path / "model.py"), "--seed", "1", *options])

    return invoke


def test_a_right_move_passes_and_says_what_it_could_have_seen(audit):
    result = audit("move = hs.proposals.Custom(draw, lambda to, given: -np.log(to))")
    assert result.exit_code == 0
    assert "The audit passed" in result.stdout and "sd would have shown" in result.stdout


def test_a_finding_is_one_json_object_and_a_failing_status(audit):
    result = audit("move = hs.proposals.Custom(draw, symmetric=True)", "--json")
    figures = json.loads(result.stdout)
    (finding,) = figures["findings"]
    assert result.exit_code == 3 and not figures["passed"] and figures["seed"] == 1
    assert (finding["kind"], finding["cause"], finding["coordinates"]) == ("bias", "term omitted", ["rate"])


def test_a_move_that_cannot_converge_passes_with_a_failing_status(audit):
    result = audit("init, move = 2, hs.proposals.Lattice(2)", "--json")
    figures = json.loads(result.stdout)
    assert result.exit_code == 3 and figures["passed"] and figures["findings"][0]["kind"] == "unreachable"


@pytest.mark.parametrize(
    ("move", "options", "words"),
    [("", [], "does not define move"), ("move = hs.proposals.LogNormal()", ["--effort", "nan"], "effort must be")],
)
def test_bad_input_is_explained(audit, move, options, words):
    result = audit(move, *options)
    assert result.exit_code == 1 and words in result.stderr
