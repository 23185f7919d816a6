"""Three small tables, bundled for examples.

``tennis`` and ``tennis-numeric`` are Quinlan's 14 days, as French courses give them. ``penguins``
(CC0) was collected by Kristen Gorman at Palmer Station LTER.
"""

from pathlib import Path

import pandas as pd

NAMES = ("tennis", "tennis-numeric", "penguins")


def path(name: str) -> Path:
    """The CSV file of a bundled table."""
    if name not in NAMES:
        raise ValueError(f"No bundled table is called {name!r}. Choose from {', '.join(NAMES)}.")
    return Path(__file__).with_name(f"{name}.csv")


def load(name: str) -> tuple[pd.DataFrame, pd.Series]:
    """The columns ``X`` and the class ``y`` of "tennis", "tennis-numeric" or "penguins"."""
    table = pd.read_csv(path(name))
    return table.iloc[:, :-1], table.iloc[:, -1]
