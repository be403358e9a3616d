"""The last stage of a run that was asked for its evidence, and what a saved run keeps of it."""

import json
import math
import numbers
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from hastings.adaptation.trials import Trials
from hastings.errors import InputError
from hastings.execution.runner import Runner
from hastings.model.space import Space
from hastings.moves.program import Program
from hastings.results.evidence import DEFAULT_ERROR
from hastings.results.facts import Facts
from hastings.results.run import Run
from hastings.sampling.checkpoint import Checkpoint
from hastings.sampling.process import Tick

SMALLEST_ERROR = 1e-4
"""Even a good reference would take millions of calls for less."""
_JOURNAL = "evidence-journal-"


def read_evidence(evidence: Any) -> float | None:
    """The error that is wanted, or None for no evidence."""
    if evidence is None or isinstance(evidence, bool | np.bool_):
        return DEFAULT_ERROR if evidence else None
    if not isinstance(evidence, numbers.Real) or not SMALLEST_ERROR <= float(evidence) < math.inf:
        raise InputError(
            f"evidence must be True, False, or the error that is wanted in its log, from {SMALLEST_ERROR} up, not "
            f"{evidence!r}."
        )
    return float(evidence)


def require_fixed_size(space: Space) -> None:
    for each in space.layout.free if space.layout else ():
        if each.form == "many":
            raise InputError(
                f"evidence= cannot be used with {each.name!r}, whose size is unknown. The frequencies of its count, "
                "over their prior chances, are the Bayes factors between its sizes. For the evidence itself, sample "
                "one size with arrays in its place."
            )


class Integrator:
    """A saved estimate stands while the draws and the wanted error are the same. A call that asks for none keeps a
    sound one. The answers of a function in Python are journalled, so a killed run loses none of them."""

    def __init__(self, error: float | None, saving: bool) -> None:
        self._error, self._saving = error, saving
        self._saved: dict[str, Any] = {}
        self._journal: dict[str, np.ndarray] = {}

    def conclude(self, run: Run, program: Program, now: Checkpoint, runner: Runner, tick: Tick) -> Run:
        question = [self._error, run.record.shape[0]]
        if self._error and self._saved.get("question") != question:
            from hastings.evidence.estimate import find_evidence

            trials = Trials(runner, tick, self._journal if self._saving and not run.compiled else None)
            found = find_evidence(run, program, now.tunings, now.crowd, trials, self._error)
            self._saved = {"question": question, "evidence": asdict(found), "gradients": trials.ledger.gradients}
            self._journal = {}
        if not self._saved or (not self._error and self._saved["evidence"]["problems"]):
            return run
        return run.with_facts(self._added_to(run.facts))

    def _added_to(self, facts: Facts) -> Facts:
        evidence = self._saved["evidence"]
        return replace(
            facts,
            evaluations=facts.evaluations + evidence["evaluations"],
            gradient_evaluations=facts.gradient_evaluations + self._saved["gradients"],
            extras=facts.extras | {"evidence": evidence},
        )

    def state(self) -> dict[str, np.ndarray]:
        journal = {_JOURNAL + key: each for key, each in self._journal.items()}
        return journal | ({"evidence": np.array(json.dumps(self._saved))} if self._saved else {})

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self._saved = json.loads(str(state.get("evidence", "{}")))
        self._journal = {key.removeprefix(_JOURNAL): state[key] for key in state if key.startswith(_JOURNAL)}
