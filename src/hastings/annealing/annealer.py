"""``anneal``: checks the call, and cools a crowd along a schedule."""

import contextlib
import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hastings import interrupts
from hastings.adaptation.searching import Searcher
from hastings.adaptation.trials import Trials
from hastings.adaptation.warm_up import start_adapters
from hastings.annealing import problem, schedule
from hastings.annealing.furnace import Furnace
from hastings.annealing.result import Annealed
from hastings.engine.streams import seed_streams
from hastings.errors import ConvergenceWarning, HastingsError, InputError
from hastings.execution import blas
from hastings.execution.runner import Runner
from hastings.model.agreement import Disagreement
from hastings.model.compiling import build_model, compare, warn_slow
from hastings.model.density import describe_density
from hastings.model.model import Model
from hastings.model.space import Space
from hastings.moves.binding import bind_call
from hastings.moves.program import Program, bind
from hastings.sampling.checking import check_compiled
from hastings.sampling.loop import count
from hastings.sampling.progress import Progress
from hastings.sampling.sample import choose_backend

WALKERS = 16
"""Enough to fill a vector, and to confirm each other. A longer run does more good than further walkers."""
CALLS_FOR_EACH_PAIR, FEWEST_CALLS = 250, 20_000
"""Of one walker, unless ``steps`` is given: so many for each pair of coordinates, and no fewer than this."""
MOST_CYCLES, MOST_PYTHON_CALLS = 3e10, 400_000
"""Of all walkers together, unless ``steps`` is given: about ten seconds either way."""
FEWEST_PROBING = 8
"""Steps at each temperature of a quick descent."""
IN_OTHER_WORDS = "anneal samples exp(-energy / T), so the log-density here is minus the energy."


def anneal(
    energy: Callable[..., Any],
    init: Any,
    args: Any = (),
    *,
    move: Any = None,
    temperatures: Any = None,
    steps: int | None = None,
    seed: int | None = None,
    kwargs: Mapping[str, Any] | None = None,
    bounds: Any = None,
    walkers: int | None = None,
    threads: int | None = None,
    vectorized: bool = False,
    executor: Any = None,
    progress: bool | None = None,
    compile: bool = True,
) -> Annealed:
    """Look for the state at which ``energy(x, *args, **kwargs)`` is lowest.

    Args:
        energy: A number, and ``inf`` where a state is not allowed.
        init: As for ``sample``. Priors give only the support and the start.
        move: Metropolis moves or a bare proposal. Left out, each kind of parameter gets local steps that suit it.
        temperatures: To be held in turn, in the units of the energy. Left out, they fall from melting to freezing.
        steps: Of each walker, shared among the temperatures. Left out, they grow with the number of parameters.
        walkers: How many anneal independently: 16, or one for each point of ``init``.

    The other arguments are those of ``sample``.
    """
    if not callable(energy) or isinstance(energy, type):
        raise InputError(f"energy must be a function of x, not {energy!r}.")
    steps, seed, threads = count(steps, "steps", 1), count(seed, "seed", 0), count(threads, "threads", 1)
    temperatures = None if temperatures is None else _read_temperatures(temperatures, steps)
    seed = int(np.random.SeedSequence().entropy) % 2**53 if seed is None else seed  # type: ignore[arg-type]
    walkers = count(walkers, "walkers", 1) or (None if not isinstance(init, Mapping) and _has_rows(init) else WALKERS)
    chosen = problem.default_move(init, bounds, seed) if move is None else problem.checked_move(move)
    function, backend = problem.negated(energy), choose_backend(executor, threads)
    try:
        program = bind_call(function, init, args, kwargs, bounds, None, chosen, walkers, seed, False, vectorized)
        program = bind(chosen, replace(program.site, space=problem.without_priors(program.space, program.start[0])))
        site, space = program.site, program.space
        described = describe_density(function, site.args, site.kwargs, vectorized, space, program.start[0])
        functions = (described.density, *program.functions)
        in_python = set(() if compile else range(len(functions)))
        while True:
            model = build_model(space, functions, in_python)
            in_python.update(which for which, compiled in enumerate(model.compiled) if not compiled)
            try:
                with contextlib.closing(backend(model)) as workers:
                    result = _cool(Runner(model, workers), program, move is None, temperatures, steps, progress)
                break
            except Disagreement as found:
                warn_slow(found.role, found)
                in_python.add(found.which)
    except HastingsError as error:
        if "log-density" in str(error):
            error.add_note(IN_OTHER_WORDS)
        raise
    if result.interrupted:
        warnings.warn("The annealing was interrupted. Its result is the best so far.", ConvergenceWarning, stacklevel=2)
    if not result.compiled:
        return result
    return replace(result, energy=np.asarray(energy(_copied(result.best), *site.args, **site.kwargs), float).item())


