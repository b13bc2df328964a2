"""The classic learners. Each gives a score, which is then calibrated on held-out rows."""
