"""Formats in and out. Whatever a user passes becomes a Table here."""
