"""H → ZZ → 2e2μ in CMS open data: a score that does not sculpt the mass, applied to the real events.

Usage: python examples/four_leptons.py FOLDER, which holds the skims ZZTo2e2mu*, SMHiggs* and Run2012*.root.
The data are by the CMS Collaboration, and the skims by Matteo Malucchi.
"""

import sys
from pathlib import Path

import numpy as np

import neyman as ny
from neyman.report import plots

if len(sys.argv) != 2:
    sys.exit(__doc__)
background, signal, data = (ny.read(Path(sys.argv[1], f"{name}*.root")) for name in ("ZZTo2e2mu", "SMHiggs", "Run2012"))
data = data.take(np.unique(data["Higgs_mass"], return_index=True)[1])  # an event may be in two trigger streams
training, held = (
    [side.take((np.arange(len(side)) % 3 == 0) == out) for side in (background, signal)] for out in (False, True)
)

model = ny.fit(*training, "Weight", "Weight", learner=ny.Decorrelated("Higgs_mass"), exclude=["run"])
report = ny.evaluate(model, *held, "Weight", "Weight")
print(report)
output = Path(__file__).parent / "output"
output.mkdir(exist_ok=True)
report.save(output / "four_leptons.html")

cut, edges, ax = np.quantile(report.h1.log_ratio, 0.2), np.arange(70, 191, 6), plots.new_axes()
passing = [side.take(model.log_ratio(side) > cut) for side in (*held, data)]
ax.hist(
    [side["Higgs_mass"] for side in passing[:2]],
    edges,
    weights=[3 * side["Weight"] for side in passing[:2]],
    stacked=True,
    label=["ZZ", "Higgs"],
)
counts = np.histogram(passing[2]["Higgs_mass"], edges)[0]
ax.errorbar(edges[:-1] + 3, counts, np.sqrt(counts), fmt="ko", label="data")
ax.set(xlabel="four-lepton mass, GeV", ylabel="events", title="After a cut that keeps 80% of the signal")
ax.legend()
plots.save(ax, output / "four_leptons.png")
