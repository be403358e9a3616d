"""What each instruction of CPython's bytecode does, from version 3.11 on. Most become a call."""

import builtins
import dis
import inspect
import operator
import sys
from collections.abc import Callable
from types import CellType
from typing import Any

from hastings.compile.bytecode import generators
from hastings.compile.bytecode.flow import JUMPS, YIELDED, accesses, cursor
from hastings.compile.bytecode.states import RETURN, Frame
from hastings.compile.library import containers
from hastings.compile.library.calls import call, invoke
from hastings.compile.library.containers import entries, items_of, sequence, truth
from hastings.compile.library.operators import BINARY, COMPARISONS, identical
from hastings.compile.symbolic import objects, scalars
from hastings.compile.symbolic.objects import TEXT, UNBOUND, Bound, Box, Closure, Thrown, is_known
from hastings.compile.symbolic.trace import Refusal, SideEffect, Symbol, current, throw, throw_if

Instruction = Any  # a ``dis.Instruction``, whose fields' types depend on its name
_NULL = Symbol()
_HANDLERS: dict[str, Callable[[Frame, Instruction], None]] = {}
_COMMON_CONSTANTS = AssertionError, NotImplementedError, tuple, all, any, list, set


def execute(frame: Frame, instruction: dis.Instruction) -> None:
    name = instruction.opname
    if "_FAST" in name:
        _local(frame, instruction)
    elif name in _HANDLERS:
        _HANDLERS[name](frame, instruction)
    else:
        raise Refusal(f"it uses Python's {name}, which has no compiled form")


def _on(names: str) -> Callable[[Any], Any]:
    return lambda handler: _HANDLERS.update(dict.fromkeys(names.split(), handler)) or handler


def _apply(names: str, count: int, function: Callable[..., Any]) -> None:
    """An instruction that replaces so many values with ``function(*values)``."""
    _on(names)(lambda frame, _: frame.push(function(*frame.take(count))))


def _gather(names: str, function: Callable[[list[Any]], Any]) -> None:
    _on(names)(lambda frame, instruction: frame.push(function(frame.take(instruction.arg))))


def _add_to(names: str, count: int, function: Callable[..., Any]) -> None:
    """An instruction that adds to a container lower down the stack."""

    @_on(names)
    def handler(frame: Frame, instruction: Instruction) -> None:
        values = frame.take(count)
        function(frame.state.stack[-instruction.arg], *values)


def _literal(value: Any) -> Any:
    current().literals.update((id(part), part) for part in objects.parts(value))
    return value


_on("NOP RESUME PRECALL COPY_FREE_VARS NOT_TAKEN")(lambda frame, _: None)
_on("POP_TOP POP_EXCEPT POP_ITER END_FOR")(lambda frame, i: frame.take(-dis.stack_effect(i.opcode)))
_on("PUSH_NULL")(lambda frame, _: frame.push(_NULL))
_on("COPY")(lambda frame, i: frame.push(frame.state.stack[-i.arg]))
_on("LOAD_CONST LOAD_SMALL_INT")(lambda frame, i: frame.push(_literal(i.argval)))
_on("LOAD_ASSERTION_ERROR LOAD_COMMON_CONSTANT")(lambda frame, i: frame.push(_COMMON_CONSTANTS[i.arg or 0]))


@_on("SWAP")
def _swap(frame: Frame, instruction: Instruction) -> None:
    stack = frame.state.stack
    stack[-1], stack[-instruction.arg] = stack[-instruction.arg], stack[-1]


# Variables


def _local(frame: Frame, instruction: Instruction) -> None:
    variables = frame.state.locals
    for verb, name in accesses(instruction):
        if instruction.opname == "LOAD_FAST_AND_CLEAR":
            frame.push(variables.pop(name, UNBOUND))
        elif verb == "LOAD":
            throw_if(name not in variables, UnboundLocalError)
            frame.push(variables[name])
        elif instruction.opname == "DELETE_FAST" or (value := frame.pop()) is UNBOUND:
            variables.pop(name, None)
        else:
            variables[name] = value


