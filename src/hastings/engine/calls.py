"""How compiled code calls a user's function, whose contract is in ``compile/call.py``.

``calls`` is the address of a table with three words for each function: its address, its data, and the address of its
Python form. Python repeats a compiled call that failed, and so raises the user's own exception.
"""

import numpy as np

from hastings.engine.block import Block
from hastings.engine.pointers import address_of, at, invoke
from hastings.jit import cached, helper, inline

ENTRY = 3


@helper
def call_all(calls: int, first: int, second: int, out: int, streams: int, stride: int, n: int) -> bool:
    """Call the table's first function for ``n`` walkers. False if Python raised."""
    address, data, python = at(calls, ENTRY, np.int64)
    done = 0
    while done < n:
        skip = 8 * done
        status = invoke(address, (first + skip, second + skip, out + skip, streams + skip, stride, n - done, data))
        if status <= 0:
            return status == 0
        done += status
        skip = 8 * (done - 1)
        if invoke(python, (first + skip, second + skip, out + skip, streams + skip, stride, 1, data)) != 0:
            return False
    return True


@cached
def call_once(calls: int, first: int, second: int, out: int, streams: int, n: int) -> bool:
    """``call_all`` from Python, on whole arrays of ``n`` columns."""
    return call_all(calls, first, second, out, streams, n, n)


@inline
def call(block: Block, which: int, first: np.ndarray, second: np.ndarray, out: np.ndarray) -> bool:
    """Call function ``which`` of the block's proposal for every walker."""
    calls, streams = block.calls + 8 * ENTRY * which, address_of(block.streams)
    return call_all(calls, address_of(first), address_of(second), address_of(out), streams, len(block.u), block.n)


@inline
def call_live(block: Block, calls: int, first: np.ndarray, second: np.ndarray, out: np.ndarray) -> int:
    """Call a function that draws no random numbers, for the live walkers alone. Their count, or -1 if Python raised."""
    return _call_live(calls, first, second, out, block.live, block.picked, block.packed, block.n)


@helper
def _call_live(
    calls: int,
    first: np.ndarray,
    second: np.ndarray,
    out: np.ndarray,
    live: np.ndarray,
    index: np.ndarray,
    packed: np.ndarray,
    n: int,
) -> int:
    count, stride = 0, len(live)
    for w in range(n):
        count += live[w]
    if count == n:
        return n if call_all(calls, address_of(first), address_of(second), address_of(out), 0, stride, n) else -1
    select(live, 1, index, n)
    middle, last = packed[len(first) :], packed[len(first) + len(second) :]
    gather(first, packed, index, count)
    gather(second, middle, index, count)
    if not call_all(calls, address_of(packed), address_of(middle), address_of(last), 0, stride, count):
        return -1
    scatter(last, out, index, count)
    return count


@inline
def select(marks: np.ndarray, wanted: int, index: np.ndarray, n: int) -> int:
    """List in ``index`` the walkers with the wanted mark, and count them."""
    count = np.uint64(0)
    for w in range(n):
        index[count] = w
        count += np.uint64(marks[w] == wanted)
    return np.int64(count)  # type: ignore[return-value]


@inline
def gather(source: np.ndarray, target: np.ndarray, index: np.ndarray, count: int) -> None:
    for row in range(len(source)):
        for k in range(count):
            target[row, k] = source[row, np.uint64(index[k])]


@inline
def scatter(source: np.ndarray, target: np.ndarray, index: np.ndarray, count: int) -> None:
    for row in range(len(target)):
        for k in range(count):
            target[row, np.uint64(index[k])] = source[row, k]
