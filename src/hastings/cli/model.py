"""A model file: Python that defines ``log_density`` and ``init``, and may define the other arguments of ``sample``."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, fields
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from hastings.errors import InputError


@dataclass(frozen=True)
class ModelFile:
    log_density: Callable[..., Any]
    init: Any
    args: Any = ()
    kwargs: Mapping[str, Any] | None = None
    bounds: Any = None
    names: Any = None
    observe: Any = None
    move: Any = None
    vectorized: bool = False


def load(path: Path) -> ModelFile:
    """Run the file as Python would, but not as ``__main__``. An exception in it keeps its own traceback."""
    if path.suffix != ".py":
        raise InputError(f"{path} is not a model file: give a .py file that defines log_density and init.")
    module = ModuleType("hastings_model")
    module.__file__ = file = str(path.resolve())
    sys.modules[module.__name__] = module  # dataclasses look their module up
    sys.path.insert(0, str(path.resolve().parent))
    loader, before = SourceFileLoader(module.__name__, file), set(sys.modules)
    exec(loader.source_to_code(loader.get_data(file), file), vars(module))

    # A worker on another machine can import neither the file nor the helper modules that lie beside it.
    for name in {module.__name__} | (set(sys.modules) - before):
        source = getattr(sys.modules[name], "__file__", None)
        if source and Path(source).parent == Path(file).parent and source.endswith(".py"):
            cloudpickle.register_pickle_by_value(sys.modules[name])

    defined = {field.name: vars(module)[field.name] for field in fields(ModelFile) if field.name in vars(module)}
    missing = [field.name for field in fields(ModelFile) if field.default is MISSING and field.name not in defined]
    if missing:
        raise InputError(f"{path} does not define {' or '.join(missing)}: a model file needs log_density and init.")
    if not callable(defined["log_density"]):
        raise InputError(f"In {path}, log_density is {type(defined['log_density']).__name__}: make it a function.")
    return ModelFile(**defined)
