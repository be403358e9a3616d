"""The three kinds of function that a routine becomes. ``@NAME`` stands for the function's name."""

from hastings.compile.ir.form import Routine
from hastings.compile.llvm import buffers
from hastings.compile.llvm.lanes import LanePrinter
from hastings.compile.llvm.printer import Printer

# ``call`` has the contract.
_BLOCK = (
    "i64 @NAME(ptr noalias %first, ptr noalias %second, ptr noalias %out, ptr noalias %streams,"
    " i64 %stride, i64 %n, ptr noalias %data)"
)
_STATUS = """
  %culprit = load i64, ptr %earliest
  %clean = icmp eq i64 %culprit, %n
  %number = add i64 %culprit, 1
  %status = select i1 %clean, i64 0, i64 %number
  ret i64 %status"""


def _module(printer: Printer, header: str, text: str) -> str:
    return "\n".join([f"define {header} {{\nentry:", *printer.entry, text, "}", *printer.definitions.values()])


def _short_lived(printer: Printer) -> tuple[str, str]:
    """The text that makes the buffers empty, and that which frees them."""
    names = printer.heap.values()
    return (
        "\n".join(f"store {{ptr, i64}} zeroinitializer, ptr {name}" for name in names),
        "\n".join(f"{name}.held = load ptr, ptr {name}\ncall void @PyMem_RawFree(ptr {name}.held)" for name in names),
    )


def inlined(routine: Routine) -> str:
    """Gives whether it failed. Its arguments and result are words in the caller's frame."""
    printer = Printer(routine)
    body, (empty, free) = printer.body(), _short_lived(printer)
    text = f"""{empty}
  br label %b0
{body}
passed:
  br label %done
failed:
  br label %done
done:
  %status = phi i1 [false, %passed], [true, %failed]
  {free}
  ret i1 %status"""
    return _module(printer, "i1 @NAME(ptr noalias %data, ptr noalias %given, ptr noalias %result) alwaysinline", text)


def walker_by_walker(routine: Routine, stops: bool) -> str:
    """Unless it ``stops``, the loop goes on after a failure, since an early exit would keep it from vectorising."""
    printer = Printer(routine)
    body, (empty, free) = printer.body(), _short_lived(printer)
    # A sum that may be reordered must exist in one copy only, or its bits could depend on the walker's place.
    options = ['!"llvm.loop.unroll.disable"', *['!"llvm.loop.vectorize.enable", i1 false'] * printer.reassociates]
    text = f"""{empty}
  %earliest = alloca i64
  store i64 %n, ptr %earliest
  br label %head
head:
  %walker = phi i64 [0, %entry], [%next, %passed]
  %more = icmp slt i64 %walker, %n
  br i1 %more, label %b0, label %done
{body}
failed:
  %known = load i64, ptr %earliest
  %sooner = icmp slt i64 %walker, %known
  %least = select i1 %sooner, i64 %walker, i64 %known
  store i64 %least, ptr %earliest
  br label {"%done" if stops else "%passed"}
passed:
  %next = add nuw nsw i64 %walker, 1
  br label %head{printer.loop_options(*options)}
done:
  {free}{_STATUS}"""
    return _module(printer, _BLOCK, text)


