"""A fitted model: a schema, additive statistics and priors. No scikit-learn, no PyMC."""
