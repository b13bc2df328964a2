"""The JSON that is saved beside a graph. docs/format.md describes it."""

from collections.abc import Mapping, Sequence
from typing import Literal, NotRequired, TypedDict

from neyman.data.describing.recorded import DescribedRecord
from neyman.data.overlap import Sketch
from neyman.data.schema import SchemaRecord
from neyman.hints import Json

type TableRow = Mapping[str, float | str | None]
type Tables = Mapping[str, Sequence[TableRow]]  # each title's rows


class Settings(TypedDict):
    learner: str
    parameters: dict[str, Json]
    effort: str
    seed: int
    missing: Json  # the number that stands for a missing value, as text if it is not finite
    version: str
    event: NotRequired[str]  # the column whose number picks one of `folds` models
    folds: NotRequired[int]


class HeldOut(TypedDict):
    auc: float
    auc_error: NotRequired[float]  # not in format 1
    cross_entropy: float


class TrainingScores(TypedDict):
    """The log-ratios of one training sample, to compare new rows with."""

    leaning: list[float]  # the mean of 2·P(H1) − 1, and its standard error
    edges: list[float]  # of a histogram
    shares: list[float]


class LearningCurves(TypedDict):
    steps: list[int]  # at the end of each round
    training: list[list[float]]  # the loss, by round and network
    held_out: list[list[float]]


class ReweightingRecord(TypedDict):
    scale: float  # keeps the source's total
    cap: float | None  # on the ratio, before it is scaled


class HeldOutOfMany(TypedDict):
    """With all classes counted equally."""

    cross_entropy: float
    accuracy: float


class Details(TypedDict, total=False):
    """What a learner adds to the summary. It is saved, but not printed."""

    learning_curves: LearningCurves
    protected: list[str]  # the columns that the score is flat in
    rows_at_once: int  # the most to score in one call, for a graph that needs much memory for each


class Summary(DescribedRecord, Details):
    sketches: list[Sketch]
    categories: dict[str, list[str]]  # of the columns whose every value is stored
    stored_values: NotRequired[list[str]]  # the columns whose texts are in the file; not in format 1
    tables: Tables
    notes: list[str]
    # These two need the model's own scores, so only a model that is still being fitted lacks them.
    training_scores: NotRequired[list[TrainingScores]]
    held_out: NotRequired[HeldOut | None]
    typical: NotRequired[dict[str, list[float | None] | list[str]]]  # values of each column; from format 6
    hypotheses: NotRequired[list[str]]  # these two for a model of many
    held_out_of_many: NotRequired[HeldOutOfMany | None]
    reweighting: NotRequired[ReweightingRecord]
    replicas: NotRequired[list[ReweightingRecord]]  # one for each column of the graph's output `replica_factors`
    damps_negative_rows: NotRequired[bool]  # whether the graph has the output `negative_factor`


class ModelRecord(SchemaRecord):
    settings: Settings
    summary: Summary


class TestFigures(TypedDict):
    alpha: float
    confidence: float
    block: int
    threshold: float
    power: float
    held_out_rows: list[int]  # of H0 and of H1


class TestRecord(TestFigures):
    knots: list[float]
    pvalues: list[float]  # for a statistic above each knot
    ceiling: float | None  # each row's score is capped here


class _Versioned(TypedDict):
    format: NotRequired[int]  # `write_archive` adds it


class SavedModel(ModelRecord, _Versioned):
    kind: Literal["model", "many"]


class SavedTest(ModelRecord, _Versioned):
    kind: Literal["test"]
    test: TestRecord


class SavedAnalysis(ModelRecord, _Versioned):
    """The inference layer has the record of its bins and templates."""

    kind: Literal["analysis"]
    analysis: Mapping[str, object]


class SavedFamily(ModelRecord, _Versioned):
    kind: Literal["family"]
    family: Mapping[str, object]  # the fields that `Family` adds to `Fitted`


class SavedDetector(SchemaRecord, _Versioned):
    """The monitoring layer has the records of its two parts."""

    kind: Literal["detector"]
    summary: Mapping[str, object]
    detector: Mapping[str, object]


class SavedGlrt(_Versioned):
    """The inference layer has the records of its two parts."""

    kind: Literal["glrt"]
    reference: Mapping[str, object]
    glrt: Mapping[str, object]


type Saved = SavedModel | SavedTest | SavedAnalysis | SavedFamily | SavedDetector | SavedGlrt
