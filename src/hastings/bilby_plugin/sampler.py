"""The class that the ``bilby.samplers`` entry point names."""

import contextlib
import math
import shutil
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from bilby.core.sampler.base_sampler import Sampler
from bilby.core.utils import logger, random

from hastings.bilby_plugin.target import Target
from hastings.diagnostics.problems import listing
from hastings.errors import ConvergenceWarning
from hastings.results.run import Run
from hastings.sampling.sample import sample

_PASSED = ("ess", "evidence", "search", "walkers", "warmup", "draws", "seed", "progress", "trust_changes")
_BRIEF = {"search": False, "warmup": 0, "draws": 8, "ess": None, "evidence": False, "path": None}
"""For bilby's test mode."""


class Hastings(Sampler):
    """Metropolis-Hastings that searches for modes, tunes itself, stops when it has converged, and gives the evidence.

    Parameters
    ==========
    ess: float (1000)
        The effective samples to reach. ``nsamples`` means the same.
    evidence: bool or float (True)
        True finds the log evidence to within 0.02, a number sets that error, and False skips it.
    resume: bool (True)
        Go on with the run that is saved in ``{outdir}/hastings_{label}``.
    check_point: bool (True)
        Save the run there as it goes.
    seed, search, walkers, warmup, draws, progress, trust_changes:
        As for ``hastings.sample``.
    """

    sampler_name = "hastings"
    sampling_seed_key = "seed"
    default_kwargs = dict.fromkeys(_PASSED) | {"ess": 1000, "evidence": True, "search": 1, "trust_changes": False}
    default_kwargs |= {"resume": True, "check_point": True}

    def _translate_kwargs(self, kwargs: dict[str, Any]) -> dict[str, Any]:
        for key in self.npool_equiv_kwargs:
            self._npool: int | None = kwargs.pop(key, self._npool)
        if "nsamples" in kwargs:
            kwargs.setdefault("ess", kwargs.pop("nsamples"))
        return super()._translate_kwargs(kwargs)

    def run_sampler(self) -> Any:
        folder = Path(self.get_expected_outputs(self.outdir, self.label)[1][0])
        if folder.exists() and self.kwargs["check_point"] and not self.kwargs["resume"]:
            _set_aside(folder)
        return self._result_of({"path": folder if self.kwargs["check_point"] else None})

    def _run_test(self) -> Any:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return self._result_of(_BRIEF)

    def _result_of(self, settings: dict[str, Any]) -> Any:
        settings = {key: self.kwargs[key] for key in _PASSED} | settings
        target = Target(self.likelihood, self.priors, self.search_parameter_keys, self.parameters, bool(self.use_ratio))
        try:
            with _alarm_as_interrupt(), _workers(self.npool) as executor:
                run = sample(target, target.init, executor=executor, compile=False, **settings)
            if run.facts.interrupted:
                raise KeyboardInterrupt
        except (KeyboardInterrupt, SystemExit) as stop:
            if isinstance(stop, SystemExit) and stop.code != 128 + signal.SIGTERM:
                raise
            # A result would be cached, and would stand in the way of resuming.
            logger.info(f"The run was interrupted, so it exits with {self.exit_code}.")
            sys.exit(self.exit_code)
        self._fill_result(run, target)
        return self.result

    def _fill_result(self, run: Run, target: Target) -> None:
        """With draws thinned until they are nearly independent, as bilby's tools take them to be."""
        result, (walkers, length, dim) = self.result, run.draws.shape
        stride = int(np.clip(np.nan_to_num(walkers * length / run.ess), 1, length))
        points = run.draws[:, stride - 1 :: stride].reshape(-1, dim, order="F")
        result.samples = np.array([target.values(point) for point in points])
        result.log_likelihood_evaluations = run.blobs[0][:, stride - 1 :: stride].ravel(order="F")
        result.num_likelihood_evaluations = run.evaluations
        result.log_evidence = result.log_evidence_err = math.nan
        if evidence := run.log_evidence:
            random.seed(run.seed)
            log_allowed, error = target.log_allowed()  # bilby normalises a constrained prior again
            result.log_evidence, result.log_evidence_err = (
                evidence.value - log_allowed,
                math.hypot(evidence.error, error),
            )

        problems = run.problems
        if far := target.out_of_reach(points):
            problems.append(
                f"The draws of {listing(far)} are too far into the prior's tail to be told apart. Widen it."
            )
            warnings.warn(f"The draws cannot be trusted.\n- {problems[-1]}", ConvergenceWarning, stacklevel=2)
        for problem in problems:
            logger.warning(f"Not converged: {problem}")
        verdict = {
            "converged": not problems,
            "problems": problems,
            "notes": run.notes,
            "ess": run.ess,
            "seed": run.seed,
        }
        result.meta_data = (result.meta_data or {}) | {"hastings": verdict}


def _set_aside(folder: Path) -> None:
    """As bilby does with a result that it would overwrite."""
    old = folder.with_name(folder.name + ".old")
    if old.exists():
        shutil.rmtree(old)
    folder.rename(old)


@contextlib.contextmanager
def _workers(count: int | None) -> Iterator[ProcessPoolExecutor | None]:
    """They leave Ctrl-C to this process, which saves the run."""
    if not count or count == 1:
        yield None
        return
    with ProcessPoolExecutor(count, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)) as pool:
        yield pool


@contextlib.contextmanager
def _alarm_as_interrupt() -> Iterator[None]:
    """bilby_pipe restarts a long job by an alarm."""
    if not hasattr(signal, "SIGALRM") or threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        yield
    finally:
        signal.signal(signal.SIGALRM, before)
