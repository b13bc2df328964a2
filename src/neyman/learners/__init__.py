"""Learners, which turn two samples into a Model."""
