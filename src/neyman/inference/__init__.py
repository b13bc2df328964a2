"""Decisions with error rates that hold, from any Model."""
