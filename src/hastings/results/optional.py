"""The libraries that only an export needs."""

import importlib
from typing import Any

from hastings.errors import HastingsError


def optional(module: str, user: str, extra: str | None = None) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        command = f"pip install 'hastings[{extra or module}]'"
        raise HastingsError(f"{user} needs {module}: install it with {command}.") from error