@_on("MAKE_CELL")
def _make_cell(frame: Frame, instruction: Instruction) -> None:
    variables = frame.state.locals
    variables[instruction.argval] = objects.new_box(CellType, variables.get(instruction.argval, UNBOUND))


_on("LOAD_CLOSURE")(lambda frame, i: frame.push(frame.state.locals[i.argval]))


@_on("LOAD_DEREF")
def _load_cell(frame: Frame, instruction: Instruction) -> None:
    cell = frame.state.locals[instruction.argval]
    value = cell.contents if isinstance(cell, Box) else cell.cell_contents
    throw_if(value is UNBOUND, NameError)
    frame.push(value)


@_on("STORE_DEREF STORE_GLOBAL")
def _store_shared(frame: Frame, instruction: Instruction) -> None:
    cell = frame.state.locals.get(instruction.argval)
    if not isinstance(cell, Box):
        raise SideEffect(f"it changes {instruction.argval}, which outlives the call", "use a local variable")
    cell.replace(frame.pop())


@_on("LOAD_GLOBAL")
def _load_global(frame: Frame, instruction: Instruction) -> None:
    value = frame.function.globals.get(instruction.argval, vars(builtins).get(instruction.argval, UNBOUND))
    throw_if(value is UNBOUND, NameError)
    pushed = [value, _NULL] if instruction.arg & 1 else [value]
    frame.push(*(pushed if sys.version_info >= (3, 13) else pushed[::-1]))


@_on("IMPORT_NAME")
def _import(frame: Frame, instruction: Instruction) -> None:
    level, names = frame.take(2)
    frame.push(__import__(instruction.argval, frame.function.globals, None, names, level))


_on("IMPORT_FROM")(lambda frame, i: frame.push(getattr(frame.state.stack[-1], i.argval)))


# Attributes, items and operators


@_on("LOAD_ATTR LOAD_METHOD LOAD_SUPER_ATTR")
def _load_attribute(frame: Frame, instruction: Instruction) -> None:
    effect = dis.stack_effect(instruction.opcode, instruction.arg)
    if instruction.opname == "LOAD_SUPER_ATTR":
        owner, effect = call(*frame.take(3)), effect + 2
    else:
        owner = frame.pop()
    frame.push(call(getattr, owner, instruction.argval), *[_NULL] * effect)


_on("STORE_ATTR")(lambda frame, i: call(setattr, frame.pop(), i.argval, frame.pop()))
_on("STORE_SUBSCR")(lambda frame, _: call(operator.setitem, *frame.take(2), frame.pop()))
_apply("BINARY_SUBSCR", 2, lambda owner, key: call(operator.getitem, owner, key))
_apply("BINARY_SLICE", 3, lambda owner, start, stop: call(operator.getitem, owner, slice(start, stop)))
_apply("UNARY_NEGATIVE", 1, lambda value: call(operator.neg, value))
_apply("UNARY_POSITIVE", 1, lambda value: call(operator.pos, value))
_apply("UNARY_INVERT", 1, lambda value: call(operator.invert, value))
_apply("UNARY_NOT", 1, lambda value: containers.python_bool(scalars.negate(truth(value))))
_apply("TO_BOOL", 1, lambda value: containers.python_bool(truth(value)))
_on("COMPARE_OP")(lambda frame, i: frame.push(call(COMPARISONS[i.argval], *frame.take(2))))


@_on("STORE_SLICE")
def _store_slice(frame: Frame, _: Instruction) -> None:
    value, owner, start, stop = frame.take(4)
    call(operator.setitem, owner, slice(start, stop), value)


@_on("BINARY_OP")
def _binary(frame: Frame, instruction: Instruction) -> None:
    symbol = instruction.argrepr
    if frame.function.globals.get("__name__", "").startswith("scipy.stats"):
        symbol = symbol.removesuffix("=")  # its formulas expect their arguments broadcast, which here they are not
    frame.push(call(BINARY[symbol], *frame.take(2)))


@_on("IS_OP")
def _is(frame: Frame, instruction: Instruction) -> None:
    frame.push(containers.python_bool(scalars.differ(identical(*frame.take(2)), bool(instruction.arg))))