def _read_temperatures(given: Any, steps: int | None) -> np.ndarray:
    try:
        temperatures = np.array(list(given) if np.iterable(given) else [given], float)
    except (TypeError, ValueError):
        raise InputError(
            f"temperatures must be a list of numbers, such as np.geomspace(10, 0.1, 100), not {given!r}."
        ) from None
    if temperatures.ndim > 1 or not temperatures.size or not (np.isfinite(temperatures) & (temperatures >= 0)).all():
        raise InputError(f"temperatures must be a list of finite numbers, none of them negative, not {given!r}.")
    if steps and steps < len(temperatures):
        raise InputError(f"steps is {steps}, which is too few to share among {len(temperatures)} temperatures.")
    return temperatures


def _has_rows(init: Any) -> bool:
    with contextlib.suppress(ValueError):
        return np.ndim(init) == 2 and len(init) > 1
    return False


def _cool(
    runner: Runner, program: Program, by_default: bool, temperatures: Any, steps: int | None, progress: bool | None
) -> Annealed:
    model, means, picked, interrupted = runner.model, list[float](), temperatures is None, False
    with np.errstate(all="ignore"), blas.one_thread(), interrupts.held(terminate=False), Progress(progress) as bar:

        def tick(stage: str, done: float, total: float | None) -> None:
            bar.show(*((stage, len(means), len(temperatures)) if stage == "annealing" else (stage, done, total)))
            interrupts.check()

        furnace = _load(Trials(runner, tick), program, by_default)
        calls = furnace.plan().calls
        steps = steps or max(_default_steps(model, program.site.walkers, calls), 1 if picked else len(temperatures))
        probing = max(FEWEST_PROBING, min(math.ceil(4 * model.space.dim**2 / calls), steps // schedule.STAGES))
        try:
            furnace.trials.stage = "choosing the temperatures"
            temperatures = schedule.pick(furnace, steps, probing) if picked else temperatures
            furnace.trials.stage = "annealing"
            lengths = np.diff(np.linspace(0, steps, len(temperatures) + 1).round().astype(int))
            for temperature, length in zip(temperatures.tolist(), lengths.tolist(), strict=True):
                if picked:
                    furnace.recall(temperature)
                means.append(float(furnace.hold(temperature, length)[-1].mean()))
            if picked:
                schedule.polish(furnace, temperatures[-1], max(probing, steps // schedule.STAGES))
        except KeyboardInterrupt:
            interrupted = True
        else:
            best = replace(furnace.crowd, state=furnace.best)
            check_compiled(model, furnace.plan(), best, best.state[None], program.site.seed, 0.25)
    space, energies = model.space, 0.0 - furnace.best[model.space.dim]
    x = furnace.best[: space.dim, energies.argmin()]
    held = np.array([] if temperatures is None else temperatures[: len(means)])
    counts = steps, furnace.trials.ledger.evaluations, model.compiled[0], program.site.seed, interrupted
    return Annealed(
        _point(space, x), float(energies.min()), energies, held, np.array(means), *counts, space.show_roughly(x)
    )


def _load(trials: Trials, program: Program, by_default: bool) -> Furnace:
    """The walkers at their starts. A scale that the user gave is used as given."""
    site = program.site
    streams_seed, tuning_seed = np.random.SeedSequence(site.seed).spawn(2)
    rng, start = np.random.default_rng(tuning_seed), program.start
    compare(trials.model, start[:1])
    if site.candidates:
        start = site.candidates.points[: site.walkers]
        start = start[np.isfinite(trials.log_density(start))]
    crowd, adapters = trials.crowd_at(start, seed_streams(streams_seed, site.walkers)), program.adapters
    best = crowd.state
    if not by_default:
        crowd, adapters = start_adapters(trials, Searcher(trials, 1.0, rng), program, crowd, None, rng)
        best = np.where(crowd.state[site.space.dim] > best[site.space.dim], crowd.state, best)
    scaled = [k for k, adapter in adapters.items() if "scale" in adapter.tuning()]
    tuned = scaled if by_default else [k for k, adapter in adapters.items() if adapter.explores or not adapter.frozen]
    state = np.vstack([crowd.state, best])
    return Furnace(trials, program, adapters, tuned, replace(crowd, state=state), None if by_default else 1.0)


def _default_steps(model: Model, walkers: int, calls: float) -> int:
    """A step of the engine costs about 20 cycles for each coordinate, besides the call."""
    dim = model.space.dim
    most = MOST_CYCLES / (model.cycles + 20 * dim + 100) if model.compiled[0] else MOST_PYTHON_CALLS
    each = min(max(CALLS_FOR_EACH_PAIR * dim**2, FEWEST_CALLS), most / min(walkers, WALKERS))
    return max(math.ceil(each / calls), schedule.STAGES)


def _point(space: Space, x: np.ndarray) -> Any:
    if space.labels:
        return space.labels[int(x[0])]
    return (
        space.layout.from_columns(space.layout.columns(space.port.present(x)))
        if space.layout
        else space.port.present(x)
    )


def _copied(point: Any) -> Any:
    """The function may change its argument."""
    if isinstance(point, dict):
        return {name: _copied(value) for name, value in point.items()}
    return point.copy() if isinstance(point, np.ndarray) else point
