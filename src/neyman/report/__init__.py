"""Evaluation, plots and the HTML page."""
