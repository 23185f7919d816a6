"""A study in words, and as a page. Nothing here computes a figure."""
