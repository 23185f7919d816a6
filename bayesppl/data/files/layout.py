"""Find the table among a text file's first lines: its separator, header and first row."""

import csv
from collections import Counter
from itertools import zip_longest

from bayesppl.data.files.cells import MISSING, looks_numeric

type Rows = list[list[str]]


def find_separator(lines: list[str]) -> str:
    """The separator that cuts most lines alike. (csv.Sniffer fails on titles and on 12,5.)"""
    if lines and len(declared := lines[0].strip("\r\n")) == 5 and declared.startswith("sep="):
        return declared[-1]

    def agreement(separator: str) -> int:
        widths = Counter(map(len, csv.reader(lines, delimiter=separator)))
        most = max((count for width, count in widths.items() if width > 1), default=0)
        return most if most >= widths[1] or widths.total() < 10 else 0

    scores = {separator: agreement(separator) for separator in "\t;,|"}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def filled(row: list[str]) -> int:
    return sum(map(bool, row))


def find_start(rows: Rows, header: bool) -> int:
    """The index of the table's first row, below any titles and comments."""
    widest = max(map(filled, rows))
    width = usual_width(rows)
    for index, row in enumerate(rows):
        comment = row and row[0].startswith(("#", "sep=")) and len(row) != width
        if not filled(row) or comment:
            continue
        if not header:
            if filled(row) > 1 or widest <= 2 <= len(row) or widest == 1:
                return index
            if len(row) == width and (not row[0] or looks_numeric(row[0])):
                return index
        elif 2 * filled(row) > min(widest, width) or (widest == 2 == len(row) and row[1]):
            below = rows[index + 1 :]
            fuller = below and filled(below[0]) > filled(row)
            names_below = fuller and not any(map(looks_numeric, below[0]))
            return index + 1 if names_below and _words_over_numbers(below) else index
    return 0


def usual_width(rows: Rows) -> int:
    widths = Counter(len(row) for row in rows if filled(row))
    return max(widths, key=widths.__getitem__, default=0)


def starts_with_units(rows: Rows) -> bool:
    """Whether the first row has words over columns of numbers, and nothing elsewhere."""
    return bool(rows) and 2 <= filled(rows[0]) == _words_over_numbers(rows)


def starts_with_data(rows: Rows) -> bool:
    """Whether what should be the column names look like one more row."""
    rows = rows[:1] + [row for row in rows if row != rows[0]]  # joined files repeat their header
    columns = [column for column in zip_longest(*rows, fillvalue="") if column[0]]
    numbers = [column[0] for column in columns if looks_numeric(column[0])]
    values = [float(number.replace(",", ".")) for number in numbers]
    counting = len(values) > 1 and values == sorted(set(values))  # 0, 1, 2 or years, as names
    repeated = sum(column[0] in column[1:] for column in columns if column[0] not in numbers)
    like_data = repeated + (0 if counting and not repeated else len(numbers))
    return 2 * like_data > len(columns) and not _words_over_numbers(rows)


def _words_over_numbers(rows: Rows) -> int:
    count = 0
    for first, *rest in zip_longest(*rows, fillvalue=""):
        below = [cell for cell in rest if cell not in MISSING]
        if first not in MISSING and not looks_numeric(first) and below:
            count += all(map(looks_numeric, below))
    return count


def name_columns(header: list[str]) -> list[str]:
    """Distinct names: a blank one is called by its position, and a repeat is numbered."""
    names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        name = base = cell or f"column{position}"
        copy = 1
        while name in names:
            copy += 1
            name = f"{base} ({copy})"
        names[name] = None
    return list(names)
