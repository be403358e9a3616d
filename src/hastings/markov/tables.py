"""A square table of numbers out of text, as people and spreadsheets save it."""

import csv
import io
import itertools
import math
import re
import unicodedata
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from hastings.errors import InputError
from hastings.markov.matrices import no_row

DELIMITERS = "\t;,| "
ZEROS = ("", "-", "–", "—")
TOTAL = re.compile(r"((row|column|col|grand)[ _]?)?(totals?|sums?)|all|σ", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]
    numbers: list[float | None]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def is_data(self) -> bool:
        """Whether at least half of what follows the first cell is numbers."""
        count = len(self.numbers) - self.numbers.count(None)
        words = sum(number is None and cell not in ZEROS for cell, number in zip(self.cells, self.numbers, strict=True))
        return count > 0 and count >= words - 1 and not re.match(r"#(\s|$)", self.cells[0])

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("#") and not self.is_data

    def take(self, columns: list[int]) -> "Row":
        present = [j for j in columns if j < len(self.cells)]
        return Row(self.line, [self.cells[j] for j in present], [self.numbers[j] for j in present])


@dataclass(frozen=True)
class PrintedMatrix:
    """``rows`` hold the matrix alone, with its columns in the order of its rows."""

    rows: list[Row]
    labels: list[Any] | None


def plain_number(cell: str) -> str:
    """With a decimal point, an ASCII minus and no space before a percent sign or around a stroke."""
    # A space keeps the whole part of 1½ from joining the numerator.
    text = unicodedata.normalize("NFKC", re.sub(r"(?<=\d)(?=[^\x00-\x7f])(?=\w)(?!\d)", " ", cell))
    text = text.replace(",", ".").replace("−", "-").replace("⁄", "/")
    return re.sub(r"\s*([%/])\s*", r"\1", text)


def read_number(cell: str) -> float | None:
    """A decimal, a fraction or a percentage."""
    try:
        number = float(cell)
    except ValueError:
        top, stroke, bottom = plain_number(cell).partition("/")
        try:
            number = float(top[:-1] + "e-2") if top.endswith("%") else float(top)
            number /= float(bottom) if stroke else 1
        except (ValueError, ZeroDivisionError):
            return None
    return number if math.isfinite(number) and "_" not in cell and not cell.endswith(",") else None


def read_table(text: str) -> PrintedMatrix:
    try:
        delimiter = max(DELIMITERS, key=lambda each: _score(text, each))
        rows = _unwrapped(list(_rows(text, delimiter)))
    except csv.Error as error:
        raise InputError(f"It cannot be read as a table: {error}.") from None
    data = [k for k, row in enumerate(rows) if row.is_data]
    if not data:
        raise InputError("It holds no rows of numbers. Separate them with commas, semicolons, tabs or spaces.")
    above, body = _body(rows, data)
    wide = [row for row in above[-2:] if len(set(row.filled)) >= 2 and len(row.filled) >= len(body) - 1]
    header, body = _without_margins(wide[-1] if wide else None, body)
    if header is not None:
        header, body = _labels_first(header, body)
    if (header is None or len(header.filled) < len(body)) and _starts_with_numeric_header(body):
        header, body = body[0], body[1:]
    size, width = len(body), max(len(row.cells) for row in body)
    for row in body:
        if len(row.cells) != len(body[0].cells):
            raise InputError(
                f"Line {row.line} has {len(row.cells)} cells, but line {body[0].line} has {len(body[0].cells)}."
            )
    lead = width - size
    blank = not any(row.cells[0] for row in body)
    labelled = (header is not None or _are_labels([row.numbers[0] for row in body])) and not _sums_to_one(body)
    if not (lead == 0 or (lead == 1 and (labelled or blank)) or (lead == 2 and _is_counter(body))):
        raise _not_square(body)
    for row in body:
        for cell, number in zip(row.cells[lead:], row.numbers[lead:], strict=True):
            if number is None and cell not in ZEROS:
                if lead == 0 and all(each.numbers[0] is None for each in body):
                    raise _not_square(body)
                raise InputError(
                    f"Line {row.line} holds {cell[:40]!r}, which is not a number such as 0.25, 1/4 or 25%."
                )
    names = [row.cells[lead - 1] for row in body] if lead and not blank else None
    if names and names[0] == "[1,]" and header and len(header.filled) > size:  # R prints nothing in the corner
        raise InputError(
            f"Line {header.line} names {len(header.filled)} columns, not {size}. Quote a name of two words."
        )
    labels, order = _match(names, _column_names(header, size, needed=names is not None), body)
    return PrintedMatrix([row.take([lead + j for j in order]) for row in body], labels)


