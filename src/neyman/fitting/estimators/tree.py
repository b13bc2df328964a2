"""One decision tree."""

from dataclasses import dataclass
from typing import ClassVar, final

from neyman.errors import require_choice, require_count, require_number
from neyman.fitting.learner import Learner
from neyman.learners.task import Fit, Task
from neyman.learners.trees.pruned import fit_pruned


@final
@dataclass(eq=False, repr=False)
class Tree(Learner):
    """A tree with cost-complexity pruning, whose leaves the summary lists as rules.

    Parameters
    ----------
    criterion
        The impurity: "entropy" or "gini".
    max_depth
        By default there is no limit.
    min_leaf
        The fewest rows in a leaf.
    pruning
        The impurity, in rows, that a split must remove. By default held-out rows choose it.
    random_state
        Mixed with the seed of `fit`.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> h0, h1 = ({"pt": np.random.default_rng(low).integers(low, 10, 1000)} for low in (0, 5))
    >>> [leaf["rule"] for leaf in ny.fit(h0, h1, learner=ny.Tree(max_depth=1)).summary["tables"]["Rules"]]
    ['pt ≤ 4.5', 'pt > 4.5']
    """

    criterion: str = "entropy"
    max_depth: int | None = None
    min_leaf: int = 10
    pruning: float | None = None
    reshapes_columns: ClassVar[bool] = False
    takes_many_classes = True

    def learn(self, task: Task) -> Fit:
        require_choice("criterion", self.criterion, ("entropy", "gini"))
        require_count("min_leaf", self.min_leaf)
        require_count("max_depth", 1 if self.max_depth is None else self.max_depth)
        require_number("pruning", 0 if self.pruning is None else self.pruning, 0, 1e9)
        return fit_pruned(task, self.criterion, self.max_depth, self.min_leaf, self.pruning)