def _long_lived(printer: LanePrinter) -> tuple[str, str]:
    """The text that takes the buffers from a workspace and sets ``%room``, and that which gives them back."""
    if not printer.heap:
        return "%room = and i1 true, true", ""
    routine, workspaces = printer.routine, buffers.Workspaces(len(printer.heap))
    routine.owners.append(workspaces)
    printer.definitions["claim"] = buffers.CLAIM
    first = Printer.operand(printer, routine.datum("p", workspaces.words.ctypes.data))
    take, give, room = [f"%workspace = call ptr @claim(ptr {first}, i64 {workspaces.words.shape[1]})"], [], "true"
    for k, (memory, name) in enumerate(printer.heap.items()):
        take += [f"{name}.home = getelementptr i64, ptr %workspace, i64 {1 + 2 * k}"]
        take += [f"{name}.old = load {{ptr, i64}}, ptr {name}.home", f"store {{ptr, i64}} {name}.old, ptr {name}"]
        give += [f"{name}.new = load {{ptr, i64}}, ptr {name}", f"store {{ptr, i64}} {name}.new, ptr {name}.home"]
        if memory.size:
            take += [f"{name}.got = call i1 @reserve(ptr {name}, i64 {memory.size * printer.element_bytes(memory)})"]
            take += [f"{name}.room = and i1 {room}, {name}.got"]
            room = f"{name}.room"
    release = "store atomic i64 0, ptr %workspace release, align 8"
    return "\n".join([*take, f"%room = and i1 {room}, true"]), "\n".join([*give, release])


def in_lanes(routine: Routine, width: int) -> str:
    """Each group of ``width`` walkers takes as many passes as it has paths. A walker that fails gets NaN first."""
    printer = LanePrinter(routine, width)
    body, (take, give) = printer.body(), _long_lived(printer)
    bits, values, mask = f"i{width}", f"<{width} x double>", f"<{width} x i1>"
    nans = ", ".join(["double 0x7FF8000000000000"] * width)
    store, zeros = f"masked.store.v{width}f64.p0", f"cttz.{bits}"
    printer.definitions[store] = f"declare void @llvm.{store}({values}, ptr, i32, {mask})"
    printer.definitions[zeros] = f"declare {bits} @llvm.{zeros}({bits}, i1)"
    text = f"""
  %earliest = alloca i64
  %active = alloca {bits}
  %lost = alloca {bits}
  store i64 %n, ptr %earliest
  {take}
  br label %head
head:
  %walker = phi i64 [0, %entry], [%next, %finished]
  %more = icmp slt i64 %walker, %n
  br i1 %more, label %group, label %done
group:
  %left = sub i64 %n, %walker
  %full = icmp sge i64 %left, {width}
  %few = trunc i64 %left to {bits}
  %beyond = shl {bits} -1, %few
  %within = xor {bits} %beyond, -1
  %present = select i1 %full, {bits} -1, {bits} %within
  store {bits} 0, ptr %lost
  br label %pass
pass:
  %waiting = phi {bits} [%present, %group], [%others, %passed]
  store {bits} %waiting, ptr %active
  br i1 %room, label %b0, label %failed
{body}
failed:
  %failing = load {bits}, ptr %active
  %before = load {bits}, ptr %lost
  %after = or {bits} %before, %failing
  store {bits} %after, ptr %lost
  br label %passed
passed:
  %through = load {bits}, ptr %active
  %gone = load {bits}, ptr %lost
  %settled = or {bits} %through, %gone
  %unsettled = xor {bits} %settled, -1
  %others = and {bits} %waiting, %unsettled
  %again = icmp ne {bits} %others, 0
  br i1 %again, label %pass, label %tally
tally:
  %whole = icmp eq {bits} %gone, 0
  br i1 %whole, label %finished, label %blame
blame:
  %results = getelementptr double, ptr %out, i64 %walker
  %blamed = bitcast {bits} %gone to {mask}
  call void @llvm.{store}({values} <{nans}>, ptr %results, i32 8, {mask} %blamed)
  %lane = call {bits} @llvm.{zeros}({bits} %gone, i1 true)
  %offset = zext {bits} %lane to i64
  %which = add i64 %walker, %offset
  %known = load i64, ptr %earliest
  %sooner = icmp slt i64 %which, %known
  %least = select i1 %sooner, i64 %which, i64 %known
  store i64 %least, ptr %earliest
  br label %finished
finished:
  %next = add nuw nsw i64 %walker, {width}
  br label %head
done:
  {give}{_STATUS}"""
    return _module(printer, _BLOCK, text)
