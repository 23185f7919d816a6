"""What every command makes of its options and its files."""

import os
from argparse import Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from bayesppl.cli import tell
from bayesppl.data.files import ReadOptions, read_table
from bayesppl.display import counted, target_note
from bayesppl.families.base import FAMILIES
from bayesppl.model.posterior import Posterior
from bayesppl.model.settings import Settings


def _given(arguments: Namespace, kind: Any) -> dict[str, Any]:
    values = ((field.name, getattr(arguments, field.name, None)) for field in fields(kind))
    return {name: value for name, value in values if value is not None}


def read_options(arguments: Namespace) -> dict[str, Any]:
    return _given(arguments, ReadOptions)


def model_params(arguments: Namespace) -> dict[str, Any]:
    params = _given(arguments, Settings)
    params.pop("numeric", None)  # That flag is about reading; --family is the model's.
    if name := getattr(arguments, "family", None):
        params["numeric"] = next(
            (kind() for key, kind in FAMILIES.items() if key.lower() == name), name
        )
    Settings(**params)  # A bad value is reported before a long read.
    return params


def check_output(output: str | None, *inputs: Any) -> None:
    if output is None:
        return
    if os.path.exists(output) and any(
        os.path.exists(path) and os.path.samefile(output, path) for path in inputs
    ):
        raise ValueError(f"{output} is an input of this command. Choose another output.")
    if Path(output).is_dir() or not Path(output).absolute().parent.is_dir():
        raise ValueError(f"Cannot write {output}: it must be a file in a folder that exists.")


def labelled(table: pd.DataFrame, target: Any) -> tuple[pd.DataFrame, pd.Series]:
    """X and y of the rows that have a class."""
    if table.shape[1] < 2:
        raise ValueError(f"No column is left to predict {target!r} from.")
    if table[target].hasnans:
        table = table[table[target].notna()]
    return table.drop(columns=target), table[target]


def unlabelled_note(count: int, target: Any) -> list[str]:
    return [f"Left out {counted(count, 'row')} with no class in {target!r}."] if count else []


def read_labelled(path: Any, arguments: Namespace) -> tuple[pd.DataFrame, pd.Series]:
    table = read_table(path, **read_options(arguments))
    X, y = labelled(table, table.attrs["target"])
    left_out = unlabelled_note(len(table) - len(X), y.name)
    for note in [target_note(y.name), *left_out]:
        tell(note)
    X.attrs = {"notes": table.attrs["notes"] + left_out}
    return X, y


def column_types(posterior: Posterior) -> dict[Any, Any]:
    """Each column's levels, or None where it came as numbers."""
    levels, schema = posterior.levels, posterior.schema
    return {
        name: levels.get(p) if not schema.numeric[p] else None
        for p, name in enumerate(schema.names)
    }
