"""Find the table among the first rows of a text file or a sheet: its names and its first case."""

from collections import Counter
from collections.abc import Collection
from itertools import zip_longest

from bayesppl.data.files.cells import MISSING, is_number, tidy
from bayesppl.data.files.options import NO_HEADER, ReadOptions, option, quoted
from bayesppl.data.files.record import Reading
from bayesppl.data.files.source import Source
from bayesppl.data.matching import LabelIndex
from bayesppl.display import counted

TOP_ROWS = 100
JUDGED_COLUMNS = 200

type TextRows = list[list[str]]


def lay_out(
    top: dict[int, list[str]], options: ReadOptions, like: Reading | None, row_names: bool = False
) -> tuple[Source, int]:
    """A source that lacks only its cells, and the line on which they start.

    ``top`` holds the first rows by line. With ``like`` they are to be predicted, so that no row is
    skipped on a guess. ``row_names`` allows a header that is one cell short, as R writes it.
    """
    lines, rows = list(top), [list(map(tidy, row)) for row in top.values()]
    if not any(map(any, rows)):
        raise ValueError("The file is empty.")
    source, markers, header = Source([], by_hand=True), MISSING.union(options.missing), []
    start, source.header = _find_start(rows, options, like, markers)
    if titles := [cell for row in rows[:start] for cell in row if cell]:
        source.notes.append(
            f"Skipped {counted(lines[start] - 1, 'line')} above the table, from "
            f"{quoted(titles[0])}; {option('skip', 0)} reads from the top."
        )
    if source.header:
        if not like and options.skip is None and _starts_with_data(rows[start:], markers):
            raise ValueError(
                f"Line {lines[start]} looks like data, not column names. If there are no names, "
                f"use {NO_HEADER}; if these are the names, {option('skip', lines[start] - 1)}."
            )
        (header, *below), count = rows[start:], options.subheaders or 0
        if options.subheaders is None and (count := _count_subheaders(below, like, markers)):
            source.notes.append(
                f"Skipped {counted(count, 'row')} of units or descriptions below the names. "
                f"To say how many there are, use {option('subheaders', 0)} or another number."
            )
        source.subheaders, start = below[:count], start + 1 + count
    if start >= len(rows):
        raise ValueError("The file has column names but no rows.")
    header = _fitted(header, [row for row in rows[start:] if any(row)], row_names)
    source.names = name_columns(header)
    source.unnamed = {position for position, cell in enumerate(header) if not cell}
    return source, lines[start]


def _fitted(header: list[str], body: TextRows, row_names: bool) -> list[str]:
    """The header with a cell for each column. Separators at the end of a line make no column."""
    width = _usual_width(body) or len(header)
    if header and width > len(header) and any(any(row[len(header) :]) for row in body):
        are_named = width - 1 == len(header) > 1 and len({row[0] for row in body}) == len(body)
        return ["", *header] if row_names and are_named else header
    return header if any(header[width:]) else (header + [""] * width)[:width]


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


def _find_start(
    rows: TextRows, options: ReadOptions, like: Reading | None, markers: Collection[str]
) -> tuple[int, bool]:
    """The index of the table's first row, below any titles, and whether that row holds names."""
    widest, width, header = max(map(_filled, rows)), _usual_width(rows), options.header
    if like and header:
        known = LabelIndex([name for name in like.columns if name and not is_number(name)])
        named = [len(set(known.find(row[:JUDGED_COLUMNS])) - {-1}) for row in rows]
        if max(named):
            return named.index(max(named)), True
        header = like.header
    for index, row in enumerate(rows):
        filled, below = _filled(row), rows[index + 1 :]
        is_comment = filled and row[0].startswith(("#", "sep=")) and len(row) != width
        if options.skip is not None and filled:
            return index, header
        if like and not header and len(row) == width:
            return index, False
        if not filled or is_comment:
            continue
        if not header:
            is_sparse_row = len(row) == width and (widest == 2 or not row[0] or is_number(row[0]))
            if filled > 1 or widest == 1 or is_sparse_row:
                return index, False
        elif 2 * filled > min(widest, width) or (widest == 2 == len(row) and row[1]):
            # Names of groups of columns may stand above a fuller row of names.
            is_fuller = below and filled < _filled(below[0]) and len(below[0]) <= len(row)
            are_names = is_fuller and not any(map(is_number, below[0]))
            return index + bool(are_names and _words_over_numbers(below, markers)), True
    return 0, header


def _count_subheaders(rows: TextRows, like: Reading | None, markers: Collection[str]) -> int:
    """How many rows hold units, a survey's questions or its import ids."""
    for count, row in enumerate(rows[:3], 1):
        if any(cell.startswith('{"ImportId"') for cell in row):
            return count
    if like:
        same = (
            any(row) and set(row) <= {"", *known}
            for row, known in zip(rows, like.subheaders, strict=False)
        )
        return [*same, False].index(False)
    columns = [column for column in _columns(rows) if column[0]]
    are_unique = all(first not in rest and not is_number(first) for first, *rest in columns)
    questions = sum(column[0].endswith("?") and column[0] != "?" for column in columns)
    return int(
        are_unique and (_words_over_numbers(rows, markers) > 1 or 2 * questions > len(columns))
    )


def _starts_with_data(rows: TextRows, markers: Collection[str]) -> bool:
    """Whether what should be the column names look like one more row."""
    rows = rows[:1] + [row for row in rows if row != rows[0]]  # joined files repeat their header
    columns = [column for column in _columns(rows) if column[0]]
    numbers = [column[0] for column in columns if is_number(column[0])]
    rising = sorted(set(numbers), key=lambda number: (len(number), number))
    counting = len(numbers) > 1 and numbers == rising  # 0, 1, 2 or years, as names
    repeated = sum(column[0] in column[1:] for column in columns if column[0] not in numbers)
    like_data = repeated + (0 if counting and not repeated else len(numbers))
    return 2 * like_data > len(columns) and not _words_over_numbers(rows, markers)


def _words_over_numbers(rows: TextRows, markers: Collection[str]) -> int:
    count = 0
    for first, *rest in _columns(rows):
        below = [cell for cell in rest if cell not in markers]
        if first not in markers and not is_number(first) and below:
            count += all(map(is_number, below))
    return count


def _columns(rows: TextRows) -> list[tuple[str, ...]]:
    return list(zip_longest(*(row[:JUDGED_COLUMNS] for row in rows), fillvalue=""))


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _usual_width(rows: TextRows) -> int:
    widths = Counter(len(row) for row in reversed(rows) if any(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)
