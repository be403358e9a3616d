"""``hastings chain``."""

import json

import pytest
from click.testing import CliRunner

from hastings.cli import main


@pytest.fixture
def chain(tmp_path):
    def chain(options="", text=None, code=0):
        path = tmp_path / "chain.csv"
        if text is not None:
            path.write_text(text)
        result = CliRunner().invoke(main, ["chain", *[str(path)] * (text is not None), *options.split()])
        assert result.exit_code == code and not isinstance(result.exception, Exception), result.output
        return json.loads(result.stdout) if "--json" in options else result.output

    return chain


def test_the_verdict_in_words(chain):
    output = chain(text=",A,B\nA,3/4,1/4\nB,1,0\n")
    for words in ("Irreducible", "Aperiodic", "Reversible", "= 1/5", "Spectral gap: 1.25", "Mixing time: 1 step,"):
        assert words in output


def test_a_cycle_and_a_chain_with_two_laws(chain):
    output = chain(text="a,0,1,0\nb,0,0,1\nc,1,0,0\n")
    assert "the period is 3" in output and "flow from a to b is 0.333333, and the flow back is 0" in output
    assert "Mixing time: infinite" in output
    text = "0,0.25,0,0.75\n0,0,1,0\n0,1,0,0\n0,0,0,1\n"
    assert "2 closed classes" in chain(text=text) and "transient: 0" in chain(text=text)
    facts = chain("--json", text)
    assert (facts["stationary"], facts["mixing_time"], facts["irreducible"]) == (None, None, False)
    assert facts["stationary_laws"] == [[0, 0.5, 0.5, 0], [0, 0, 0, 1]]


def test_columns_and_rounding(chain):
    assert "--columns" in chain(text="0.9,0.5\n0.1,0.5\n", code=1)
    assert chain("--columns --json", "0.9,0.5\n0.1,0.5\n")["stationary"] == pytest.approx([5 / 6, 1 / 6])
    assert "Note: Row 0 (counting from 0) sums to 0.999," in chain(text="0.333,0.666\n0.5,0.5\n")


def test_a_label_cannot_steer_the_terminal(chain):
    assert r"\x1b[2J" in chain(text="\x1b[2Ja,0.5,0.5\nb,1,0\n")


def test_a_ready_target_in_fractions(chain):
    facts = chain("--target weights:1/5,1/2,3/10 --rule barker --json")
    assert facts["stationary_fractions"] == [["1/5", "1/2", "3/10"]] and facts["keeps_target"]
    assert facts["acceptance_rate"] == 1261 / 2800
    assert chain("--target weights:1/10,2/10,3/10,4/10 --json")["stationary_fractions"][0][2] == "3/10"


def test_a_lattice_and_a_mesh(chain):
    facts = chain("--target gaussian --proposal lattice --scale 0.1 --states -8,8 --json")
    assert facts["states"][79:82] == [-0.1, 0, 0.1] and facts["spectral_gap"] == pytest.approx(0.004794278726)
    facts = chain("--target cauchy --proposal gaussian --scale 1 --states -10,10,80 --json")
    assert facts["spectral_gap"] == pytest.approx(0.032754, abs=5e-7)
    facts = chain("--log-density -x**2-y**2 --proposal lattice --states -2,2 --states 0,3 --json")
    assert len(facts["states"]) == 20 and facts["reversible"]


def test_an_uncorrected_redraw_misses_the_target(chain):
    options = "--log-density 0*x --proposal uniform --scale 0.5 --boundary redraw --bounds 0,1 --hastings-term omit"
    assert "NOT stationary. The law is 0.0833 from it" in chain(options)


def test_a_large_chain_gets_bounds_on_its_mixing_time(chain):
    assert "The gap puts the mixing time between" in chain("--target planck:1 --states 0,3000")


def test_the_figure_is_saved(chain, tmp_path):
    chain(f"--target weights:1,2 --plot {tmp_path / 'a.png'}")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("", 2, "Give either a FILE"),
        ("--target gaussian --states 0,1", 2, "Name the move"),
        ("--target gaussian --scale 1", 2, "--states LOW,HIGH"),
        ("--target gaussian --proposal gaussian --states 0,1", 1, "no step size"),
        ("--target planck:1 --states 0,1e13", 1, "5.0 PB of memory"),
        ("--target weights:1,2 --eps 2", 2, "--eps"),
    ],
)
def test_a_bad_request_is_explained(chain, options, code, message):
    assert message in chain(options, code=code)
