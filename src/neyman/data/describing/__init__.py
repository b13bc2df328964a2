"""What two samples are: each column's role, and the independent units. `description.describe_samples` decides, once.

It asks `roles` for the features, `counts` and `copies` for repeated rows, and `grouping` for the units, which come
from `keys` or else from the `order` of the rows.

A threshold here is a judgement unless its comment derives it. Most settle one trade-off: dependence that is missed
makes error rates too optimistic, and dependence that is imagined costs power, or a feature.
`python -m benchmarks.samples` measures both, for every procedure and kind of sample.
"""
