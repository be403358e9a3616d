"""``sample``: checks the call, and hands a crowd to the loop."""

import numbers
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hastings.errors import HastingsError, InputError
from hastings.execution.runner import Backend, Local
from hastings.model.agreement import Disagreement
from hastings.model.compiling import warn_slow
from hastings.model.density import describe_density
from hastings.model.model import Model
from hastings.model.observables import read_observe
from hastings.model.space import Space
from hastings.moves.binding import DEFAULT_WALKERS, bind_call
from hastings.results.run import Run
from hastings.sampling.crowd import CrowdProcess
from hastings.sampling.earlier import model_marks, read_earlier
from hastings.sampling.integrating import read_evidence, require_fixed_size
from hastings.sampling.loop import DEFAULT_ESS, count, drive
from hastings.sampling.recipe import describe_call
from hastings.sampling.request import Request
from hastings.targets import Target

CALLS_FOR_EACH_EFFECTIVE_DRAW = {True: 20_000, False: 2_000}
"""The budget of a run without ``draws``, by whether the log-density is compiled."""
GRADIENTS_FOR_A_CALL = 4
"""A trajectory's gradients count towards that budget, but for less, since each step of it runs on from the last."""
JUMPS_FOR_A_CALL = 4
"""So do the proposals to a set of unknown size, since each moves only one component."""
NUMBERS_FOR_EACH_EFFECTIVE_DRAW = {False: 40_000, True: 200_000}
"""A run with many parameters gives up sooner, since keeping and judging its draws is most of its work. That is less so
if it has trajectories."""
SMALLEST_BUDGET = 1000
"""In draws for each walker."""
SMALLEST_BUDGETS = 64, 500
"""The same for trajectories, which may be long: what the usual crowd could afford, within these limits."""
MOST_SEARCH = 1_000_000
"""Days of searching, even for the cheapest function."""


