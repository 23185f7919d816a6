"""Numbers and names, as a sentence writes them."""


def number(value: float) -> str:
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"


def rounded(value: float) -> str:
    """Three significant digits, with 1000 written out."""
    return f"{float(f'{value:.3g}'):g}"


def counted(count: float, noun: str) -> str:
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{count:,.10g} {noun if count == 1 else plural}"


def target_note(target: object) -> str:
    return f"The class is the column {target!r}."


def symbol(parameter: str) -> str:
    """A parameter's name as a formula writes it."""
    symbols = {"mu": "μ", "alpha": "α", "numeric__nu0": "ν0", "numeric__kappa0": "κ0"}
    return symbols.get(parameter, parameter)
