"""The verdict on whether cuts on a score sculpt a protected column."""

import numpy as np

from neyman.inference.diagnostics import Verdict
from neyman.stats.bumps import Bump


def sculpting_verdict(name: str, bump: Bump | None) -> Verdict:
    if bump is None:
        return Verdict("sculpting", False, f"Too few rows of H0 differ in their score and in {name!r} to check it.")
    found = (
        f"cut that keeps {percent(bump.mean)} of H0 keeps {percent(bump.efficiency)} ± {percent(bump.error)} "
        f"where {name!r} is {_place(bump.window)} (p = {bump.pvalue:.2g})."
    )
    text = f"A {found}" if bump.is_fault else f"No cut makes a bump that these rows can show. At worst, a {found}"
    return Verdict("sculpting", not bump.is_fault, text, bump.pvalue)


def percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%"


def _place(window: tuple[float, float] | str) -> str:
    if isinstance(window, str):
        return repr(window)
    low, high = window
    return "missing" if np.isnan(low) else f"{low:.5g}" if low == high else f"from {low:.5g} to {high:.5g}"
