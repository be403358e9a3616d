"""Sample any model that changes one site at a time, on the difference in energy alone."""

import contextlib
import hashlib
import itertools
import math
import os
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hastings.compile.call import NotCompiled
from hastings.errors import DensityError, InputError, SlowWarning
from hastings.execution.threads import Threads
from hastings.particles import sites
from hastings.particles.arguments import positive
from hastings.particles.run import LocalRun
from hastings.particles.sites import SiteModel, WithArgs
from hastings.particles.sweeper import BUDGET, Sweeper, Walker, lengths
from hastings.particles.symmetry import audit_change
from hastings.particles.updates import ACCEPTED, ENERGY, SQUARES, Updates, compile_updates
from hastings.results.facts import Facts, Observed
from hastings.sampling.loop import count, drive

Function = Callable[..., Any]


def sample_local(
    change: Function,
    difference: Function,
    init: Any,
    args: tuple[Any, ...] = (),
    *,
    temperature: float,
    energy: Function | None = None,
    observe: Mapping[str, Function] | None = None,
    site_axes: int | None = None,
    sweeps: int | None = None,
    ess: float | None = None,
    warmup: int | None = None,
    walkers: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    path: str | os.PathLike | None = None,
    progress: bool | None = None,
) -> LocalRun:
    """Sample exp(-E / temperature) over an array of sites. ``init`` is that array, or ``init(rng)`` makes one.

    ``change(rng, state, site)`` proposes a site's new value. Unless it is symmetric, it returns ``(value, log_ratio)``,
    with log q(old | new) - log q(new | old); either claim is audited. ``difference(state, site, value)`` is the rise in
    E if the site took that value. ``site`` is an index, or a tuple of them, into the first ``site_axes`` axes (all, if
    left out). A function with further required parameters is passed ``args`` too.

    A sweep is as many trials as there are sites. Each gives a draw of ``"energy"`` per site, and of each function of
    the state in ``observe``, which may return an array.
    ``energy(state)`` is the total: it checks the differences, and is called only a few times.
    Without it the draws are of ``"energy_change"``, counted from ``init``.
    """
    temperature, observe = positive("temperature", temperature), dict(observe or {})
    sweeps, warmup, walkers = lengths(sweeps, warmup, walkers)
    for name, function in [("change", change), ("difference", difference), *observe.items()]:
        if not callable(function) or not isinstance(name, str) or name in ("energy", "energy_change"):
            raise InputError(f"{name!r} is {function!r}: give a function, and observe it by a name other than energy.")
    if callable(init) and energy is None:
        raise InputError("Walkers with different starts need energy=, so that their energies can be compared.")

    def begin(seed: int) -> _Lattice:
        rng = np.random.default_rng([seed, 1])
        starts = _stack([init(rng) if callable(init) else init for _ in range(walkers)])
        axes = count(site_axes, "site_axes", 1) or starts.ndim - 1
        if axes >= starts.ndim:
            raise InputError(f"site_axes is {axes}, and init has shape {starts.shape[1:]}: give fewer.")
        model = SiteModel(
            WithArgs.of(change, 3, args),
            WithArgs.of(difference, 3, args),
            WithArgs.of(energy, 1, args) if energy else None,
            {name: WithArgs.of(function, 1, args) for name, function in observe.items()},
            starts.shape[1 : axes + 1],
        )
        return _Lattice(seed, model.as_called(starts[0]), starts, temperature, warmup, pool)

    with contextlib.closing(Threads(threads)) as pool:
        return drive(
            begin, seed=seed, draws=sweeps, ess=ess, path=path, progress=progress, budget=BUDGET, result=LocalRun
        )


def _stack(starts: list[Any]) -> np.ndarray:
    stacked = np.ascontiguousarray(starts)
    if stacked.dtype.kind not in "biufc" or stacked.ndim < 2 or not stacked.size or not np.isfinite(stacked).all():
        raise InputError(f"init is {stacked.dtype} of shape {stacked.shape[1:]}: give an array of finite numbers.")
    return stacked


