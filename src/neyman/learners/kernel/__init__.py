"""Learners that go by the distance between rows."""
