"""From LLVM's text to machine code, once for each distinct text. Numba's compiler lock must be held."""

import functools
import hashlib
from collections.abc import Sequence
from typing import Any

import llvmlite.binding as llvm
from numba.core.registry import cpu_target

from hastings.compile.call import NotCompiled

_ADDRESSES: dict[str, int] = {}
_LIBRARIES: dict[str, Any] = {}


def name_for(text: str) -> str:
    return f"hastings_{hashlib.sha256(text.encode()).hexdigest()[:32]}"


def _parse(text: str, name: str) -> Any:
    try:
        module = llvm.parse_assembly(text.replace("@NAME", f"@{name}", 1))
        module.verify()
    except RuntimeError as error:
        raise NotCompiled("LLVM refused its code, which is a fault in hastings: please report it") from error
    module.triple = llvm.get_process_triple()
    return module


def as_library(text: str, others: Sequence[Any]) -> Any:
    """As one of Numba's libraries, so that it and jitted code can inline each other."""
    if (name := name_for(text)) not in _LIBRARIES:
        library = cpu_target.target_context.codegen().create_library(name)
        library.add_llvm_module(_parse(text, name))
        for other in others:
            library.add_linking_library(other)
        library.finalize()
        _LIBRARIES[name] = library
    return _LIBRARIES[name]


@functools.cache
def _machine() -> tuple[Any, Any]:
    """A target for the processor that Numba compiles for, and an engine that runs its code."""
    triple, cpu, features = cpu_target.target_context.codegen().magic_tuple()
    target = llvm.Target.from_triple(triple).create_target_machine(cpu, features, opt=3, jit=True)
    return target, llvm.create_mcjit_compiler(llvm.parse_assembly(""), target)


def address_of_function(text: str, others: Sequence[Any]) -> int:
    """Code that needs nothing of Numba's is optimised once, where Numba would do so three times."""
    name = name_for(text)
    if others:
        return as_library(text, others).get_pointer_to_function(name)
    if name not in _ADDRESSES:
        (target, engine), module = _machine(), _parse(text, name)
        module.data_layout = str(target.target_data)
        options = llvm.create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization, options.slp_vectorization = True, False
        builder = llvm.create_pass_builder(target, options)
        builder.getModulePassManager().run(module, builder)
        engine.add_module(module)
        engine.finalize_object()
        _ADDRESSES[name] = engine.get_function_address(name)
    return _ADDRESSES[name]
