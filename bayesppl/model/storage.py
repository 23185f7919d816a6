"""Saved models: a ZIP of one JSON header and an array a block. docs/saving.md gives the format."""

import json
import os
import zipfile
from collections.abc import Mapping
from dataclasses import fields, replace
from datetime import date
from decimal import Decimal
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd

from bayesppl.data.files.atomic import atomic_write
from bayesppl.families.base import FAMILIES, Family
from bayesppl.model.posterior import Posterior
from bayesppl.model.schema import Schema
from bayesppl.model.settings import Settings

FORMAT, VERSION, HEADER = "bayesppl", 1, "model.json"


class _UnknownFamilyError(ValueError):
    pass


def save(posterior: Posterior, path: str | os.PathLike[str]) -> None:
    schema = posterior.schema
    content = {
        "settings": vars(posterior.settings),
        "columns": list(schema.names) if schema.named else len(schema.names),
        "numeric": "".join(np.where(schema.numeric, "1", "0")),
        "classes": schema.classes,
        "class_dtype": schema.classes.dtype.str,
        "class_counts": posterior.class_counts,
        "chosen": schema.chosen,
        "powers": schema.powers,
        "levels": [list(map(list, block.levels)) for block in posterior.gathered],
    }
    header = {"format": FORMAT, "version": VERSION} | {k: to_json(v) for k, v in content.items()}
    header["reading"] = json.dumps(schema.reading)
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header, allow_nan=False))
        for number, block in enumerate(posterior.gathered):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.save(member, block.statistics.astype("<f8", copy=False), allow_pickle=False)


def load(path: str | os.PathLike[str]) -> Posterior:
    with open(path, "rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            header = json.loads(archive.read(HEADER))
            if header["format"] == FORMAT and header["version"] <= VERSION:
                return _read(archive, {key: _from_json(value) for key, value in header.items()})
        except _UnknownFamilyError:
            raise
        except Exception as error:  # Damage can surface as nearly any kind of error.
            raise ValueError(f"{path} is damaged, or is not a bayesppl model ({error}).") from error
    raise ValueError(
        f"{path} has format {header['format']!r} version {header['version']}, and this release "
        f"reads {FORMAT!r} up to version {VERSION}. Upgrade bayesppl."
    )


def _read(archive: zipfile.ZipFile, header: dict[str, Any]) -> Posterior:
    settings, columns = Settings(**header["settings"]), header["columns"]
    named = isinstance(columns, list)
    schema = Schema(
        columns if named else range(columns),
        named,
        np.array(list(header["numeric"])) == "1",
        np.fromiter(header["classes"], header["class_dtype"]),
        header["chosen"],
        None if header["powers"] is None else np.array(header["powers"]),
        json.loads(header.get("reading", "null")),
    )
    blocks = []
    pairs = zip(schema.empty_blocks(settings), header["levels"], strict=True)
    for number, (block, levels) in enumerate(pairs):
        # Reading a member whole is what checks its CRC.
        statistics = np.load(BytesIO(archive.read(f"{number}.npy")), allow_pickle=False)
        blocks.append(replace(block, levels=levels, statistics=statistics))
        if statistics.shape[1:] != (len(schema.classes), blocks[-1].width):
            raise ValueError("its statistics do not match its header")
    return Posterior(settings, schema, np.array(header["class_counts"]), blocks).checked()


def to_json(value: Any) -> Any:
    """JSON's own types stay as they are. Any other is an object whose one key names its type."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": str(value)}
    match value:
        case None | str() | int() | float():
            return value
        case list():  # A long list of levels needs no visit to each.
            return value if {str, int}.issuperset(map(type, value)) else list(map(to_json, value))
        case tuple() | range():
            return {"tuple": to_json(list(value))}
        case Mapping() | pd.Series():
            return {"mapping": [to_json([key, item]) for key, item in value.items()]}
        case Family():
            given = {field.name: getattr(value, field.name) for field in fields(value)}
            return {"family": to_json([type(value).__name__, given])}
        case pd.Interval():
            return {"interval": to_json([value.left, value.right, value.closed])}
        case pd.Timestamp() | Decimal():
            return {type(value).__name__.lower(): str(value)}
        case date() if type(value) is date:
            return {"date": str(value)}
        case bytes():
            return {"bytes": value.hex()}
        case _ if hasattr(value, "to_pymc"):
            given = dict(zip(value.param_names, value.params, strict=True))
            if hasattr(value, "dist"):  # Truncated wraps another distribution.
                given = {"dist": value.dist, "lower": value.lower, "upper": value.upper}
            return {"preliz": to_json([type(value).__name__, given])}
    raise ValueError(
        f"A label or setting of type {type(value).__name__} cannot be saved: {value!r}."
    )


def _from_json(value: Any) -> Any:
    if isinstance(value, list):
        return value if {list, dict}.isdisjoint(map(type, value)) else list(map(_from_json, value))
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    return _READERS[kind](_from_json(content))


def _family(content: list[Any]) -> Family:
    name, given = content
    if name not in FAMILIES:
        raise _UnknownFamilyError(f"The model uses the family {name}. Import its module first.")
    return FAMILIES[name](**given)


def _distribution(content: list[Any]) -> Any:
    import preliz

    kind = getattr(preliz, content[0])
    if not hasattr(kind, "logpdf"):
        raise ValueError(f"{content[0]} is not a distribution")
    return kind(**content[1])


_READERS: dict[str, Any] = {
    "float": float,
    "tuple": tuple,
    "mapping": dict,
    "family": _family,
    "interval": lambda content: pd.Interval(*content),
    "timestamp": pd.Timestamp,
    "decimal": Decimal,
    "date": date.fromisoformat,
    "bytes": bytes.fromhex,
    "preliz": _distribution,
}
