"""Watching the Tennessee Eastman plant, from its normal recording alone and with recordings of its faults.

Usage: python examples/tennessee_eastman.py FOLDER, which holds d00.dat, d01.dat, d01_te.dat and so on.
The simulation is by Downs and Vogel (1993), and the files are by Russell, Chiang and Braatz.
"""

import sys
from pathlib import Path

import numpy as np

import neyman as ny

if len(sys.argv) != 2:
    sys.exit(__doc__)
folder = Path(sys.argv[1])
normal = np.loadtxt(folder / "d00.dat").T  # this one file is stored transposed
faults = {path.stem: path for path in sorted(folder.glob("d??.dat")) if path.stem != "d00"}

for after in (None, faults):
    detector = ny.fit_detector(normal, after, false_alarm_period=1000)
    print(detector)
    for name in ("d00", *faults):  # each fault starts at row 160 of its test file
        detector.reset()
        alarms = detector.scan(folder / f"{name}_te.dat")
        print(f"{name}:", "; ".join(f"row {a.index}, {a.fault} in {a.columns[0]}" for a in alarms[:3]) or "no alarm")
