"""The model in PyMC: its explicit and compact forms, sampling, and verification."""
