"""Whether a routine gains by running several walkers at once, and the passes that ready it for that."""

from hastings.compile.ir.flow import ControlFlow
from hastings.compile.ir.form import Callee, Routine, reachable
from hastings.compile.ir.predicate import divergent_blocks, predicate_branches
from hastings.compile.ir.simplify import fix_sizes, remove_dead_code, share_common_values
from hastings.compile.ir.work import Work

WIDTH = 8  # a vector of AVX-512, or two of AVX2. Twice as many gain little, and take nearly twice as long to compile.
_LEAST_SERIAL_SHARE = 0.4  # below it, vectors along the data do about as well, and better for a lone walker


def foreign_call(routine: Routine) -> Callee | None:
    """The first foreign function that is given more than integers. It can run neither in lanes nor backwards."""
    calls = (each for each in routine.instructions() if each.op == "call")
    return next((each.detail for each in calls if any(operand.kind != "i" for operand in each.operands[1:])), None)


def gains_from_lanes(routine: Routine, work: Work) -> bool:
    """Code with no loop or call in it needs no lanes of ours: LLVM vectorises it along the walkers.

    Nor is there a gain if walkers can part company at every turn of a loop, other than for a quick way out.
    """
    if work.serial < _LEAST_SERIAL_SHARE * work.total or foreign_call(routine):
        return False
    parting, flow = divergent_blocks(routine), ControlFlow(routine)
    if not flow.loops and all(each.op != "ufunc" for each in flow.home):
        return False
    before_a_loop = reachable((loop.head for loop in flow.loops), flow.predecessors.__getitem__)
    return not any(flow.depth(b) and before_a_loop.issuperset(b.successors) for b in parting)


def prepare(routine: Routine) -> None:
    fix_sizes(routine)
    share_common_values(routine)
    remove_dead_code(routine)
    predicate_branches(routine)
