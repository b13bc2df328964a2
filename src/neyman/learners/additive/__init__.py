"""A sum of curves and surfaces, in which the evidence decides each term's presence and smoothness."""
