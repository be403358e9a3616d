"""For the tests of a sampler that you write yourself."""

from collections.abc import Callable
from typing import Any

from hastings.auditing import Report, audit
from hastings.moves import Move, Step
from hastings.proposals import Proposal


def assert_invariant(
    log_density: Callable[..., Any], init: Any, args: Any = (), *, move: Any, seed: int | None = 0, **options: Any
) -> Report:
    """Raise ``AssertionError`` unless ``audit`` shows that ``move`` leaves the target invariant.

    ``move`` may also be a plain function ``step(rng, x)``. An inconclusive audit raises too, since a test that could
    not have failed should not pass. The other options are those of ``audit``.
    """
    __tracebackhide__ = True  # pytest then points at the caller
    if callable(move) and not isinstance(move, type | Move | Proposal):
        move = Step(move)
    report = audit(log_density, init, args, move=move, seed=seed, **options)
    if not report.passed or report.inconclusive:
        raise AssertionError(repr(report))
    return report
