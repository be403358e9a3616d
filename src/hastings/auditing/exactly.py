"""On a small finite space, a move that states all its probabilities is decided by its transition matrix."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hastings.auditing.reach import periodic, unreachable
from hastings.auditing.report import Check, Finding, failed
from hastings.auditing.subject import Bench
from hastings.moves.compositions import describe
from hastings.proposals import Lattice, Table

MOST_STATES = 5000


def decide(bench: Bench, log_density: Callable[..., Any], bounds: Any) -> tuple[Check, list[Finding]] | None:
    """None for any other move or space, or a noisy target."""
    program, space = bench.program, bench.space
    if (
        space.layout
        or program.tempered
        or not all(isinstance(part.proposal, Table | Lattice) for part in program.parts)
    ):
        return None
    axes = [_values(bench, j) for j in range(space.dim)]
    if not 0 < math.prod(map(len, axes)) <= MOST_STATES:
        return None
    x = np.array(list(itertools.product(*axes))).T
    log_weights = bench.log_density(x)
    if not np.array_equal(
        log_weights[log_weights > -np.inf][:8], bench.log_density(x[:, log_weights > -np.inf][:, :8])
    ):
        return None
    x, log_weights = x[:, log_weights > -np.inf], log_weights[log_weights > -np.inf]

    from hastings.exact import transition_matrix

    states: Any = (
        [space.labels[int(k)] for k in x[0]] if space.labels else x.T.astype(int if space.port.integer else float)
    )
    states = states[:, 0] if space.scalar and not space.labels else states
    site, name = program.site, describe(program.move)
    log_density = partial(log_density, **site.kwargs) if site.kwargs else log_density
    chain = transition_matrix(log_density, states, site.args, move=program.move, bounds=bounds)
    balance, findings = chain.balance(log_weights, log=True), []
    if not chain.is_irreducible:
        first, second = (each.states[0] for each in chain.classes[:2])
        detail = f"its states fall into {len(chain.classes)} classes, and no path joins {first} to {second}"
        findings.append(unreachable(program, list(range(space.dim)), detail, "Add a step that leads there and back."))
    elif chain.period > 1:
        findings.append(periodic(program, chain.period))
    if not balance.stationary:
        message = f"{name} is biased: a state's flows in and out differ by {balance.stationary_error:.2%}."
        return failed(Finding("bias", name, message)), findings
    message = f"Its transition matrix on {len(log_weights):,} states leaves the target invariant, exactly."
    return Check(name, "passed", message, detectable=0.0), findings


def _values(bench: Bench, j: int) -> np.ndarray:
    """All that coordinate j can take, or none if there are too many."""
    space = bench.space
    if space.listed[j]:
        tables = [part.proposal for part in bench.program.parts if j in part.on]
        return np.unique(np.concatenate([table.coded for table in tables if isinstance(table, Table)]))
    low, high = (space.limits[:, j] - space.origin[j]) / space.unit[j]
    if not high - low < MOST_STATES:
        return np.empty(0)
    return space.origin[j] + space.unit[j] * np.arange(math.ceil(low), math.floor(high) + 1)
