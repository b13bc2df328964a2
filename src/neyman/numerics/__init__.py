"""Numerical methods on arrays, each written once."""
