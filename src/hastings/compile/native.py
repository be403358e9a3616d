"""Compile a user's function."""

import types as pytypes
from typing import Any

import numba
import numpy as np
from numba import carray, types

from hastings.compile.call import Call, Native, NotCompiled
from hastings.compile.generator import generator


def _jit(value: Any) -> Any:
    value = getattr(value, "py_func", value)
    if not isinstance(value, pytypes.FunctionType):
        return value
    scope = {k: _jit(v) for k, v in value.__globals__.items() if k in value.__code__.co_names and v is not value}
    cells = tuple(pytypes.CellType(_jit(cell.cell_contents)) for cell in value.__closure__ or ())
    scope["__name__"] = value.__module__
    copy = pytypes.FunctionType(value.__code__, scope, value.__name__, value.__defaults__, cells)
    return numba.njit(copy, error_model="numpy", boundscheck=True)


def translate(function: Any, arguments: Any, args: Any = (), kwargs: Any = None) -> tuple[Any, Any]:
    names = "".join(f"a{k}, " for k in range(len(arguments)))
    scope = {"f": _jit(function)}
    exec(f"def jitted(data, {names}): return f({names} *data)", scope)
    jitted = numba.njit(scope["jitted"], error_model="numpy")
    try:
        jitted.compile((numba.typeof(tuple(args)), *arguments))
    except Exception as error:
        raise NotCompiled(str(error).strip().splitlines()[0]) from error
    return jitted, tuple(args)


def compile_call(call: Call) -> Native:
    given = ["generator(s, w)"] * call.random
    for name, port in zip("ab", call.inputs, strict=False):
        kind = "np.int64" if port.integer else "np.float64"
        column = f"carray({name}, ({port.size}, stride))"
        given.append(f"{kind}({column}[0, w])" if port.scalar else f"{column}[:, w].astype({kind})")
    scope = {"f": _jit(call.function), "args": call.args, "carray": carray, "np": np, "generator": generator}
    for k, value in enumerate(call.args):
        scope[f"arg{k}"] = value
        given.append(f"arg{k}")
    exec(
        f"""def block(a, b, out, streams, stride, n, data):
    s = carray(streams, (4, stride))
    for w in range(n):
        try:
            carray(out, ({call.outputs}, stride))[:, w] = f({", ".join(given)})
        except Exception:
            return w + 1
    return 0""",
        scope,
    )
    doubles = types.CPointer(types.float64)
    signature = types.int64(*[doubles] * 3, types.CPointer(types.uint64), types.int64, types.int64, types.voidptr)
    try:
        block = numba.cfunc(signature)(scope["block"])
    except Exception as error:
        raise NotCompiled(str(error).strip().splitlines()[0]) from error
    return Native(block.address, 0, block)
