"""Holds a run's draws against what warm-up learnt of the target, and they could not show: modes, and slow regions."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from hastings.diagnostics.problems import Problem
from hastings.diagnostics.strata import Stratum, slowest
from hastings.results.draws import Draws
from hastings.results.facts import Facts

_LEAST_SHARE = 0.005
"""A lighter mode need not be reached. It is less than the error of a 1% tail can show."""
_SHORTFALL = 10
"""A mode counts as missed with this many times too few draws. Its share is known only to a factor of a few."""
_READ_DRAWS = 16_384


def learnt(facts: Facts, topic: str) -> Any:
    return facts.extras.get("move", {}).get(topic)


def uncovered(run: Draws, ess: float) -> Iterator[Problem]:
    facts, record = run.facts, run.record
    draws, _, walkers = record.shape
    worst = slowest([Stratum(*each) for each in learnt(facts, "strata") or ()], ess)
    if draws and worst and (growth := worst.steps / (draws * walkers * facts.thin)) > 1:
        yield Problem("unentered", worst.describe(), growth)
    if draws and (sets := learnt(facts, "rivals")):
        spacing = -(-draws * walkers // _READ_DRAWS)
        x = np.column_stack([record.columns(j, j + 1)[::spacing].ravel() for j in range(len(facts.parameters))])
        x = run.layout.state(x) if run.layout else x
        for modes in sets:
            z = (((x - mode["place"]) / mode["widths"]) @ np.array(mode["whitening"]) for mode in modes)
            heights = [mode["height"] - (each**2).sum(axis=1) / 2 for mode, each in zip(modes, z, strict=True)]
            seen = np.bincount(np.argmax(heights, axis=0), minlength=len(modes)) / len(x)
            for mode, share in zip(modes, seen, strict=True):
                if mode["share"] > max(_LEAST_SHARE, _SHORTFALL * share):
                    detail = f"the one near {mode['name']} should have about {mode['share']:.0%} of the draws"
                    yield Problem("unreached", f"{detail}, and has {share:.1%}", math.inf)
                    return


def describe_search(facts: Facts) -> list[str]:
    if not (search := learnt(facts, "search")):
        return []
    if "axes" in search:
        found = "signs of another mode" if search["far"] else "1 mode"
        found = f"further peaks on {search['peaked']}" if search["peaked"] else found
        return [f"Search: {search['calls']:,} calls, along {search['axes']:,} axes, found {found}"]
    reach = "to 200 widths or the bounds" if search["open"] else "across the bounds"
    modes = f"{search['modes']} mode{'s' * (search['modes'] != 1)}"
    images = f", with {search['images']:,} images{' each' * (search['modes'] > 1)}" * (search["images"] > 1)
    return [f"Search: {search['calls']:,} calls, {reach}, found {modes}{images}"]