def _not_square(body: list[Row]) -> InputError:
    count = max(len(row.numbers) - row.numbers.count(None) for row in body)
    lines = f"lines {body[0].line} to {body[-1].line}"
    advice = " If an absorbing state has no row, add one with 1 (or 100%) in its own column." * (count > len(body))
    return InputError(
        f"It has {len(body)} rows of {count} numbers ({lines}), but a transition matrix is square.{advice}"
    )


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    """The rows that are not empty."""
    if delimiter == " ":
        text = re.sub(r"(?m)^ +| +$", "", re.sub("[\t\xa0]", " ", text))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        cells = [cell.strip().lstrip("\ufeff") for cell in cells]
        if any(cells):
            yield Row(reader.line_num, cells, [read_number(cell) if cell else None for cell in cells])


def _unwrapped(rows: list[Row]) -> list[Row]:
    """R prints a wide matrix in blocks of columns, each with a header and with the same row labels. Join them."""
    first = next((k for k, row in enumerate(rows) if row.is_data), 0)
    heads = [k for k, row in enumerate(rows) if k >= first - 1 and not row.is_data]
    blocks = [rows[start:stop] for start, stop in itertools.pairwise([*heads, len(rows)]) if stop - start > 1]
    labels = {tuple(row.cells[0] for row in body) for _, *body in blocks}
    if len(blocks) < 2 or len(labels) > 1 or sum(len(block[0].cells) for block in blocks) < len(blocks[0]) - 1:
        return rows
    if any(
        len(row.cells) != len(head.cells) + 1 or len(head.cells) >= len(body) for head, *body in blocks for row in body
    ):
        return rows
    for block in blocks[1:]:
        for k, (row, more) in enumerate(zip(blocks[0], block, strict=True)):
            label = int(k > 0)
            blocks[0][k] = Row(row.line, row.cells + more.cells[label:], row.numbers + more.numbers[label:])
    return blocks[0]


def _score(text: str, delimiter: str) -> int:
    """How well a delimiter parts the start of the text into numbers. A wrong one leaves digits inside words."""
    score = 0
    for row in _rows(text[:100_000], delimiter):
        for cell, number in zip(row.cells, row.numbers, strict=True):
            if number is not None:
                score += len(row.cells) > 1
            elif re.search(r"\d\s*[\t;| ]\s*\d", cell) and len(row.cells) > 1:
                score -= 1
    return score


