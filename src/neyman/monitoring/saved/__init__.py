"""Detectors in files, of every released format."""
