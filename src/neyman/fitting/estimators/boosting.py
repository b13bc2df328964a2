"""Gradient boosting."""

from dataclasses import dataclass, replace
from typing import final

from neyman.errors import require_count, require_number
from neyman.fitting.learner import Learner
from neyman.learners.task import Fit, Task
from neyman.learners.trees.boosters import Boosted
from neyman.parallel import cores, is_forked

_VALUES_FOR_A_THREAD = 500_000  # threads meet at every split, and with less to do they mostly spin


@final
@dataclass(eq=False, repr=False)
class Boosting(Learner):
    """LightGBM, stopped early on held-out rows at no more than `trees` trees."""

    trees: int = 1000
    leaves: int = 16
    learning_rate: float = 0.05

    def learn(self, task: Task) -> Fit:
        require_count("trees", self.trees, most=20_000)
        require_count("leaves", self.leaves, least=2, most=4096)
        require_number("learning_rate", self.learning_rate, 1e-4, 1)
        settings = {"num_leaves": self.leaves, "learning_rate": self.learning_rate, "lambda_l2": 3}
        settings |= {"min_data_in_leaf": min(20, 1 + len(task.y) // 20), "min_data_in_bin": 1}
        threads = 1 if is_forked() else max(1, min(cores(), task.x.size // _VALUES_FOR_A_THREAD))
        boosted = Boosted.on_first_fold(task, settings, self.trees, lambda x: x, threads)
        return replace(boosted.finish(task), is_log_ratio=False)
