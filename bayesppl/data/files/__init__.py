"""Users' files, read and written in bounded memory."""

from .atomic import atomic_write
from .options import ReadOptions
from .queries import read_queries
from .reading import Folded, ReadWarning, fold_table, read_table
from .writing import write_table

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
