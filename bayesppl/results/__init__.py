"""A fit laid out for reading, for ArviZ and for disk."""
