"""Statistics of arrays: ROC curves, closure, tails and dependence."""
