"""All that a crowd's run holds once warm-up is over, and its form as the arrays of a saved run."""

import json
from dataclasses import asdict, astuple, dataclass

import numpy as np

from hastings.adaptation.adapter import Remarks
from hastings.adaptation.tunings import Tunings
from hastings.engine.crowd import Crowd
from hastings.execution.jobs import Ledger
from hastings.results.facts import Mode


@dataclass(frozen=True, eq=False)
class Checkpoint:
    crowd: Crowd
    tunings: Tunings
    remarks: Remarks
    warmup: int
    """Its steps."""
    warmup_cost: Ledger
    tally: np.ndarray
    cost: Ledger = Ledger()
    checked: int = 0
    """The steps after warm-up at which the compiled functions were last compared with Python."""

    def arrays(self) -> dict[str, np.ndarray]:
        plain = {"step": self.crowd.step, "warmup": self.warmup, "checked": self.checked, "betas": self.tunings.betas}
        plain |= {"remarks": asdict(self.remarks), "costs": (astuple(self.warmup_cost), astuple(self.cost))}
        arrays = {"state": self.crowd.state, "streams": self.crowd.streams, "tally": self.tally}
        for (k, rung), tuning in self.tunings.parts.items():
            arrays |= {f"tuning-{k}-{rung}-{name}": value for name, value in tuning.items()}
        return arrays | {"checkpoint": np.array(json.dumps(plain, default=lambda value: value.tolist()))}

    @staticmethod
    def read(arrays: dict[str, np.ndarray]) -> "Checkpoint | None":
        """None for a run that was saved in warm-up."""
        if "checkpoint" not in arrays:
            return None
        plain, parts = json.loads(str(arrays["checkpoint"])), dict[tuple[int, int], dict[str, np.ndarray]]()
        for key in (key for key in arrays if key.startswith("tuning-")):
            _, k, rung, name = key.split("-", 3)
            parts.setdefault((int(k), int(rung)), {})[name] = arrays[key]
        said = plain["remarks"]
        modes = tuple(Mode(tuple(mode["location"]), mode["weight"]) for mode in said["modes"])
        remarks = Remarks(tuple(said["problems"]), tuple(said["notes"]), modes, said["facts"])
        crowd, tunings = Crowd(arrays["state"], arrays["streams"], plain["step"]), Tunings(parts, tuple(plain["betas"]))
        warmup_cost, cost = (Ledger(*fields) for fields in plain["costs"])
        return Checkpoint(
            crowd, tunings, remarks, plain["warmup"], warmup_cost, arrays["tally"], cost, plain["checked"]
        )
