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

from hastings.compile.ir.form import Instruction, Memory, constant
from hastings.compile.symbolic import arrays, scalars
from hastings.compile.symbolic.arrays import Array, Buffer, Store
from hastings.compile.symbolic.objects import as_array
from hastings.compile.symbolic.scalars import DTYPES, Scalar, kind_of, ref
from hastings.compile.symbolic.trace import Refusal, code, throw_if

_RESULTS = {"i": "i64", "f": "double", "u": "i32", "": "void"}


class _Ufunc(ctypes.Structure):
    """The start of ``PyUFuncObject``, from NumPy's C API."""

    _fields_ = (
        ("head", ctypes.c_byte * object.__basicsize__),
        ("counts", ctypes.c_int * 4),
        ("functions", ctypes.POINTER(ctypes.c_void_p)),
        ("data", ctypes.POINTER(ctypes.c_void_p)),
    )


def _operand(value: Any) -> Instruction:
    return ref(value, kind_of(value)) if kind_of(value) else value or constant("p", "null")


def address_of(memory: Memory, index: int = 0) -> Instruction:
    return code().emit("address", "p", constant("i", index), detail=memory)


def call_c(kind: str, function: Any, *arguments: Any, name: str = "a compiled function") -> Scalar:
    """Call a C function, given its address or a run-time pointer. Kind "u" is a ``uint32_t``, read as an integer.

    Each argument is a number, a run-time pointer, or None for a null pointer.
    """
    pointer = code().datum("p", function) if isinstance(function, int) else function
    detail = scalars.callee(name, _RESULTS[kind])
    return scalars.emit("call", kind.replace("u", "i"), pointer, *map(_operand, arguments), detail=detail)


def call_libm(name: str, x: Scalar) -> Scalar:
    """A function of one float from C's mathematical library."""
    return scalars.differentiable(name, lambda x: scalars.emit("libm", "f", x.ref, detail=scalars.callee(name)), x)


def call_on_generator(dispatcher: Any, type_: Any, rng: Any) -> Scalar:
    """Inline a jitted function that takes a Numba ``Generator`` and returns a float. It must never raise."""
    if (type_,) not in dispatcher.overloads:
        dispatcher.compile((type_,))
    compiled, out = dispatcher.overloads[type_,], code()
    name = f'@"{compiled.fndesc.llvm_func_name}"'
    if name not in out.definitions:
        out.definitions[name] = f"declare i32 {name}(ptr, ptr, ptr, {'i64, ' * 6}ptr, ptr)"
        out.libraries.append(compiled.library)
    pointers = rng.state, rng.state, rng.next_uint64, rng.next_uint32, rng.next_double, rng.bitgen
    words, result = [out.emit("cast", "i", pointer) for pointer in pointers], Memory("f", 1)
    call_c("u", constant("p", name), address_of(result), address_of(Memory("p", 1)), None, *words, None, None)
    return Scalar("f", out.load(result, constant("i", 0)))


def scratch(words: int) -> Instruction:
    """A pointer to so many words, of which the first is zero."""
    code().store(memory := Memory("i", words), constant("i", 0), constant("i", 0))
    return address_of(memory)


def call_ufunc(ufunc: np.ufunc, *values: Any, where: Any = True) -> Scalar:
    """One element through the ufunc's own loop, which gives NumPy's or SciPy's value to the bit.

    Unless ``where`` holds, the result may be anything.
    """
    kinds = {dtype: kind for kind, dtype in DTYPES.items()}
    record = _Ufunc.from_address(id(ufunc))

    def compute(*values: Any) -> Scalar:
        for number, signature in enumerate(ufunc.types if ufunc.nout == 1 and not ufunc.signature else ()):
            *inputs, result = wanted = [kinds.get(np.dtype(letter), "") for letter in signature.replace("->", "")]
            fits = all(wanted) and all(scalars.widest(kind_of(v), k) == k for v, k in zip(values, inputs, strict=True))
            if fits and record.functions and record.functions[number]:
                addresses = record.functions[number], (record.data and record.data[number]) or 0
                operands = *(code().datum("p", each) for each in addresses), ref(where, "b"), *map(ref, values, inputs)
                return scalars.emit("ufunc", result, *operands, detail=scalars.callee(ufunc.__name__))
        raise Refusal(f"{ufunc.__name__} has no compiled form for real numbers")

    return scalars.differentiable(ufunc.__name__, compute, *values)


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


