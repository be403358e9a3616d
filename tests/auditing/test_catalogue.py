"""Every fault is caught and explained, and every correct move passes. ``benchmarks/audit.py`` does so on many seeds."""

import numpy as np
import pytest
from kernels import CONTROLS, FAULTS, NOT_CONVERGENT
from other_faults import GUILTY, OTHER_FAULTS, TWENTY
from sound_moves import AWKWARD, varied

pytestmark = pytest.mark.filterwarnings("ignore::hastings.SlowWarning")


@pytest.mark.parametrize("name", [*FAULTS, *OTHER_FAULTS])
def test_a_fault_is_caught(name):
    case = (FAULTS | OTHER_FAULTS)[name]
    report = case.audit(seed=1, search=False)
    (finding,) = report.findings
    assert not report.passed and report.p_value <= 1e-6
    assert case.cause in (None, finding.cause)


@pytest.mark.parametrize("name", ["8 omitted", "11 cap too early", "14 redraw, exponential", "18 off by one"])
def test_a_fault_is_caught_in_python_too(name):
    assert not FAULTS[name].audit(seed=1, search=False, compile=False).passed


@pytest.mark.parametrize("name", TWENTY)
def test_one_faulty_coordinate_of_twenty_is_named(name):
    (finding,) = TWENTY[name].audit(seed=1, search=False).findings
    assert finding.coordinates == (f"x[{GUILTY}]",) and f"x[{GUILTY}]" in finding.message


@pytest.mark.parametrize("name", CONTROLS)
def test_a_control_passes(name):
    report = CONTROLS[name].audit(seed=1)
    assert report.passed and not report.inconclusive
    assert [finding.kind for finding in report.findings] == ["periodic"] * (name == "12 guided walk")


@pytest.mark.parametrize("name", AWKWARD)
def test_a_correct_move_on_awkward_states_passes(name):
    report = AWKWARD[name].audit(seed=1, search=name == "far start")
    assert report.passed and report.inconclusive == (name == "sphere")
    assert not report.findings


@pytest.mark.parametrize("name", NOT_CONVERGENT)
def test_a_move_that_does_not_converge_is_not_called_biased(name):
    report = NOT_CONVERGENT[name].audit(seed=1)
    assert report.passed and [finding.kind for finding in report.findings] == [NOT_CONVERGENT[name].cause]


def test_varied_correct_moves_give_conservative_p_values():
    cases = list(varied().values())
    p_values = np.array([case.audit(seed, effort=0.05, search=False).p_value for seed, case in enumerate(cases[::3])])
    assert len(cases) == 100
    assert p_values.min() > 1e-4 and (p_values < 0.1).sum() <= 10  # uniform ones fail this once in 250 times
