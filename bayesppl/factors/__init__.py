"""What the model asks of a factor, and the three pieces that a factor is made of."""