@_on("CONTAINS_OP")
def _contains(frame: Frame, instruction: Instruction) -> None:
    found = call(operator.contains, frame.pop(), frame.pop())
    frame.push(containers.python_bool(scalars.differ(truth(found), bool(instruction.arg))))


# Containers and strings

_gather("BUILD_TUPLE", tuple)
_gather("BUILD_LIST", objects.new_list)
_gather("BUILD_SLICE", lambda values: slice(*values))
_gather("BUILD_STRING", lambda pieces: "".join(pieces) if is_known(tuple(pieces)) else TEXT)
_add_to("LIST_APPEND", 1, objects.append)
_add_to("LIST_EXTEND", 1, containers.extend)
_add_to("DICT_UPDATE DICT_MERGE", 1, containers.update)
_add_to("MAP_ADD", 2, lambda owner, key, value: call(operator.setitem, owner, key, value))
_apply("LIST_TO_TUPLE", 1, items_of)
_apply("FORMAT_SIMPLE", 1, lambda value: call(format, value))
_apply("FORMAT_WITH_SPEC", 2, lambda value, spec: call(format, value, spec))
_on("CONVERT_VALUE")(lambda frame, i: frame.push(call(i.argval, frame.pop())))


@_on("FORMAT_VALUE")
def _format(frame: Frame, instruction: Instruction) -> None:
    convert, has_spec = instruction.argval
    value, *spec = frame.take(1 + has_spec)
    frame.push(call(format, call(convert, value) if convert else value, *spec))


@_on("BUILD_MAP")
def _build_map(frame: Frame, instruction: Instruction) -> None:
    values = frame.take(2 * instruction.arg)
    frame.push(call(dict, tuple(zip(values[::2], values[1::2], strict=True))))


@_on("BUILD_CONST_KEY_MAP")
def _build_keyed_map(frame: Frame, instruction: Instruction) -> None:
    *values, keys = frame.take(instruction.arg + 1)
    frame.push(objects.new_dict(zip(keys, values, strict=True)))


@_on("CALL_INTRINSIC_1")
def _intrinsic(frame: Frame, instruction: Instruction) -> None:
    function: Any = {"INTRINSIC_LIST_TO_TUPLE": tuple, "INTRINSIC_UNARY_POSITIVE": operator.pos}[instruction.argrepr]
    frame.push(call(function, frame.pop()))


@_on("UNPACK_SEQUENCE")
def _unpack(frame: Frame, instruction: Instruction) -> None:
    values = sequence(frame.pop())
    throw_if(scalars.unequal(values.length, instruction.arg), ValueError)
    frame.push(*[values.item(k) for k in range(instruction.arg)][::-1])


@_on("UNPACK_EX")
def _unpack_starred(frame: Frame, instruction: Instruction) -> None:
    values = items_of(frame.pop())
    start, stop = instruction.arg & 255, len(values) - (instruction.arg >> 8)
    throw_if(stop < start, ValueError)
    frame.push(*[*values[:start], objects.new_list(values[start:stop]), *values[stop:]][::-1])


# Functions


def _call(frame: Frame, args: Any, kwargs: dict[str, Any]) -> None:
    """Below the arguments lie the function and either its receiver or a null, in an order that varies by version."""
    function, *receiver = (value for value in frame.take(2) if value is not _NULL)
    current().consumer = generators.consumer_of(frame)
    frame.push(invoke(function, (*receiver, *args), kwargs))


class _Keywords(tuple[str, ...]):
    """Before 3.13, the names of a call's keywords are not on the stack. This puts them there."""


_on("KW_NAMES")(lambda frame, i: frame.push(_Keywords(frame.function.code.co_consts[i.arg])))


@_on("CALL CALL_KW")
def _call_plainly(frame: Frame, instruction: Instruction) -> None:
    names = frame.pop() if instruction.opname == "CALL_KW" or isinstance(frame.state.stack[-1], _Keywords) else ()
    kwargs = dict(zip(names, frame.take(len(names)), strict=True))
    _call(frame, frame.take(instruction.arg - len(names)), kwargs)


