"""Files of draws. Each holds ``(columns, draws, walkers)`` floats, and then a checksum for each column."""

import io
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hastings.store import files

FLOAT = np.dtype("<f8")


@dataclass(frozen=True)
class Segment(files.Entry):
    """``crc32`` covers all but the draws, which lie from byte ``offset`` on. So a column can be verified by itself."""

    draws: int
    offset: int


def write(file: Path, tables: Sequence[np.ndarray]) -> Segment:
    """Join ``(columns, draws, walkers)`` tables, whose columns are each contiguous."""
    (columns, _, walkers), draws = tables[0].shape, sum(table.shape[1] for table in tables)
    head, tail = io.BytesIO(), io.BytesIO()
    header = {"descr": FLOAT.str, "fortran_order": False, "shape": (columns, draws, walkers)}
    np.lib.format.write_array_header_1_0(head, header)

    def pieces() -> Iterator[bytes | memoryview]:
        yield head.getvalue()
        sums = [0] * columns
        for j in range(columns):
            for table in tables:
                sums[j] = zlib.crc32(table[j].data, sums[j])
                yield table[j].data
        np.save(tail, np.array(sums, "<u4"))
        yield tail.getvalue()

    size = files.write(file, pieces())
    return Segment(file.name, size, files.checksum(head.getvalue() + tail.getvalue()), draws, head.tell())


def read(folder: Path, segment: Segment, columns: int, first: int, out: np.ndarray) -> None:
    """Fill ``(some columns, the segment's draws, walkers)`` from column ``first`` on, and verify what was read."""
    files.require_size(folder, segment)
    column_size = FLOAT.itemsize * segment.draws * out.shape[2]
    with open(folder / segment.file, "rb") as stream:
        head = stream.read(segment.offset)
        stream.seek(segment.offset + columns * column_size)
        tail = stream.read()
        files.require_checksum(folder, segment, head + tail)
        sums = np.frombuffer(tail[-4 * columns :], "<u4")
        stream.seek(segment.offset + first * column_size)
        for j, column in enumerate(out, first):
            if stream.readinto(column.data) != column_size or zlib.crc32(column.data) != sums[j]:
                raise files.damaged(folder / segment.file, f"the checksum of its column {j} does not match")


def read_whole(folder: Path, segment: Segment, columns: int, walkers: int) -> np.ndarray:
    files.require_size(folder, segment)
    table = np.empty((columns, segment.draws, walkers), FLOAT)
    read(folder, segment, columns, 0, table)
    return table
