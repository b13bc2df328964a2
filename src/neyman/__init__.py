"""Learn a likelihood ratio from two samples, and test with it at error rates that hold."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from neyman.cluster import on_cluster as on_cluster
    from neyman.data.describing.description import Description as Description
    from neyman.decide.applying import apply_weights as apply_weights
    from neyman.decide.applying import reweight_files as reweight_files
    from neyman.decide.applying import score_files as score_files
    from neyman.decide.fixed_test import Test as Test
    from neyman.decide.fixed_test import fit_test as fit_test
    from neyman.decide.reweighting import Reweighting as Reweighting
    from neyman.decide.reweighting import reweight as reweight
    from neyman.decide.twosample.calibrated import CalibratedGlrt as CalibratedGlrt
    from neyman.decide.twosample.glrt import glrt as glrt
    from neyman.decide.twosample.result import GlrtResult as GlrtResult
    from neyman.errors import NeymanError as NeymanError
    from neyman.errors import NeymanWarning as NeymanWarning
    from neyman.io.described import describe as describe
    from neyman.io.files import Files as Files
    from neyman.io.sampling import split_by_label as split_by_label
    from neyman.io.sources import read as read
    from neyman.learners.classic.adaboost import AdaBoost as AdaBoost
    from neyman.learners.classic.boosting import Boosting as Boosting
    from neyman.learners.classic.fisher import Fisher as Fisher
    from neyman.learners.classic.forest import Bagging as Bagging
    from neyman.learners.classic.forest import Forest as Forest
    from neyman.learners.classic.kernel import Kernel as Kernel
    from neyman.learners.classic.neighbours import Neighbours as Neighbours
    from neyman.learners.classic.quadratic import GaussianMixture as GaussianMixture
    from neyman.learners.classic.quadratic import Quadratic as Quadratic
    from neyman.learners.classic.tree import Tree as Tree
    from neyman.learners.classic.wrapped import Sklearn as Sklearn
    from neyman.learners.comparison import compare as compare
    from neyman.learners.convolutional import Convolutional as Convolutional
    from neyman.learners.decorrelation.learner import Decorrelated as Decorrelated
    from neyman.learners.fitting import fit as fit
    from neyman.learners.network import Network as Network
    from neyman.learners.stack.learner import Stack as Stack
    from neyman.loading import load as load
    from neyman.losses import Loss as Loss
    from neyman.model.model import Model as Model
    from neyman.monitoring.alarms import Alarm as Alarm
    from neyman.monitoring.detector import Detector as Detector
    from neyman.monitoring.fitting import fit_detector as fit_detector
    from neyman.parallel import limit_threads as limit_threads
    from neyman.report.evaluation import Report as Report
    from neyman.report.evaluation import evaluate as evaluate
    from neyman.report.saving import save_report as save_report

__version__ = "0.5.0"

# Each name is imported on first use, so that scoring never pays for JAX or scikit-learn.
_HOMES = {
    "describe": "io.described",
    "Description": "data.describing.description",
    "Files": "io.files",
    "split_by_label": "io.sampling",
    "read": "io.sources",
    "Test": "decide.fixed_test",
    "fit_test": "decide.fixed_test",
    "load": "loading",
    "NeymanError": "errors",
    "NeymanWarning": "errors",
    "fit": "learners.fitting",
    "Network": "learners.network",
    "Stack": "learners.stack.learner",
    "Fisher": "learners.classic.fisher",
    "Quadratic": "learners.classic.quadratic",
    "GaussianMixture": "learners.classic.quadratic",
    "Neighbours": "learners.classic.neighbours",
    "Kernel": "learners.classic.kernel",
    "Tree": "learners.classic.tree",
    "Bagging": "learners.classic.forest",
    "Forest": "learners.classic.forest",
    "AdaBoost": "learners.classic.adaboost",
    "Boosting": "learners.classic.boosting",
    "Sklearn": "learners.classic.wrapped",
    "Convolutional": "learners.convolutional",
    "compare": "learners.comparison",
    "Alarm": "monitoring.alarms",
    "Detector": "monitoring.detector",
    "fit_detector": "monitoring.fitting",
    "glrt": "decide.twosample.glrt",
    "CalibratedGlrt": "decide.twosample.calibrated",
    "GlrtResult": "decide.twosample.result",
    "Decorrelated": "learners.decorrelation.learner",
    "reweight": "decide.reweighting",
    "Reweighting": "decide.reweighting",
    "apply_weights": "decide.applying",
    "reweight_files": "decide.applying",
    "score_files": "decide.applying",
    "on_cluster": "cluster",
    "limit_threads": "parallel",
    "save_report": "report.saving",
    "Loss": "losses",
    "Model": "model.model",
    "Report": "report.evaluation",
    "evaluate": "report.evaluation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'neyman' has no attribute {name!r}")
    return getattr(import_module(f"neyman.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
