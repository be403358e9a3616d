"""A run's facts as strict JSON, and back.

The names of the fields of ``Facts`` are part of the format. To rename one, translate its old name in ``decode_facts``.
"""

import dataclasses
import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from hastings.results.facts import Facts, Ladder, Mode, Observed, Parameter, Part

_TAGS: dict[str, Callable[[Any], Any]] = {
    "$float": float,
    "$fraction": lambda pair: Fraction(*map(int, pair)),
    "$complex": lambda pair: complex(*pair),
    "$bytes": bytes.fromhex,
    "$set": frozenset,
}


def encode(value: Any) -> Any:
    """An object that has no place in the format, which can only be a label of the user's, is kept as its ``repr``."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else {"$float": repr(value)}
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, tuple | list):
        return [encode(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): encode(item) for key, item in value.items()}
    if isinstance(value, Parameter | Observed | Part | Mode | Ladder):
        return encode(vars(value))
    if isinstance(value, Fraction):
        return {"$fraction": [value.numerator, value.denominator]}
    if isinstance(value, complex):
        return {"$complex": encode([value.real, value.imag])}
    if isinstance(value, bytes):
        return {"$bytes": value.hex()}
    if isinstance(value, frozenset):
        return {"$set": sorted(map(encode, value), key=repr)}
    return repr(value)


def _decode(value: Any, sequence: type) -> Any:
    if isinstance(value, list):
        return sequence(_decode(item, sequence) for item in value)
    if not isinstance(value, dict):
        return value
    if len(value) == 1 and (tag := next(iter(value))) in _TAGS:
        return _TAGS[tag](_decode(value[tag], tuple))
    return {key: _decode(item, sequence) for key, item in value.items()}


def encode_facts(facts: Facts) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The JSON, and the arrays among the extras, which are saved beside it."""
    arrays = {name: value for name, value in facts.extras.items() if isinstance(value, np.ndarray)}
    extras = {name: value for name, value in facts.extras.items() if name not in arrays}
    return encode(vars(facts) | {"extras": extras}), arrays


def decode_facts(saved: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> Facts:
    fields = _decode(saved, tuple)
    fields["extras"] = _decode(saved["extras"], list) | dict(arrays)
    for name, kind in (("parameters", Parameter), ("observed", Observed), ("parts", Part), ("modes", Mode)):
        fields[name] = tuple(_build(kind, each) for each in fields.get(name, ()))
    fields["ladder"] = fields["ladder"] and _build(Ladder, fields["ladder"])
    return _build(Facts, fields)


def _build(kind: Any, fields: dict[str, Any]) -> Any:
    """A field that a later release added is left out, and one that an earlier release lacked takes its default."""
    return kind(**{field.name: fields[field.name] for field in dataclasses.fields(kind) if field.name in fields})
