"""Saved models: a ZIP of one JSON header and an array a factor. docs/saving.md has the format."""

import json
import os
import zipfile
from dataclasses import replace
from io import BytesIO
from typing import Any

import numpy as np

from bayesppl.data.files.atomic import atomic_write
from bayesppl.families.two_valued import NONE_SEEN
from bayesppl.fitting.fit import Fit
from bayesppl.fitting.schema import Schema
from bayesppl.fitting.settings import Settings
from bayesppl.results import imputations
from bayesppl.results.json_values import UnknownFamilyError, from_json, to_json

FORMAT, VERSION, HEADER = "bayesppl", 2, "model.json"


def save(fit: Fit, path: str | os.PathLike[str]) -> None:
    schema = fit.schema
    content = {
        "settings": vars(fit.settings),
        "columns": list(schema.names) if schema.named else len(schema.names),
        "numeric": "".join(np.where(schema.numeric, "1", "0")),
        "types": "".join(schema.types),
        "classes": schema.classes,
        "class_dtype": schema.classes.dtype.str,
        "class_counts": fit.class_counts,
        "values_seen": schema.values_seen,
        "chosen": schema.chosen,
        "powers": schema.powers,
        "structure": schema.structure,
        "levels": [list(map(list, factor.encoding.levels)) for factor in fit.gathered],
        "reading": json.dumps(schema.reading),
        "unlabelled": imputations.header_of(fit),
    }
    header = {"format": FORMAT, "version": VERSION} | {k: to_json(v) for k, v in content.items()}
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header, allow_nan=False))
        imputations.write(archive, fit)
        for number, factor in enumerate(fit.gathered):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.save(member, np.array(list(factor.seen), "<f8"), allow_pickle=False)


def load(path: str | os.PathLike[str]) -> Fit:
    with open(path, "rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            header = json.loads(archive.read(HEADER))
            if header["format"] == FORMAT and header["version"] <= VERSION:
                return _read(archive, _current({key: from_json(x) for key, x in header.items()}))
        except UnknownFamilyError:
            raise
        except Exception as error:  # Damage can surface as nearly any kind of error.
            raise ValueError(f"{path} is damaged, or is not a bayesppl model ({error}).") from error
    raise ValueError(
        f"{path} has format {header['format']!r} version {header['version']}, and this release "
        f"reads {FORMAT!r} up to version {VERSION}. Upgrade bayesppl."
    )


def _current(header: dict[str, Any]) -> dict[str, Any]:
    """Version 1 kept no record of its file or its types, and took no numbers for labels."""
    if header["version"] == 1:
        types = header["numeric"].replace("1", "f").replace("0", "O")
        return header | {
            "types": types,
            "values_seen": NONE_SEEN,
            "reading": "null",
            "structure": None,
        }
    return header


def _read(archive: zipfile.ZipFile, header: dict[str, Any]) -> Fit:
    settings, columns = Settings(**header["settings"]), header["columns"]
    named = isinstance(columns, list)
    schema = Schema(
        names=columns if named else range(columns),
        named=named,
        numeric=np.array(list(header["numeric"])) == "1",
        classes=np.fromiter(header["classes"], header["class_dtype"]),
        types=np.array(list(header["types"])),
        values_seen=header["values_seen"],
        chosen=header["chosen"],
        powers=None if header["powers"] is None else np.array(header["powers"]),
        structure=header["structure"],
        reading=json.loads(header["reading"]),
    )
    factors = []
    pairs = zip(schema.empty_factors(settings), header["levels"], strict=True)
    for number, (factor, levels) in enumerate(pairs):
        # Reading a member whole is what checks its CRC.
        arrays = np.load(BytesIO(archive.read(f"{number}.npy")), allow_pickle=False)
        encoding = replace(factor.encoding, levels=levels)
        if arrays.shape[1:] != (len(schema.classes), encoding.width):
            raise ValueError("its statistics do not match its header")
        factors.append(replace(factor, encoding=encoding, seen=factor.statistics(*arrays)))
    fit = Fit(settings, schema, np.array(header["class_counts"]), factors)
    return replace(
        fit, unlabelled=imputations.read(archive, header.get("unlabelled"), fit)
    ).checked()