@_on("CALL_FUNCTION_EX")
def _call_starred(frame: Frame, instruction: Instruction) -> None:
    kwargs = _NULL if instruction.arg == 0 else frame.pop()
    _call(frame, items_of(frame.pop()), {} if kwargs is _NULL else entries(kwargs))


def _set_part(function: Closure, flag: int, value: Any) -> None:
    if flag in (1, 2, 8):  # the others are annotations
        setattr(function, {1: "defaults", 2: "kwdefaults", 8: "cells"}[flag], entries(value) if flag == 2 else value)


@_on("MAKE_FUNCTION")
def _make_function(frame: Frame, instruction: Instruction) -> None:
    function = Closure(frame.pop(), frame.function.globals)
    for flag in (8, 4, 2, 1):
        if flag & (instruction.arg or 0):
            _set_part(function, flag, frame.pop())
    frame.push(function)


@_on("SET_FUNCTION_ATTRIBUTE")
def _set_function_attribute(frame: Frame, instruction: Instruction) -> None:
    value, function = frame.take(2)
    _set_part(function, instruction.arg, value)
    frame.push(function)


@_on("RETURN_GENERATOR")
def _start_generator(frame: Frame, _: Instruction) -> None:
    frame.state.locals[YIELDED] = objects.new_list(())
    frame.push(None)


@_on("YIELD_VALUE")
def _yield(frame: Frame, _: Instruction) -> None:
    frame.eager.give(frame, frame.pop())
    frame.push(None)


@_on("RETURN_VALUE RETURN_CONST")
def _return(frame: Frame, instruction: Instruction) -> None:
    value = frame.pop() if instruction.opname == "RETURN_VALUE" else _literal(instruction.argval)
    frame.branch(True, RETURN, [frame.eager.result(frame) if frame.eager else value])


# Jumps

_on(" ".join(JUMPS))(lambda frame, i: frame.branch(True, i.argval, frame.state.stack))
_apply("GET_ITER", 1, sequence)


@_on(" ".join(name for name in dis.opmap if "JUMP" in name and "_IF_" in name))
def _jump_if(frame: Frame, instruction: Instruction) -> None:
    name, value = instruction.opname, frame.pop()
    condition = value is None if name.endswith("NONE") else truth(value)
    if "FALSE" in name or "NOT_NONE" in name:
        condition = scalars.negate(condition)
    frame.branch(condition, instruction.argval, [*frame.state.stack, *[value] * name.endswith("OR_POP")])


@_on("FOR_ITER")
def _for(frame: Frame, instruction: Instruction) -> None:
    stack, variables = frame.state.stack, frame.state.locals
    objects.require_fresh(stack[-1])
    position = variables.get(cursor(frame.at), 0)
    effect = dis.stack_effect(instruction.opcode, instruction.arg, jump=True)
    frame.branch(scalars.truth(position >= stack[-1].length), instruction.argval, [*stack, None][: len(stack) + effect])
    if frame.at in frame.flow.loops:  # it is no loop if its body always leaves it
        variables[cursor(frame.at)] = position + 1
    frame.push(stack[-1].item(position))


# Exceptions


@_on("RAISE_VARARGS")
def _raise(frame: Frame, instruction: Instruction) -> None:
    error = frame.take(instruction.arg)[0] if instruction.arg else None
    throw(error.type if isinstance(error, Thrown) else error if inspect.isclass(error) else None)


_on("RERAISE")(lambda frame, _: throw(frame.pop().type))
_on("PUSH_EXC_INFO")(lambda frame, _: frame.push(None, frame.pop()))
_on("CHECK_EXC_MATCH")(lambda frame, _: frame.push(issubclass(frame.state.stack[-2].type, frame.pop())))


@_on("BEFORE_WITH LOAD_SPECIAL")
def _with(frame: Frame, instruction: Instruction) -> None:
    """Only contexts that silence warnings, of which compiled code gives none."""
    context = frame.pop()
    if context is not containers.QUIET:
        raise Refusal("it has a with statement other than np.errstate", "move that outside the function")
    frame.push(Bound(containers.nothing, ()), _NULL if instruction.opname == "LOAD_SPECIAL" else None)
