"""Boxes of particles as a ``Process``: melting, tuning, the checks on the running sums, and the surveys."""

import hashlib
import math
from typing import Any

import numpy as np

from hastings.errors import DensityError
from hastings.execution.threads import Threads
from hastings.particles import profile, structure, sweep
from hastings.particles.cells import TURN, make_cells
from hastings.particles.configuration import Configuration, from_fractions, to_fractions
from hastings.particles.evaluator import Evaluator
from hastings.particles.potentials import tail_corrections
from hastings.particles.sweep import ACCEPTED, ENERGY, TURNOVER, VIRIAL
from hastings.particles.sweeper import Sweeper, Walker
from hastings.results.facts import Facts

TARGET_ACCEPTANCE = 0.3
_TUNE_EVERY, _SURVEY_EVERY = 10, 20  # sweeps
_BATCHES, _MOST_BINS = 16, 1000
_SURVEYS, _ORDER, _BONDS, _COUNTS = range(4)  # the columns of a batch of surveys
_HOTTEST = 64.0


class Fluid(Sweeper):
    def __init__(
        self,
        seed: int,
        evaluator: Evaluator,
        start: Configuration,
        temperature: float,
        *,
        melt: bool,
        solid: bool,
        step: float | None,
        walkers: int,
        warmup: int,
        threads: Threads,
    ) -> None:
        self.evaluator, self.start, self.temperature = evaluator, start, temperature
        self.melt, self.solid, self.step = melt, solid, step
        self.profile = profile.scan(evaluator.potential, evaluator, temperature, start)
        names = ["energy"] if self.profile.jumps is None else ["energy", "pressure"]
        super().__init__(seed, names, start.n, walkers, warmup, threads)
        self.field = evaluator.field(self.profile.jumps)
        self.tails = tail_corrections(evaluator.potential, start.density, start.dimensions)
        size = self.profile.size
        self.bond = min(1.35 * start.spacing, 1.5 * size)
        extent = min(start.box.min() / 2, max(5 * size, self.field.cutoff))
        self.bin_width = max(size / 40, extent / _MOST_BINS)
        step = step or 0.6 * max(start.spacing - 0.9 * size, 0.05 * start.spacing)
        self.rooms = [(make_cells(start.n, start.box, self.field.reach), sweep.make_pairs(start.n)) for _ in self.crowd]
        first = {
            "positions": to_fractions(start),
            "sums": np.zeros(4),
            "step": np.array(min(step, start.box.max() / 2)),
            "heat": np.array(1.0),
            "batches": np.zeros((_BATCHES, _COUNTS + int(extent / self.bin_width + 1e-6))),
        }
        self._recount(0, first)
        self.crowd = [walker | first for walker in self.crowd]

    def identity(self) -> dict[str, Any]:
        potential = self.evaluator.potential
        return {
            "potential": [self.profile.digest, potential.cutoff, bool(potential.shift), bool(potential.tail)],
            "n": self.start.n,
            "box": self.start.box.tolist(),
            "start": hashlib.sha256(to_fractions(self.start).tobytes()).hexdigest()[:16],
            "temperature": self.temperature,
            "solid": self.solid,
            "step": self.step,
            "walkers": self.walkers,
            "warmup": self.warmup,
            "compiled": self.evaluator.compiled,
        }

    def sweep(self, w: int, walker: Walker, done: int, out: np.ndarray) -> int:
        if done < 0:
            return self._warm(w, walker, self.warmup + done, out)
        out = out[: -done % _SURVEY_EVERY + 1]
        self._displace(w, walker, out)
        walker["accepted"] += int(walker["sums"][ACCEPTED])
        walker["sums"][ACCEPTED] = 0
        start = self.start
        pressure = start.density * (self.temperature + out[:, VIRIAL] / start.n / start.dimensions) + self.tails[1]
        out[:, 1] = pressure  # where there is no pressure, the log-density takes this column
        out[:, -1] = -out[:, ENERGY] / self.temperature
        out[:, 0] = out[:, ENERGY] / start.n + self.tails[0]
        if (last := done + len(out) - 1) % _SURVEY_EVERY == 0:
            self._check(w, walker)
            self._survey(w, walker, last // _SURVEY_EVERY)
        return len(out)

    def facts(self) -> Facts:
        batches = self.stacked("batches")
        constant = ["energy"] * self.profile.athermal
        totals = batches.sum(axis=1)
        with np.errstate(invalid="ignore"):
            order = totals[:, _ORDER] / totals[:, _SURVEYS]
        extras = {
            "result": "particles",
            "size": self.start.n,
            "constant": constant + ["pressure"] * (bool(constant) and not len(self.field.jumps)),
            "temperature": self.temperature,
            "box": self.start.box,
            "positions": from_fractions(self.stacked("positions"), self.start.box),
            "step": self.stacked("step"),
            "order": order,
            "bin_width": self.bin_width,
            "surveys": batches[..., _SURVEYS].ravel(),
            "pair_counts": np.concatenate(batches[..., _COUNTS:]),
        }
        compiled, problems = self.evaluator.compiled, self._phase(batches)
        return self.common_facts("displacement", compiled, problems=problems, notes=self._notes(), extras=extras)

    def _displace(self, w: int, walker: Walker, out: np.ndarray) -> None:
        cells, pairs = self.rooms[w]
        step, beta = float(walker["step"]), 1 / (self.temperature * float(walker["heat"]))
        widths = tuple(min(step / unit, TURN / 2) if unit else 0.0 for unit in cells.unit)
        state = walker["positions"], walker["stream"]
        if failed := sweep.sweep(cells, self.field, pairs, *state, widths, beta, walker["sums"], out):
            self.evaluator.fail(pairs.clipped[:failed])

    def _warm(self, w: int, walker: Walker, age: int, out: np.ndarray) -> int:
        """Rounds of a few sweeps. Through the first half, a box that is still crystalline is made ever hotter."""
        if age % _TUNE_EVERY == 0 and self.melt:
            hot = age + _TUNE_EVERY <= self.warmup / 2 and self._ordered(w, walker)
            walker["heat"][...] = np.clip(2 * walker["heat"], 4, _HOTTEST) if hot else 1
        out = out[: _TUNE_EVERY - age % _TUNE_EVERY]
        self._displace(w, walker, out)
        age += len(out)
        if age % _TUNE_EVERY == 0 and self.step is None:
            rate = walker["sums"][ACCEPTED] / (_TUNE_EVERY * self.start.n)
            factor = math.exp((rate - TARGET_ACCEPTANCE) * (0.2 + 2 * (1 - age / self.warmup)))
            walker["step"][...] = min(walker["step"] * factor, self.start.box.max() / 2)
        if age % _TUNE_EVERY == 0 or age == self.warmup:
            walker["sums"][ACCEPTED] = 0
        if age % (5 * _SURVEY_EVERY) == 0 or age == self.warmup:
            self._check(w, walker)
        return len(out)

    def _recount(self, w: int, walker: Walker) -> None:
        cells, pairs = self.rooms[w]
        if failed := sweep.recount(cells, self.field, pairs, walker["positions"], walker["sums"]):
            self.evaluator.fail(pairs.clipped[:failed])

    def _check(self, w: int, walker: Walker) -> None:
        running = walker["sums"].copy()
        self._recount(w, walker)
        energy = walker["sums"][ENERGY]
        if abs(running[ENERGY] - energy) > 1e-10 * (running[TURNOVER] + self.temperature):
            raise DensityError(
                f"The running energy is {running[ENERGY]:.12g}, and a full recount gives {energy:.12g}. The potential "
                "must be a function of the distance alone, with no random numbers and no memory."
            )

    def _ordered(self, w: int, walker: Walker) -> bool:
        order, bonds = structure.survey(self.rooms[w][0], walker["positions"], self.bond, 1.0, np.zeros(0))
        return order > structure.fluid_limit(bonds, self.start.dimensions)

    def _survey(self, w: int, walker: Walker, number: int) -> None:
        """Batches double in length as they fill, so their spread gives error bars in a fixed amount of memory."""
        batches, length = walker["batches"], 1 << (number // _BATCHES).bit_length()
        if number == _BATCHES * length // 2 and length > 1:
            batches[:] = np.vstack([batches[::2] + batches[1::2], np.zeros_like(batches[::2])])
        batch = batches[number // length]
        found = structure.survey(self.rooms[w][0], walker["positions"], self.bond, self.bin_width, batch[_COUNTS:])
        batch[:_COUNTS] += 1, *found

    def _phase(self, batches: np.ndarray) -> tuple[str, ...]:
        """A problem if a walker spent either half of the run in the phase that was not asked for."""
        filled = np.count_nonzero(batches[0, :, _SURVEYS])
        halves = [half.sum(axis=1) for half in np.array_split(batches[:, :filled], 2, axis=1) if half.size]
        wrong = {}
        for half in halves:
            for w, (surveys, order, bonds) in enumerate(half[:, :_COUNTS]):
                limit = structure.fluid_limit(bonds / surveys, self.start.dimensions)
                if (order / surveys > limit) != self.solid:
                    wrong[w] = order / surveys, limit
        if not wrong:
            return ()
        order, limit = next(iter(wrong.values()))
        name = "Q6" if self.start.dimensions == 3 else "psi6"
        where = f"in {len(wrong)} of {self.walkers} boxes ({name} = {order:.2f}, and a fluid stays under {limit:.2f})"
        if self.solid:
            return (f"The crystal melted {where}: leave out solid=True to sample the fluid.",)
        return (
            f"There is crystalline order {where}, so the averages are not the fluid's. Give a longer warmup or a "
            "molten start, or solid=True if the crystal is what you want.",
        )

    def _notes(self) -> tuple[str, ...]:
        if self.profile.jumps is None:
            return (
                f"The pressure is not available: the potential has more than {profile.MOST_JUMPS} jumps, or one that "
                "leaves no room to count the pairs beside it.",
            )
        places = ", ".join(f"{at:.6g}" for at in self.profile.jumps[:, 0])
        return (f"The pressure includes the impulse of the potential's jump at r = {places}.",) * bool(places)
