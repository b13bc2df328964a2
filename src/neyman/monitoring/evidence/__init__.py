"""What is left of a row, as increments for and against each alternative."""
