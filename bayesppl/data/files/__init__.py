"""Users' files, read and written in bounded memory."""

from bayesppl.data.files.atomic import atomic_write
from bayesppl.data.files.options import ReadOptions
from bayesppl.data.files.queries import read_queries
from bayesppl.data.files.reading import Folded, ReadWarning, fold_table, read_table
from bayesppl.data.files.writing import write_table

__all__ = [
    "Folded",
    "ReadOptions",
    "ReadWarning",
    "atomic_write",
    "fold_table",
    "read_queries",
    "read_table",
    "write_table",
]
