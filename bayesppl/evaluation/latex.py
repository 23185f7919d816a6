"""Tables for a paper."""

import numpy as np
import pandas as pd

_GREEK = {
    "α": "alpha",
    "β": "beta",
    "κ": "kappa",
    "λ": "lambda",
    "μ": "mu",
    "ν": "nu",
    "σ": "sigma",
}
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[*"}  # They would join the \\ before them.
    | {character: f"${character}$" for character in "<>|"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
    | {letter: f"$\\{name}$" for letter, name in _GREEK.items()}
)


def mean_table(means: pd.DataFrame, errors: pd.DataFrame, higher_is_better: bool) -> str:
    """A booktabs ``tabular`` of mean ± standard error, with the best of each row in bold."""
    lines = [_line([means.index.name, *means.columns], []), r"\midrule"]
    for (label, row), spread in zip(means.iterrows(), errors.to_numpy(), strict=True):
        best, decimals = row.max() if higher_is_better else row.min(), _decimals(spread)
        cells = [
            _cell(mean, error, decimals, abs(mean - best) < 1e-12)
            for mean, error in zip(row, spread, strict=True)
        ]
        lines.append(_line([label], cells))
    opening = rf"\begin{{tabular}}{{l{'r' * means.shape[1]}}}"
    return "\n".join([opening, r"\toprule", *lines, r"\bottomrule", r"\end{tabular}", ""])


def _line(texts: list[object], formulas: list[str]) -> str:
    return " & ".join([*(str(text).translate(_ESCAPES) for text in texts), *formulas]) + r" \\"


def _decimals(errors: np.ndarray) -> int:
    """Enough to show two digits of a row's smallest standard error, and at most three."""
    smallest = errors.min(where=errors > 0, initial=np.inf)
    return int(np.clip(1 - np.floor(np.log10(smallest)), 0, 3)) if np.isfinite(smallest) else 3


def _cell(mean: float, error: float, decimals: int, is_best: bool) -> str:
    if np.isnan(mean):
        return "--"
    if np.isinf(mean):
        return r"$\infty$"
    exponent = int(np.log10(abs(mean))) if abs(mean) >= 1e4 else 0
    mean, error, decimals = mean / 10**exponent, error / 10**exponent, 1 if exponent else decimals
    text = rf"\mathbf{{{mean:.{decimals}f}}}" if is_best else f"{mean:.{decimals}f}"
    if np.isfinite(error):
        text += rf" \pm {error:.{decimals}f}"
    return rf"$({text}) \times 10^{{{exponent}}}$" if exponent else f"${text}$"
