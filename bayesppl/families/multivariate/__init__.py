"""Numeric columns that vary together: the multivariate Normal, with its conjugate prior."""
