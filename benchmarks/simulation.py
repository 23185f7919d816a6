"""Do 90% intervals cover the truth, on tables from the prior? python -m benchmarks.simulation"""

import sys

import numpy as np

import bayesppl as bp


def covers(model, rows, seed):
    """Refit on a table from the model's prior: is a training row covered, and is a new row?"""
    rng = np.random.default_rng([rows, seed])
    made = model.simulate(rows + 1, source="prior", random_state=rng)
    refit = bp.NaiveBayes(**model.get_params()).partial_fit(
        made.X[:-1], made.y[:-1], model.classes_
    )
    lower, upper = refit.predict_interval(made.X[-2:], random_state=rng, draws=500)
    return (lower[:, 0] <= made.proba[-2:, 0]) & (made.proba[-2:, 0] <= upper[:, 0])


if __name__ == "__main__":
    from tests.cases import CASES

    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print("| Family | 5 rows | 20 | 100 |\n|---|---|---|---|")
    for name, case in CASES.items():
        model = bp.NaiveBayes(columns=dict.fromkeys("uvw", case.fixed)).fit(*case.table())
        shares = (sum(covers(model, n, seed) for seed in range(runs)) / runs for n in (5, 20, 100))
        print("|", " | ".join([name, *(f"{old:.0%}; {new:.0%}" for old, new in shares)]), "|")
