"""``Many``: a set of unknown size as the user declares it, and its prior."""

import numbers
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from hastings.errors import InputError
from hastings.params.components import COUNT, Components
from hastings.params.kinds import Declared, Integer, Kind, kind_of
from hastings.params.priors import Independent, is_from_scipy, read_law

MOST_SLOTS = 20_000
"""Of all fields together. Every step copies each of them, in use or not."""
FILLER_DRAWS = 15
"""The middle one of so many from a field's prior fills its unused slots."""


@dataclass(frozen=True, eq=False)
class Many(Kind):
    """A set of components, whose number is unknown. The function gets ``p[name][field]``, of the present length.

    Args:
        fields: The prior of each number that a component has, by name.
        count: The prior of the number of components. It is cut at ``most``, and normalised again.
        most: The largest number of components.
        start: An array for each field, where draws from the priors are unlikely to find the mass.
    """

    fields: Mapping[str, Any]
    count: Any
    most: int
    _: KW_ONLY
    start: Mapping[str, Any] | None = None

    def declare(self, name: str) -> Declared:
        if not isinstance(self.fields, Mapping) or not self.fields:
            raise InputError(f"its fields must be a dict of at least one name and its prior, not {self.fields!r}.")
        if not isinstance(self.most, numbers.Integral) or isinstance(self.most, bool) or self.most < 1:
            raise InputError(f"its most must be a whole number of at least 1, not {self.most!r}.")
        if (slots := (most := int(self.most)) * len(self.fields)) > MOST_SLOTS:
            raise InputError(f"its most times its number of fields is {slots:,}, and the limit is {MOST_SLOTS:,}.")
        priors = tuple(_field_prior(field, given) for field, given in self.fields.items())
        log_chances = _count_prior(self.count, most)
        low, high = np.flatnonzero(log_chances > -np.inf)[[0, -1]].tolist()
        variable = Components(name, (1 + slots,), low, high, most, [_described(prior) for prior in priors])
        prior = SetPrior(variable, log_chances, priors)
        return Declared(variable, prior, None if self.start is None else _start(self.start, prior))


@dataclass(frozen=True, eq=False)
class SetPrior:
    """The chance of the count, times the prior of every field of every component."""

    variable: Components
    log_chances: np.ndarray
    """Of the counts 0..most."""
    fields: tuple[Independent, ...]

    def log_density(self, x: np.ndarray, value: Any) -> Any:
        if x.ndim == 1:
            each = [np.sum(prior.log_density(x, value[prior.variable.name])) for prior in self.fields]
            return self.log_chances[int(x[0])] + sum(each)
        used = self.variable.in_use(x)
        terms = np.zeros(used.shape)
        for j, prior in enumerate(self.fields):
            terms[used] += prior.log_density(x, self.variable.slots(x, j)[used])
        return self.log_chances[x[..., 0].astype(int)] + terms.sum(axis=-1)

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        x = np.tile(self.variable.empty, (n, 1))
        x[:, 0] = rng.choice(len(self.log_chances), n, p=np.exp(self.log_chances))
        if (used := self.variable.in_use(x)).any():
            for j, prior in enumerate(self.fields):
                self.variable.slots(x, j)[used] = prior.draw(rng, int(used.sum())).ravel()
        return x


def _field_prior(field: Any, given: Any) -> Independent:
    if not isinstance(field, str) or not field or field == COUNT:
        raise InputError(f"a field's name must be a string other than {COUNT!r}, not {field!r}.")
    try:
        variable, prior, start = kind_of(given).declare(field)
    except InputError as error:
        raise InputError(f"in its field {field!r}, {error}") from None
    if variable.shape or variable.form not in ("real", "integer", "periodic"):
        raise InputError(
            f"its field {field!r} must be one real number, integer or angle for each component. Give each element of a "
            "vector a field of its own, and put what the components share beside the Many."
        )
    if not isinstance(prior, Independent):
        raise InputError(
            f"its field {field!r} has no prior, and without one the number of components has no law. "
            "Give it one, such as stats.uniform(low, width)."
        )
    if start is not None:
        raise InputError(f"its field {field!r} has a start. Give the components' as Many(..., start={{field: array}}).")
    return prior


def _described(prior: Independent) -> dict[str, Any]:
    own = prior.variable
    low, high = float(own.low), float(own.high)
    filler = float(np.median(prior.draw(np.random.default_rng(0), FILLER_DRAWS)))
    if own.form != "integer":
        filler = float(np.clip(filler, np.nextafter(low, high), np.nextafter(high, low)))
    return {"name": own.name, "form": own.form, "low": low, "high": high, "filler": filler}


def _count_prior(given: Any, most: int) -> np.ndarray:
    """The log of the chance of each count. A ``params.Integer`` may limit a law, and is uniform without one."""
    from scipy.special import logsumexp

    counts, usage = np.arange(most + 1), "a discrete law of one number, such as stats.poisson(3) or stats.randint(0, 9)"
    if not isinstance(given, Integer) and not is_from_scipy(given):
        raise InputError(f"its count must be {usage}, not {given!r}.")
    try:
        if isinstance(given, Integer):
            variable, prior, _ = given.declare(COUNT)
            law, low, high = getattr(prior, "law", None), variable.low, variable.high
        else:
            low, high = (law := read_law(given)).support
    except InputError as error:
        raise InputError(f"in its count, {error}") from None
    if np.ndim(low) or (law and not law.discrete):
        raise InputError(f"its count must be {usage}.")
    if law and low < 0:
        raise InputError(
            "its count's prior gives weight to negative numbers. Cut it: params.Integer(prior=..., low=0)."
        )
    log_chances = np.where((counts >= low) & (counts <= high), law.log_density(counts) if law else 0.0, -np.inf)
    if not log_chances.max() > -np.inf:
        raise InputError(f"its count's prior has no mass from 0 to its most, {most}. Raise that.")
    return log_chances - logsumexp(log_chances)


def _start(given: Any, prior: SetPrior) -> np.ndarray:
    variable = prior.variable
    names = [each["name"] for each in variable.fields]
    try:
        arrays = np.array([given[name] for name in names], float)
        if set(given) != set(names) or arrays.ndim != 2 or not np.isfinite(arrays).all():
            raise ValueError
    except (LookupError, TypeError, ValueError):
        raise InputError(
            f"its start must be a dict of {names}, each with one finite number for each component."
        ) from None
    if (count := arrays.shape[1]) > variable.most or prior.log_chances[count] == -np.inf:
        raise InputError(f"its start has {count} components, which its count's prior or its most rules out.")
    for name, field, values in zip(names, prior.fields, arrays, strict=True):
        own = field.variable
        values[:] = own.coordinates(values).ravel()  # an angle wraps
        inside = (values > own.low) & (values < own.high)
        inside |= (own.form == "integer") & ((values == own.low) | (values == own.high))
        if not (inside := inside & np.isfinite(field.log_density(values, values))).all():
            raise InputError(f"its start has {name} = {values[~inside][0]}, which is outside that field's prior.")
    return variable.columns(dict(zip(names, arrays, strict=True)))
