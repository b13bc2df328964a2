"""`neyman demo`."""

from neyman.cli.option_groups import Json, show
from neyman.text import aligned


def demo(*, rows: int = 5000, seed: int = 0, as_json: Json = False) -> None:
    """Learn a test from simulated rows, and show it beside the exact one.

    Parameters
    ----------
    rows
        The size of each sample.
    seed
        The same seed gives the same result.
    """
    from neyman.inference.demonstration import ALPHA, CONFIDENCE, learned_beside_exact

    results = learned_beside_exact(rows, seed)
    show(
        as_json,
        {"alpha": ALPHA, "confidence": CONFIDENCE, "rows": rows, "tests": results},
        "H0 is N(0, I) in 10 dimensions. H1 is shifted by one standard deviation, and has variance 1.2.",
        f"The learned test saw {rows:,} rows of each.",
        f"It promises at most {ALPHA:.0%} false positives, with {CONFIDENCE:.0%} confidence.",
        "The exact test knows both densities, so no test can beat it. Rates are measured on fresh rows.\n",
        aligned([[name.replace("_", " ") for name in results[0]], *(list(row.values()) for row in results)]),
    )
