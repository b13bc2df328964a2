"""Scores that do not depend on protected columns."""
