"""H → ZZ → 2e2μ in CMS open data: a score that does not sculpt the mass, applied to the real events.

Usage: python examples/four_leptons.py FOLDER, which holds the skims ZZTo2e2mu*, SMHiggs* and Run2012*.root.
The data are by the CMS Collaboration, and the skims by Matteo Malucchi.
"""

import sys
from pathlib import Path

import numpy as np

import neyman as ny
from neyman.report import plots, stacks

if len(sys.argv) != 2:
    sys.exit(__doc__)
output = Path(__file__).parent / "output"
output.mkdir(exist_ok=True)


def simulated(held_out):
    """ZZ and the Higgs boson. Their weights are yields, which a holdout leaves as they are."""
    files = (ny.Files(Path(sys.argv[1], f"{name}*.root"), holdout=3, held_out=held_out) for name in ("ZZTo", "SMHiggs"))
    return [{name: ny.Process(own, "Weight")} for name, own in zip(("ZZ", "Higgs"), files)]


model = ny.fit(*simulated(held_out=False), learner=ny.Decorrelated("Higgs_mass"), exclude=["run"])
report = ny.evaluate(model, *simulated(held_out=True))
print(report)
report.save(output / "four_leptons.html")

data = ny.read(Path(sys.argv[1], "Run2012*.root"))
data = data.take(np.unique(data["Higgs_mass"], return_index=True)[1])  # an event may be in two trigger streams
cut = np.quantile(report.h1.log_ratio, 0.2)
passing = {
    name: ny.Process(side.take(scored.log_ratio > cut).table, side.yields[scored.log_ratio > cut])
    for name, side, scored in zip(("ZZ", "Higgs"), report.samples, (report.h0, report.h1))
}
ax = stacks.stacked("Higgs_mass", passing, data.take(model.log_ratio(data) > cut), bins=np.arange(70, 191, 6))
ax.set_title("After a cut that keeps 80% of the signal")
plots.save(ax, output / "four_leptons.png")