def sample(
    log_density: Callable[..., Any],
    init: Any,
    args: Any = (),
    *,
    kwargs: Mapping[str, Any] | None = None,
    bounds: Any = None,
    names: str | Sequence[str] | None = None,
    observe: Mapping[str, Callable[..., Any]] | None = None,
    move: Any = None,
    walkers: int | None = None,
    gradient: Callable[..., Any] | bool | None = None,
    warmup: int | None = None,
    start_from: Run | str | os.PathLike[str] | None = None,
    search: float = 1,
    draws: int | None = None,
    ess: float | None = None,
    evidence: bool | float = False,
    thin: int = 1,
    seed: int | None = None,
    threads: int | None = None,
    vectorized: bool = False,
    executor: Any = None,
    path: str | os.PathLike[str] | None = None,
    trust_changes: bool = False,
    progress: bool | None = None,
    audit: bool = True,
    compile: bool = True,
) -> Run:
    """Draw from the law whose density is in proportion to ``exp(log_density(x, *args, **kwargs))``.

    Args:
        log_density: Unnormalised, and ``-inf`` outside the support. Further items of a tuple are kept as blobs.
        init: A scalar, one point, or one point for each walker.
        bounds: ``(low, high)`` for each parameter, or one pair for all. The function is never called outside them.
        names: Of the parameters.
        observe: Functions of one state, by name, which may return arrays. Each is recorded at every draw, read as
            ``run[name]``, and judged by the verdict. One with further required parameters gets ``args`` too.
        move: A move or a bare proposal. Left out, ``moves.Fitted()`` searches for modes and tunes itself.
        walkers: How many independent chains step together: 32, or one for each point of ``init``.
        gradient: Left out, the compiler makes one if the move asks for it. False uses none. A function of
            ``(x, *args, **kwargs)`` supplies it, with the shape of ``x``, for a log-density that runs in Python.
        warmup: Steps that tune and are discarded. Left out, as many as the walkers need.
        start_from: An earlier run with the same parameters, or its folder. Its draws and its fit give a short warm-up
            if the data have changed only somewhat, and the code, priors and bounds not at all.
        search: Multiplies the effort of the search for modes. False skips it, and the run stays near ``init``.
        draws: Kept draws for each walker. Beside ``ess``, the most that may be kept.
        ess: Run until the smallest bulk ESS reaches this and the run is healthy. With no ``draws`` either, 1,000.
        evidence: True also finds ``run.log_evidence``, the log of the target's integral, to within a standard error
            of 0.02. A number sets that error.
        thin: Keep every ``thin``-th step.
        seed: Gives the same draws on any number of threads or workers.
        threads: Left out, one for each core if the functions are compiled, and otherwise one. Beside
            ``executor``, the number of its workers to use.
        vectorized: The function takes ``(n, dim)`` and returns ``(n,)``.
        executor: A ``concurrent.futures.Executor`` or a Dask client, to spread the calls over.
        path: A folder that the run is saved to as it goes. The same call resumes it.
        trust_changes: Resume although the function or its data changed. The run's notes say so for good.
        progress: Whether to show a bar. Left out, it shows on long work in a terminal or a notebook.
        audit: Whether to check the parts of the move that the user wrote before trusting them.
        compile: False runs every function in Python, for a debugger or a ``print``.
    """
    call = describe_call(sample, locals())
    walkers, warmup, thin = count(walkers, "walkers", 1), count(warmup, "warmup", 0), count(thin, "thin", 1)
    threads = count(threads, "threads", 1)
    if not isinstance(search, numbers.Real | np.bool_) or not 0 <= search <= MOST_SEARCH:
        raise InputError(f"search must be False, or a positive number up to {MOST_SEARCH:,}, not {search!r}.")
    error = read_evidence(evidence)
    in_python: set[int] = set()
    processes: list[CrowdProcess] = []

    def start(seed: int) -> CrowdProcess:
        backend = choose_backend(executor, threads)
        model = {"log_density": log_density, "args": args, "kwargs": kwargs or {}, "move": move, "gradient": gradient}
        model |= {"observe": observe} if observe else {}
        signature = _signature(path, model | ({"init": init} if isinstance(init, Mapping) else {}), trust_changes)
        program = bind_call(log_density, init, args, kwargs, bounds, names, move, walkers, seed, gradient, vectorized)
        if error:
            require_fixed_size(program.space)
        marks = model_marks(program, log_density, init)
        program, earlier = read_earlier(start_from, program, marks)
        site = program.site
        described = describe_density(log_density, site.args, site.kwargs, vectorized, program.space, program.start[0])
        extras = _exact_law(log_density, program.space) | {"call": call, "model": marks}
        request = Request(
            program, described, site.walkers, warmup, float(search), thin, seed, backend, signature, audit, extras
        )
        observables = read_observe(observe, program.space, program.start[0], site.args, site.kwargs)
        request = replace(request, observables=observables, evidence=error, earlier=earlier)
        in_python.update(() if compile else range(len(request.functions)))
        processes.append(CrowdProcess(request, in_python))
        return processes[-1]

    def budget() -> int:
        process = processes[-1]
        parts, gradients = len(process.request.program.parts), process.gradients_in_a_step / GRADIENTS_FOR_A_CALL
        calls = CALLS_FOR_EACH_EFFECTIVE_DRAW[0 not in process.in_python]
        work = parts + gradients + process.jumps_in_a_step / JUMPS_FOR_A_CALL
        if 0 in process.in_python:  # the default move on discrete states makes about a call for each coordinate
            work += sum(len(part.on) - 1 for part in process.request.program.parts if part.adapter.jumps)
        each = min(calls / work, NUMBERS_FOR_EACH_EFFECTIVE_DRAW[gradients > 0] * thin / (process.columns * parts))
        least = SMALLEST_BUDGET if not gradients else np.clip(each * DEFAULT_ESS / DEFAULT_WALKERS, *SMALLEST_BUDGETS)
        return int(max(each * max(ess or 0, DEFAULT_ESS) / (process.walkers * thin), least))

    def halve() -> None:
        processes[-1].thin()

    while True:
        try:
            return drive(
                start, seed=seed, draws=draws, ess=ess, path=path, progress=progress, budget=budget, thin=halve
            )
        except Disagreement as found:
            if path is not None:
                way_out = f"The draws in {path} used it: start again with another path and compile=False."
                raise HastingsError(f"{found.role} compiled wrongly: {found} {way_out}") from None
            warn_slow(found.role, found)
            in_python.add(found.which)
        finally:
            for process in processes:
                process.close()


def choose_backend(executor: Any, threads: int | None) -> Callable[[Model], Backend]:
    if executor is None:
        return partial(Local, threads=threads)
    from hastings.execution.choose import backend_on

    return backend_on(executor, threads)


def _signature(path: Any, model: dict[str, Any], trust_changes: bool) -> Any:
    if path is None:
        return None
    from hastings.sampling.identity import Signature

    return Signature(model, trust_changes)


def _exact_law(log_density: Any, space: Space) -> dict[str, Any]:
    """A ready target's law, for the plots, where the run samples just that."""
    if not isinstance(log_density, Target) or space.dim > 1 or np.isfinite([space.low, space.high]).any():
        return {}
    curve = log_density.curve() if log_density.discrete == space.discrete[0] else None
    return {"law": {"x": curve[0].tolist(), "density": curve[1].tolist()}} if curve else {}
