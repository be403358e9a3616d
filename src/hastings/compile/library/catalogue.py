"""Importing this registers every rule."""

from hastings.compile.library import (  # noqa: F401
    attributes,
    copies,
    integrals,
    items,
    laws,
    linalg,
    numbers,
    operators,
    quadrature,
    shapes,
    sorting,
    special,
    splines,
    summaries,
    ufuncs,
    vectorize,
)
