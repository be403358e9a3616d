"""Memory on the heap for compiled code. A buffer is two words: its address, and the bytes that it has room for."""

import ctypes
import weakref

import numpy as np

ALIGNMENT = 64  # a cache line, and the widest vector

# ``@start`` gives a buffer's first aligned address. ``@reserve`` makes room and keeps the contents, or gives false.
DEFINITIONS = f"""
declare ptr @PyMem_RawRealloc(ptr, i64)
declare void @PyMem_RawFree(ptr)
declare ptr @llvm.ptrmask.p0.i64(ptr, i64)
declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)
define internal ptr @start(ptr %address) alwaysinline {{
  %past = getelementptr i8, ptr %address, i64 {ALIGNMENT - 1}
  %start = call ptr @llvm.ptrmask.p0.i64(ptr %past, i64 -{ALIGNMENT})
  ret ptr %start
}}
define internal ptr @grow(ptr %old, i64 %kept, i64 %wanted) noinline cold {{
  %address = ptrtoint ptr %old to i64
  %negated = sub i64 0, %address
  %gap = and i64 %negated, {ALIGNMENT - 1}
  %padded = add i64 %wanted, {ALIGNMENT}
  %new = call ptr @PyMem_RawRealloc(ptr %old, i64 %padded)
  %got = icmp ne ptr %new, null
  br i1 %got, label %shift, label %done
shift:
  %from = getelementptr i8, ptr %new, i64 %gap
  %to = call ptr @start(ptr %new)
  call void @llvm.memmove.p0.p0.i64(ptr %to, ptr %from, i64 %kept, i1 false)
  br label %done
done:
  ret ptr %new
}}
define internal i1 @reserve(ptr %buffer, i64 %bytes) alwaysinline {{
  %pcapacity = getelementptr i64, ptr %buffer, i64 1
  %capacity = load i64, ptr %pcapacity
  %enough = icmp ule i64 %bytes, %capacity
  br i1 %enough, label %done, label %grow
grow:
  %old = load ptr, ptr %buffer
  %wanted = add i64 %bytes, %capacity
  %new = call ptr @grow(ptr %old, i64 %capacity, i64 %wanted)
  %got = icmp ne ptr %new, null
  br i1 %got, label %keep, label %failed
keep:
  store ptr %new, ptr %buffer
  store i64 %wanted, ptr %pcapacity
  br label %done
done:
  ret i1 true
failed:
  ret i1 false
}}
"""

_WORKSPACES = 256  # threads that can be in one function at once; any more wait their turn

# Gives the first of the workspaces, each of so many words, that no other thread has.
CLAIM = f"""
define internal ptr @claim(ptr %first, i64 %words) {{
entry:
  br label %try
try:
  %k = phi i64 [0, %entry], [%next, %try]
  %after = add i64 %k, 1
  %next = urem i64 %after, {_WORKSPACES}
  %offset = mul i64 %k, %words
  %workspace = getelementptr i64, ptr %first, i64 %offset
  %taken = atomicrmw xchg ptr %workspace, i64 1 acquire
  %free = icmp eq i64 %taken, 0
  br i1 %free, label %done, label %try
done:
  ret ptr %workspace
}}
"""


class Workspaces:
    """Buffers that outlive a call, since the system takes longer to hand out fresh pages than a gradient to fill them.

    A workspace is a word that says whether a thread has it, and then the buffers.
    """

    def __init__(self, buffers: int) -> None:
        self.words = np.zeros((_WORKSPACES, 1 + 2 * buffers), np.uintp)
        weakref.finalize(self, _free, self.words[:, 1::2]).atexit = False  # a daemon thread may still be using them


def _free(addresses: np.ndarray) -> None:
    for address in addresses[addresses != 0].tolist():
        ctypes.pythonapi.PyMem_RawFree(ctypes.c_void_p(address))
