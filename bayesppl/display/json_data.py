"""Results as data for other programs."""

from typing import Any

import numpy as np
import pandas as pd


def json_safe(value: Any) -> Any:
    """Strict JSON data: undefined is None, infinity is "inf", and a table is a list of rows."""
    if isinstance(value, pd.DataFrame):
        value = value.reset_index(drop=value.index.name is None).to_dict("records")
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): json_safe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_safe(item) for item in value]
    if isinstance(value, float) and not np.isfinite(value):
        return None if np.isnan(value) else str(value)
    return value if isinstance(value, str | int | float | None) else str(value)
