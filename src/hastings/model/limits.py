"""How large a model and its crowd may be. Past these, a call is refused before any work."""

import sys

from hastings.errors import TooLargeError, in_words

MOST_PARAMETERS = 250_000
MOST_WALKERS = 10**7
"""One step of so many takes about a second, and a crowd gains nothing from more."""
SMALL = 2**26
"""Bytes that are not worth asking the system about."""
COPIES = 6
"""Of the crowd, that a step holds at once: before, in the jobs, joined, and as draws."""
WORDS_BESIDE = 5
"""Of a walker, beside its coordinates: its log-density and its random stream."""


def free_memory() -> int:
    """In bytes, within any limit that ``ulimit -v`` has set."""
    import psutil

    free = psutil.virtual_memory().available
    if sys.platform != "win32":
        import resource

        if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            free = min(free, max(limit - psutil.Process().memory_info().vms, 0))
    return free


def require_parameters(dim: int) -> None:
    if dim > MOST_PARAMETERS:
        raise TooLargeError(
            f"init has {dim:,} parameters, and the limit is {MOST_PARAMETERS:,}. If it holds data, give those in args."
        )


def require_walkers(walkers: int, dim: int) -> None:
    if walkers > MOST_WALKERS:
        raise TooLargeError(f"walkers is {walkers:,}, and the limit is {MOST_WALKERS:,}: ask for more draws instead.")
    size = 8 * COPIES * walkers * (dim + WORDS_BESIDE)
    if size > SMALL and size > (free := free_memory()):
        raise TooLargeError(
            f"{walkers:,} walkers of {dim:,} parameters need about {in_words(size)} to step, but {in_words(free)} of "
            "memory is free. Give fewer walkers."
        )