def _array_words(value: Any, may_edit: bool) -> tuple[Any, list[Any]]:
    """An array's Numba type, and its parts: owner, parent, size, item size, data, shape and strides."""
    array = as_array(value)
    dtype = DTYPES[array.kind]
    if isinstance(value, np.ndarray):
        memory, may_edit = code().data_memory(np.require(value, dtype, ["C", "A"])), False
    else:
        buffer = Buffer(array.kind, array.size)
        arrays.fill(buffer.reserve(array.shape), array.read)
        memory = buffer.memory
    strides = [math.prod(array.shape[k + 1 :]) * dtype.itemsize for k in range(array.ndim)]
    type_ = types.Array(numba.from_dtype(dtype), array.ndim, "C", readonly=not may_edit)
    return type_, [None, None, array.size, dtype.itemsize, address_of(memory), *array.shape, *strides]


def call_numba(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], may_edit: bool) -> Any:
    """A function that Numba can compile. An edit would reach only a copy. If it raises, Python decides."""
    signature: list[Any] = []
    spelled = []
    passed: list[Any] = []
    for name, value in [*(("", value) for value in args), *((f"{key}=", value) for key, value in kwargs.items())]:
        if value is None or isinstance(value, str | bool):
            spelled.append(name + repr(value))
            continue
        spelled.append(f"{name}a{len(signature)}")
        if kind_of(value):
            kind = scalars.widest(kind_of(value), "i")
            type_, words = numba.from_dtype(DTYPES[kind]), [ref(scalars.as_datum(value), kind)]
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
    slot = Memory("i", sum(sizes))
    address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    status = call_c("u", address, address_of(slot), address_of(Memory("p", 1)), *passed, name=function.__name__)
    throw_if(scalars.unequal(status, 0), None)
    results = tuple(_take(part, slot, sum(sizes[:k])) for k, part in enumerate(parts))
    return results if isinstance(returned, types.BaseTuple) else results[0]


def memory_at(pointer: Instruction, dtype: np.dtype) -> Memory:
    return Memory(dtype.kind.replace("u", "i"), pointer=pointer, dtype=dtype)


def strided(pointer: Instruction, shape: tuple[Any, ...], strides: list[Any], dtype: np.dtype, store: Store) -> Array:
    """A Numba array of any layout. Its strides are in bytes."""
    steps = [scalars.quotient(stride, dtype.itemsize) for stride in strides]
    memory = arrays.in_memory(memory_at(pointer, dtype), (0,), store)
    return memory.view(shape, lambda index: (sum(i * step for i, step in zip(index, steps, strict=True)),))


def _take(type_: Any, words: Memory, start: int) -> Any:
    """Copy out a result, and release it."""

    def word(kind: str, k: int) -> Instruction:
        return code().load(Memory(kind, pointer=address_of(words, start + k)), constant("i", 0))

    if not isinstance(type_, types.Array):
        return Scalar(as_dtype(type_).kind, word(as_dtype(type_).kind, 0))
    numbers = [Scalar("i", word("i", 5 + k)) for k in range(2 * type_.ndim)]
    shape, strides = tuple(numbers[: type_.ndim]), numbers[type_.ndim :]
    result = arrays.copy(strided(word("p", 4), shape, strides, as_dtype(type_.dtype), Store()))
    call_c("", nrt.rtsys.library.get_pointer_to_function("NRT_decref"), word("p", 0))
    return arrays.simplest(result)