class _Lattice(Sweeper):
    def __init__(
        self, seed: int, model: SiteModel, starts: np.ndarray, temperature: float, warmup: int, threads: Threads
    ) -> None:
        names = ["energy" if model.energy else "energy_change", *model.observed_columns]
        if twice := [name for name, times in Counter(names).items() if times > 1]:
            raise InputError(f"observe gives two quantities the name {twice[0]!r}. Rename one.")
        super().__init__(seed, names, math.prod(model.shape), len(starts), warmup, threads)
        self.model, self.starts, self.temperature = model, starts, temperature
        for walker, start in zip(self.crowd, starts, strict=True):
            walker.update(state=start, sums=np.array([model.total(start), 0.0, 0.0]))
            if walker["sums"][ENERGY] == math.inf:
                raise InputError("The energy of init is infinite: give a start that is allowed.")
        sites.check(model, starts[0])
        self.notes = audit_change(model, starts[0], temperature)
        self.updates, self.compiled = Updates(model, 1 / temperature), True
        try:
            self.updates = compile_updates(self.updates, starts[0])
        except NotCompiled as reason:
            warnings.warn(f"The model runs in Python, some hundreds of times slower. {reason}", SlowWarning, 2)
            self.compiled, self.threads = False, Threads(1)

    def identity(self) -> dict[str, Any]:
        trials = self.model.trials(self.starts[0])
        seen = [
            [value, rise, *(each(state) for each in self.model.observers.values())] for state, _, value, rise in trials
        ]
        return {
            "model": _digest(np.concatenate([np.ravel(item) for items in seen for item in items]).astype(np.complex64)),
            "init": _digest(self.starts),
            "sites": list(self.model.shape),
            "names": self.names,
            "temperature": self.temperature,
            "walkers": self.walkers,
            "warmup": self.warmup,
            "compiled": self.compiled,
        }

    def sweep(self, w: int, walker: Walker, done: int, out: np.ndarray) -> int:
        """The total may be slow, so it is checked after 1, 2, 4, 8, ... sweeps."""
        age, sums = self.warmup + done, walker["sums"]
        due = 1 << age.bit_length()
        out = out[: self.updates(walker["state"], walker["stream"], sums, out[: due - age], self.trials)]
        walker["accepted"] += int(sums[ACCEPTED]) if done >= 0 else 0
        sums[ACCEPTED] = 0
        out[:, -1] = -out[:, 0] / self.temperature
        out[:, 0] /= self.trials
        if age + len(out) == due and self.model.energy:
            sums[ENERGY], sums[SQUARES] = self._recount(walker), 0.0
        return len(out)

    def facts(self) -> Facts:
        if self.model.energy:
            for walker in self.crowd:
                self._recount(walker)
        extras: dict[str, Any] = {"result": "local", "size": self.trials, "temperature": self.temperature}
        extras["states"], shapes = self.stacked("state"), self.model.observed
        columns = itertools.accumulate(map(math.prod, shapes), initial=1)
        seen = zip(self.model.observers, shapes, columns, strict=False)
        observed = tuple(Observed(name, shape, "real", column) for name, shape, column in seen)
        return self.common_facts("change", self.compiled, extras=extras, notes=tuple(self.notes), observed=observed)

    def _recount(self, walker: Walker) -> float:
        total, (running, _, squares) = self.model.total(walker["state"]), walker["sums"]
        if not abs(total - running) <= 100 * sites.rounding(walker["state"]) * (abs(running) + math.sqrt(squares)):
            raise DensityError(
                f"The differences add up to an energy of {running:.12g}, and energy gives {total:.12g}. They agreed in "
                "the first trials, so look for a rare case, such as an edge."
            )
        return total


def _digest(array: np.ndarray) -> str:
    return hashlib.sha256(array.tobytes()).hexdigest()[:16]
