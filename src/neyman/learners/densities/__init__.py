"""A density for each class, and their ratio."""
