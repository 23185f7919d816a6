"""From settings and tables to a fit: gathering, merging and holding rows out."""
