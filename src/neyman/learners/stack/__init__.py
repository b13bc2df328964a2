"""The default learner: several members, cross-fitted and blended."""
