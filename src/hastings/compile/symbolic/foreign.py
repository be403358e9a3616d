"""Calls of code that is compiled already: the inner loops of ufuncs, and functions that Numba has compiled."""

import ctypes
import functools
import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.runtime import nrt
from numba.np.numpy_support import as_dtype

from hastings.compile.symbolic import arrays, scalars
from hastings.compile.symbolic.arrays import Array, Buffer, Store
from hastings.compile.symbolic.objects import as_array
from hastings.compile.symbolic.scalars import DTYPES, Scalar, kind_of, typed
from hastings.compile.symbolic.trace import Refusal, code, throw_if

_CALL_WORK = 30


class _Ufunc(ctypes.Structure):
    """The start of ``PyUFuncObject``, from NumPy's C API."""

    _fields_ = (
        ("head", ctypes.c_byte * object.__basicsize__),
        ("counts", ctypes.c_int * 4),
        ("functions", ctypes.POINTER(ctypes.c_void_p)),
        ("data", ctypes.POINTER(ctypes.c_void_p)),
    )


def call_address(result: str, address: int, *arguments: str) -> str:
    """Call a C function. Each argument is a type and a value."""
    call = f"call {result} {code().datum('ptr', address)}({', '.join(arguments)})"
    code().work += _CALL_WORK
    if result != "void":
        return code().let(call)
    code().do(call)
    return ""


def _operand(value: Any) -> str:
    if kind_of(value):
        return f"i8 {int(value)}" if isinstance(value, bool) else typed(value, kind_of(value))
    return f"ptr {value or 'null'}"


def call_c(kind: str, function: Any, *arguments: Any) -> Scalar:
    """Call a C function, given its address or a run-time pointer. Kind "u" is a ``uint32_t``, read as an integer.

    Each argument is a number, a run-time pointer, or None for a null pointer.
    """
    pointer = code().datum("ptr", function) if isinstance(function, int) else function
    code().work += _CALL_WORK
    value = code().let(f"call {scalars.TYPES.get(kind, 'i32')} {pointer}({', '.join(map(_operand, arguments))})")
    return Scalar("i", code().let(f"zext i32 {value} to i64")) if kind == "u" else Scalar(kind, value)


def call_libm(name: str, x: Scalar) -> Scalar:
    """A function of one float from C's mathematical library."""
    code().definitions[name] = f"declare double @{name}(double) nounwind willreturn memory(none)"
    return Scalar("f", code().let(f"call double @{name}(double {x.ref})"))


def call_on_generator(dispatcher: Any, type_: Any, rng: Any) -> Scalar:
    """A jitted function that takes a Numba ``Generator`` and returns a float. It must never raise."""
    pointers = rng.state, rng.state, rng.next_uint64, rng.next_uint32, rng.next_double, rng.bitgen
    words = [f"i64 {code().let(f'ptrtoint ptr {pointer} to i64')}" for pointer in pointers]
    return call_inlined(dispatcher, type_, "ptr null", *words, "ptr null", "ptr null")


def scratch(words: int) -> Any:
    """A pointer to so many words, of which the first is zero."""
    slot = code().slot(f"[{words} x i64]")
    code().do(f"store i64 0, ptr {slot}")
    return slot


def _words(type_: str, values: list[str]) -> str:
    slot = code().slot(f"[{len(values)} x {type_}]")
    for k, value in enumerate(values):
        code().do(f"store {type_} {value}, ptr {code().let(f'getelementptr {type_}, ptr {slot}, i64 {k}')}")
    return slot


def call_ufunc(ufunc: np.ufunc, *values: Any) -> Scalar:
    """One element through the ufunc's own loop, which gives NumPy's or SciPy's value to the bit."""
    kinds = {dtype: kind for kind, dtype in DTYPES.items()}
    record = _Ufunc.from_address(id(ufunc))
    for number, signature in enumerate(ufunc.types if ufunc.nout == 1 and not ufunc.signature else ()):
        wanted = [kinds.get(np.dtype(letter), "") for letter in signature.replace("->", "")]
        fits = all(wanted) and all(scalars.widest(kind_of(v), k) == k for v, k in zip(values, wanted, strict=False))
        if fits and record.functions and record.functions[number]:
            cells = [Buffer(kind, 1) for kind in wanted]
            for cell, value in zip(cells, (*values, 0), strict=True):
                cell.reserve(()).write((), value)
            call_address(
                "void",
                record.functions[number],
                f"ptr {_words('ptr', [cell.pointer() for cell in cells])}",
                f"ptr {_words('i64', ['1'])}",
                f"ptr {_words('i64', [str(cell.dtype.itemsize) for cell in cells])}",
                f"ptr {code().datum('ptr', (record.data and record.data[number]) or 0)}",
            )
            return cells[-1].array(()).read(())
    raise Refusal(f"{ufunc.__name__} has no compiled form for real numbers")