def _body(rows: list[Row], data: list[int]) -> tuple[list[Row], list[Row]]:
    """What lies above the matrix, and the matrix. A title or a note may hold a number, but it is narrower."""
    widths = sorted(len(rows[k].filled) for k in data)
    usual = widths[len(widths) // 2]

    def is_note(row: Row) -> bool:
        pairs = list(zip(row.cells, row.numbers, strict=True))
        words = [cell for cell, number in pairs if number is None and cell not in ZEROS]
        return bool(words) and len(row.filled) < usual and not any(words[0] in other.cells for other in headers)

    headers = [row for row in rows if not row.is_data]
    inner = [k for k in data if not is_note(rows[k])] or data
    first, last = inner[0], inner[-1] + 1
    above = [row for row in rows[:first] if not row.is_comment or usual - 1 <= len(row.filled) <= usual]
    repeated = [row.cells for row in above]
    return above, [row for row in rows[first:last] if row.cells not in repeated and not row.is_comment]


def _without_margins(header: Row | None, body: list[Row]) -> tuple[Row | None, list[Row]]:
    """Drop a row and a column of totals, and columns that are empty throughout."""
    last_row = len(body) > 1 and TOTAL.fullmatch(body[-1].filled[0])
    top = header or body[0]
    last_column = TOTAL.fullmatch(top.filled[-1])
    body = body[:-1] if last_row else body
    everything = [header, *body] if header else body
    width = max(len(row.cells) for row in body)
    used = [j for j in range(width) if any(j < len(row.cells) and row.cells[j] for row in everything)]
    if width == len(body) and not _counts(
        [x for x in body[0].numbers if x is not None]
    ):  # a state that nothing leads to, with its zeros left blank
        used = list(range(width))
    if last_column:
        used = used[:-1]
        header = header and header.take(list(range(header.cells.index(header.filled[-1]))))
    if header and len(header.cells) >= width:
        header = header.take([*used, *range(width, len(header.cells))])
    return header, [row.take(used) for row in body]


def _labels_first(header: Row, body: list[Row]) -> tuple[Row, list[Row]]:
    """Where a column repeats the header's names, put it first, and drop other columns that hold no numbers."""
    width, keys = len(header.cells), [_key(cell) for cell in header.cells]
    if any(len(row.cells) != width for row in body):
        return header, body
    worded = [j for j in range(width) if all(row.numbers[j] is None for row in body)]
    for place in worded:
        names = {_key(row.cells[place]) for row in body}
        if len(names) == len(body) and names <= set(keys) - {""}:
            spare = [j for j in range(width) if j not in worded and keys[j] not in names]
            if spare and not (spare == [0] and _is_counter(body)):
                raise no_row(header.cells[spare[0] or spare[-1]])
            order = [place, *(j for j in range(width) if keys[j] in names and j != place)]
            return header.take(order), [row.take(order) for row in body]
    return header, body


def _starts_with_numeric_header(body: list[Row]) -> bool:
    first, width = body[0], len(body[-1].cells)
    if len(body) < 2 or len(set(first.filled)) < len(first.filled):
        return False
    if len(body) == width + 1:
        return _counts(first.numbers) or (_are_labels(first.numbers) and not _sums_to_one([first]))
    if len(body) != width:
        return False
    if first.numbers[0] is None and first.cells[0] not in ZEROS:
        return body[-1].numbers[0] is None or _mirrored(body)
    if all(row.numbers[0] is None and row.cells[0] not in ZEROS for row in body[1:]):
        return True
    return _mirrored(body) and (first.numbers[0] is None or len(first.cells) < width) and not _sums_to_one(body)


def _mirrored(body: list[Row]) -> bool:
    return set(body[0].numbers[1 - len(body) :]) == {row.numbers[0] for row in body[1:]}


def _sums_to_one(rows: list[Row]) -> bool:
    """Whether these rows are laws with all their cells, so that none of the cells is a label."""
    totals = [sum(number or 0 for number in row.numbers) for row in rows]
    numeric = all(row.numbers[0] is not None or row.cells[0] in ZEROS for row in rows)
    return numeric and any(all(abs(total / whole - 1) < 0.02 for total in totals) for whole in (1, 100))


def _is_counter(body: list[Row]) -> bool:
    return _counts([row.numbers[0] for row in body])


def _counts(numbers: list[Any]) -> bool:
    return any(numbers == list(range(first, first + len(numbers))) for first in (0, 1))


def _are_labels(numbers: list[float | None]) -> bool:
    """With nothing else to go by, numbers are taken for labels only if they are in order."""
    known = [number for number in numbers if number is not None]
    return len(known) < len(numbers) or sorted(set(known)) in (known, known[::-1])


def _column_names(header: Row | None, size: int, needed: bool) -> list[str] | None:
    """Too few names are a title, unless the rows have labels that the columns may list in another order."""
    if header is None:
        return None
    names = [re.sub(r"^# +", "", name) for name in header.filled if name != "#"]
    if len(names) < size and not needed:
        return None
    if not size <= len(names) <= size + 2:
        raise InputError(f"Line {header.line} names {len(names)} columns, but there are {size} rows of numbers.")
    return names[-size:]


def _key(label: str) -> Any:
    """What must agree for a column to be the same state as a row."""
    label = re.sub(r"^(from|to)[ _:.]+(?=.)", "", " ".join(unicodedata.normalize("NFKC", label).casefold().split()))
    return label if (number := read_number(label)) is None else number


def _match(rows: list[str] | None, columns: list[str] | None, body: list[Row]) -> tuple[list[Any] | None, list[int]]:
    """The states, and the column that belongs to each."""
    order = list(range(len(body)))
    # R prints positions where a matrix has no names.
    unnamed_rows, unnamed_columns = rows == [f"[{k + 1},]" for k in order], columns == [f"[,{k + 1}]" for k in order]
    rows, columns = None if unnamed_rows else rows, None if unnamed_columns else columns
    if (unnamed_rows or unnamed_columns) and not (rows or columns):
        return [k + 1 for k in order], order
    for kind, names in (("row", rows), ("column", columns)):
        if names and "" in names:
            raise InputError(f"Line {body[names.index('')].line} has no label, though other rows have.")
        if names and len(set(names)) < len(names):
            raise InputError(f"Two {kind}s are labelled {next(name for name in names if names.count(name) > 1)!r}.")
    if rows and columns:
        loose = len(set(map(_key, rows))) == len(set(map(_key, columns))) == len(rows)
        row_keys, column_keys = ([_key(name) if loose else name for name in names] for names in (rows, columns))
        places = {key: j for j, key in enumerate(column_keys)}
        missing = [name for name, key in zip(rows, row_keys, strict=True) if key not in places]
        if not missing:
            order = [places[key] for key in row_keys]
        elif _is_counter(body):
            rows = None
        elif len(missing) == len(rows):
            warnings.warn(
                "The rows and columns have different labels. They are taken to be in the same order.", stacklevel=2
            )
        else:
            extra = next(name for name, key in zip(columns, column_keys, strict=True) if key not in set(row_keys))
            raise InputError(f"The row {missing[0]!r} has no column, and the column {extra!r} has no row.")
    return _as_states(rows or columns), order


def _as_states(labels: list[str] | None) -> list[Any] | None:
    """Numbers, if every label is a plain one and they stay distinct."""
    if labels is None or not all(re.fullmatch(r"-?(0|[1-9]\d{0,14})([.,]\d+)?", label) for label in labels):
        return labels
    numbers = [int(label) if label.lstrip("-").isdigit() else float(plain_number(label)) for label in labels]
    return numbers if len(set(numbers)) == len(labels) else labels
