"""Arrays as members of a ZIP file, with no pickle."""

import zipfile
from io import BytesIO

import numpy as np


def write_array(archive: zipfile.ZipFile, name: str, array: np.ndarray) -> None:
    with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
        np.save(member, array, allow_pickle=False)


def read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    # Reading a member whole is what checks its CRC.
    return np.load(BytesIO(archive.read(name)), allow_pickle=False)
