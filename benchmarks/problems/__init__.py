"""Generators with exact answers."""
