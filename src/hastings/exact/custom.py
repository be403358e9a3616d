"""The probabilities of a ``Custom`` proposal.

A run needs ``log_q`` only up to a constant, and only at candidates that ``draw`` gives. A matrix needs it whole, so
a few seeded draws settle the constant and confirm that ``log_q`` describes them.
"""

import math

import numpy as np
from scipy import special

from hastings.compile.python import Pointwise
from hastings.errors import InputError, TooLargeError
from hastings.exact.mesh import Mesh
from hastings.exact.pairs import all_pairs, count_pairs
from hastings.proposals import Custom

MOST_CALLS = 10**7
DRAWS = 2000


def custom_density(
    custom: Custom, mesh: Mesh, on: tuple[int, ...], log_mass: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs of states, and the normalised log q(y|x) for each."""
    if custom.log_q is None:
        claim = "returns_ratio" if custom.returns_ratio else "symmetric"
        raise InputError(
            f"Custom with {claim}=True does not state its probabilities, so it has no transition matrix. "
            "Give it a log_q, or list them in a proposals.Table."
        )
    if (calls := count_pairs(mesh, on, np.full(len(on), np.inf))) > MOST_CALLS:
        raise TooLargeError(
            f"The matrix needs log_q at {calls:,.0f} pairs of states; the limit is {MOST_CALLS:,}. "
            "List fewer states, or use a sparse proposals.Table."
        )
    rows, columns = all_pairs(mesh, on)
    draw, log_q = custom.functions(mesh.site(on))
    assert isinstance(draw, Pointwise) and isinstance(log_q, Pointwise)
    block = mesh.points[:, on]
    logs = np.empty(len(rows))
    for pair, (x, y) in enumerate(zip(rows, columns, strict=True)):
        value = log_q.raw(block[y], mesh.points[x])
        logs[pair] = value if isinstance(value, float) else log_q.numbers(value, mesh.points[x])[0]
    logs[np.isnan(logs)] = -np.inf  # a run rejects there too
    if logs.max() == np.inf:
        return rows, columns, logs

    cuts = np.cumsum(np.bincount(rows))[:-1]
    reached = np.split(columns, cuts)
    chances = np.split(logs + np.log(mesh.widths[:, on]).sum(axis=1)[columns], cuts)
    totals = np.array([special.logsumexp(row) for row in chances])
    real = not mesh.space.discrete[list(on)].all()
    # On a mesh the largest total may be an artefact of a step that is narrow beside its cell.
    order = np.argsort(totals)
    weight = np.cumsum(np.exp(log_mass - log_mass.max())[order])
    fullest = order[np.searchsorted(weight, 0.9 * weight[-1])] if real else order[-1]
    rng = np.random.default_rng(0)
    probes = dict.fromkeys([int(fullest), int(log_mass.argmax()), int(order[0])])
    shares = {x: _landings(draw, rng, mesh, on, x, reached[x]) for x in probes}
    constant = _constant(
        totals[fullest], shares[fullest].sum(), 0.02 if real else 1e-9, mesh.space.show(mesh.points[fullest])
    )
    for x, share in shares.items():
        stated = np.exp(chances[x] - constant)
        # By the Dvoretzky-Kiefer-Wolfowitz inequality, a right log_q fails this with a chance below 1e-9.
        if np.abs(np.cumsum(share - stated)).max() > 3.4 / math.sqrt(DRAWS) + real * 2 * stated.max():
            raise InputError(
                f"From {mesh.space.show(mesh.points[x])}, Custom's draw does not land where its log_q says. For a "
                "matrix, log_q must be -inf at every state that draw cannot give, and right at the others."
            )
    return rows, columns, logs - constant


def _landings(
    draw: Pointwise, rng: np.random.Generator, mesh: Mesh, on: tuple[int, ...], x: int, reached: np.ndarray
) -> np.ndarray:
    """The share of candidates from the state ``x`` that fall on each of the states ``reached``, or in its cell."""
    point = mesh.points[x]
    drawn = np.array([draw.numbers(draw.raw(point, rng=rng), point) for _ in range(DRAWS)])
    codes = [np.full(DRAWS, axis.codes[x]) for axis in mesh.states.axes]
    for values, j in zip(drawn.T, on, strict=True):
        axis = mesh.states.axes[j]
        if mesh.space.discrete[j]:
            codes[j] = axis.find(values)
            continue
        holders = np.unique(axis.codes, return_index=True)[1]
        corners, widths = mesh.corners[holders, j], mesh.widths[holders, j]
        cells = np.searchsorted(corners, values, side="right") - 1
        codes[j] = np.where(values <= corners[cells] + 1.000001 * widths[cells], cells, -1)
    places = mesh.states.find_codes(codes)
    return np.bincount(places[places >= 0], minlength=len(mesh))[reached] / DRAWS


def _constant(log_total: float, landed: float, slack: float, state: str) -> float:
    """What to take from log_q, given its sum over the listed states and the share of draws that land on them."""
    total = math.exp(min(log_total, 700))
    if abs(total - 1) <= slack:
        return 0.0
    if landed > 1 - 0.5 / DRAWS and (total > 1 or total**DRAWS < 1e-9) and log_total > -np.inf:
        return log_total
    if total < 1 and abs(landed - total) <= 6 * math.sqrt(total * (1 - total) / DRAWS) + slack + 6 / DRAWS:
        return 0.0
    raise InputError(
        f"From {state}, exp(log_q) sums to {total:.6g} over the listed states, while {landed:.1%} of Custom's draws "
        "land on them, so its constant cannot be told. Normalise log_q, and make it -inf where draw never goes."
    )