def call_inlined(dispatcher: Any, type_: Any, *words: str) -> Scalar:
    """A jitted function that takes one argument, given by its parts, and returns a float. It must never raise."""
    signature = (type_,)
    if signature not in dispatcher.overloads:
        dispatcher.compile(signature)
    compiled, out = dispatcher.overloads[signature], code()
    name = f'@"{compiled.fndesc.llvm_func_name}"'
    if name not in out.definitions:
        out.definitions[name] = f"declare i32 {name}(ptr, ptr, {', '.join(word.split()[0] for word in words)})"
        out.libraries.append(compiled.library)
    result = scalars.Variable("f")
    out.let(f"call i32 {name}(ptr {result.slot}, ptr {out.slot('ptr')}, {', '.join(words)}) alwaysinline")
    out.work += _CALL_WORK
    return result.get()


@functools.cache
def _jitted(function: Callable[..., Any], arguments: str, signature: tuple[Any, ...]) -> Any:
    scope = {"function": function}
    exec(f"def call({', '.join(f'a{k}' for k in range(len(signature)))}): return function({arguments})", scope)
    try:
        dispatcher = numba.njit(signature, error_model="numpy", boundscheck=True, no_cpython_wrapper=True)(
            scope["call"]
        )
    except Exception as error:
        raise Refusal(f"{function.__name__} has no compiled form for these arguments") from error
    return dispatcher.overloads[signature]


def _array_words(value: Any, may_edit: bool) -> tuple[Any, list[str]]:
    """An array's Numba type, and its parts: owner, parent, size, item size, data, shape and strides."""
    array = as_array(value)
    dtype = DTYPES[array.kind]
    if isinstance(value, np.ndarray):
        pointer, may_edit = code().array_datum(np.require(value, dtype, ["C", "A"])), False
    else:
        buffer = Buffer(array.kind, array.size)
        arrays.fill(buffer.reserve(array.shape), array.read)
        pointer = buffer.pointer()
    strides = [math.prod(array.shape[k + 1 :]) * dtype.itemsize for k in range(array.ndim)]
    words = ["ptr null", "ptr null", typed(array.size, "i"), f"i64 {dtype.itemsize}", f"ptr {pointer}"]
    type_ = types.Array(numba.from_dtype(dtype), array.ndim, "C", readonly=not may_edit)
    return type_, [*words, *(typed(number, "i") for number in (*array.shape, *strides))]


def call_numba(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], may_edit: bool) -> Any:
    """A function that Numba can compile. An edit would reach only a copy. If it raises, Python decides."""
    signature: list[Any] = []
    spelled, passed = [], []
    for name, value in [*(("", value) for value in args), *((f"{key}=", value) for key, value in kwargs.items())]:
        if value is None or isinstance(value, str | bool):
            spelled.append(name + repr(value))
            continue
        spelled.append(f"{name}a{len(signature)}")
        if kind_of(value):
            kind = scalars.widest(kind_of(value), "i")
            type_, words = numba.from_dtype(DTYPES[kind]), [typed(scalars.as_datum(value), kind)]
        else:
            type_, words = _array_words(value, may_edit)
        signature.append(type_)
        passed += words
    compiled = _jitted(function, ", ".join(spelled), tuple(signature))
    returned = compiled.signature.return_type
    parts = list(returned) if isinstance(returned, types.BaseTuple) else [returned]
    for part in parts:
        if getattr(part, "dtype", part) not in (types.float64, types.int64, types.boolean):
            raise Refusal(f"{function.__name__} gives a {part}, which has no compiled form")
    sizes = [5 + 2 * part.ndim if isinstance(part, types.Array) else 1 for part in parts]
    slot = code().slot(f"[{sum(sizes)} x i64]")
    address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    status = call_address("i32", address, f"ptr {slot}", f"ptr {code().slot('ptr')}", *passed)
    throw_if(Scalar("b", code().let(f"icmp ne i32 {status}, 0")), None)
    results = tuple(_take(part, slot, sum(sizes[:k])) for k, part in enumerate(parts))
    return results if isinstance(returned, types.BaseTuple) else results[0]


def strided(pointer: str, shape: tuple[Any, ...], strides: list[Any], dtype: np.dtype, store: Store) -> Array:
    """A Numba array of any layout. Its strides are in bytes."""
    steps = [scalars.quotient(stride, dtype.itemsize) for stride in strides]
    memory = arrays.in_memory(lambda: pointer, (0,), dtype, store)
    return memory.view(shape, lambda index: (sum(i * step for i, step in zip(index, steps, strict=True)),))


def _take(type_: Any, slot: str, start: int) -> Any:
    """Copy out a result, and release it."""

    def place(word: int) -> str:
        return code().let(f"getelementptr i64, ptr {slot}, i64 {start + word}")

    if not isinstance(type_, types.Array):
        return arrays.in_memory(lambda: place(0), (), as_dtype(type_), Store()).read(())
    numbers = [Scalar("i", code().let(f"load i64, ptr {place(5 + k)}")) for k in range(2 * type_.ndim)]
    pointer, owner = (code().let(f"load ptr, ptr {place(word)}") for word in (4, 0))
    shape, strides = tuple(numbers[: type_.ndim]), numbers[type_.ndim :]
    result = arrays.copy(strided(pointer, shape, strides, as_dtype(type_.dtype), Store()))
    call_address("void", nrt.rtsys.library.get_pointer_to_function("NRT_decref"), f"ptr {owner}")
    return arrays.simplest(result)
