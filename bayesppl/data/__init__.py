"""Files, tables and coded blocks."""
