"""Makes a routine that writes one number write its gradient after it."""

from hastings.compile.gradient.activity import find_active, is_result
from hastings.compile.gradient.adjoints import ZERO
from hastings.compile.gradient.sums import preaccumulate
from hastings.compile.gradient.sweep import Sweep, separate_edges
from hastings.compile.ir.form import BasicBlock, Routine
from hastings.compile.ir.simplify import remove_dead_code, straighten
from hastings.compile.ir.varying import find_varying


def differentiate(routine: Routine, with_value: bool) -> None:
    """Raises ``NoDerivative``. Without its value it writes 0 there, and computes only what the gradient needs."""
    preaccumulate(routine)
    straighten(routine)
    separate_edges(routine)
    results = list(filter(is_result, routine.instructions()))
    turning_point, sweep = routine.exit, Sweep(routine, find_active(routine), find_varying(routine))
    sweep.write()
    (backwards,), routine.block = turning_point.successors, turning_point
    routine.jump(clearing := BasicBlock())
    routine.block = clearing
    sweep.clear(routine)
    routine.jump(backwards)
    sweep.finish()
    for store in () if with_value else results:
        store.operands = store.operands[0], ZERO
    remove_dead_code(routine)
    straighten(routine)
