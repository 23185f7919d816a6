"""The commands that hold the table in memory: study and evaluate."""

import json
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

import bayesppl as bp
from bayesppl.cli import tell
from bayesppl.cli.inputs import (
    check_output,
    column_types,
    labelled,
    model_params,
    read_labelled,
    read_options,
    unlabelled_note,
)
from bayesppl.data.files import ReadOptions, read_queries


def study(arguments: Namespace) -> int:
    model = bp.NaiveBayes(**model_params(arguments))
    path = arguments.file or bp.datasets.path("tennis")
    check_output(arguments.output, path)
    X, y = read_labelled(path, arguments)
    result = bp.study(X, y, model, verify=not arguments.no_verify, random_state=arguments.seed)
    options = "".join(f", {name}={value!r}" for name, value in read_options(arguments).items())
    loading = (
        f"X = bp.read_table({Path(path).name!r}{options}).dropna(subset={y.name!r})\n"
        f"y = X.pop({y.name!r})"
        if arguments.file
        else 'X, y = bp.datasets.load("tennis")'
    )
    result = replace(result, title=Path(path).name, loading=loading)
    _show(result, arguments)
    if arguments.output:
        result.save_html(arguments.output)
        tell(f"Wrote {arguments.output}.")
    return int(result.verification is not None and not result.verification.passed)


def evaluate(arguments: Namespace) -> int:
    model = bp.NaiveBayes(**model_params(arguments))
    X, y = read_labelled(arguments.file, arguments)
    test = None
    if arguments.test:
        types = column_types(bp.NaiveBayes().fit(X, y).posterior) | {y.name: y.unique().tolist()}
        chunks = read_queries(
            arguments.test, types, ReadOptions(**read_options(arguments)), note=tell
        )
        table = pd.concat(chunks, ignore_index=True)
        test = labelled(table, y.name)
        for note in unlabelled_note(len(table) - len(test[1]), y.name):
            tell(note)
    options = {"test": test, "repeats": arguments.repeats, "random_state": arguments.seed}
    _show(bp.evaluate(model, X, y, arguments.cv, **options), arguments)
    return 0


def _show(result: Any, arguments: Namespace) -> None:
    print(json.dumps(result.to_dict(), indent=2, allow_nan=False) if arguments.json else result)
