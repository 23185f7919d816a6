"""What follows from a posterior: predictions, draws and left-out rows."""
