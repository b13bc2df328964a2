"""Change detection. A baseline predicts each row, evidence weighs what is left, and a rule decides."""
