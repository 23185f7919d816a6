"""The check command."""

from argparse import Namespace

import bayesppl as bp
from bayesppl.cli.inputs import model_params, read_labelled, show


def check(arguments: Namespace) -> int:
    model = bp.NaiveBayes(**model_params(arguments))
    X, y, weights = read_labelled(arguments.file, arguments)
    if weights is not None:
        raise ValueError("The rows have weights, which a check cannot use. Use evaluate or fit.")
    # People count a file's rows from 1.
    X, y = X.set_axis(X.index + 1), y.set_axis(y.index + 1)
    found = bp.check(model, X, y, suggest=not arguments.no_suggest, random_state=arguments.seed)
    show(found, arguments)
    return int(arguments.strict and not found.passed)
