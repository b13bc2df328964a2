"""The Higgs boson's signal strength in CMS open data, with two systematics.

Usage: python examples/higgs_strength.py FOLDER, which holds the skims ZZTo2e2mu*, SMHiggs* and Run2012*.root.
The data are by the CMS Collaboration, and the skims by Matteo Malucchi.
"""

import sys

import neyman as ny

FOLDER = sys.argv[1]
ENERGIES = {"mass": "Higgs_mass", "z1": "Z1_mass", "z2": "Z2_mass", "pt": "Higgs_pt"}


def simulated(scale):
    define = {name: f"{scale} * {branch}" if scale != 1 else branch for name, branch in ENERGIES.items()}
    files = {"higgs": "SMHiggs*.root", "zz": "ZZ*.root"}
    return {name: ny.Process(ny.Files(f"{FOLDER}/{own}", define=define), "Weight") for name, own in files.items()}


systematics = {  # their sizes are for illustration
    "zz rate": ny.Variation(up={"zz": 1.1}),
    "energy scale": ny.Variation(up=simulated(1.004), down=simulated(0.996)),
}
analysis = ny.fit_analysis(simulated(1), "higgs", systematics, columns=list(ENERGIES))
result = analysis.measure(f"{FOLDER}/Run2012*.root")  # an event that is in two of the files counts once
print(analysis, result, sep="\n")
