"""Z + jets reweighted from leading order to next-to-leading order, whose weights are signed, and back.

Usage: python examples/z_jets.py FOLDER, which holds lo.parquet and nlo.parquet with a column `weight`.
"""

import sys
from pathlib import Path

import neyman as ny

if len(sys.argv) != 2:
    sys.exit(__doc__)
output = Path(__file__).parent / "output"
output.mkdir(exist_ok=True)
for source, target in (("lo", "nlo"), ("nlo", "lo")):
    result = ny.reweight(*(Path(sys.argv[1], f"{name}.parquet") for name in (source, target)), "weight", "weight")
    print(f"{source} to {target}\n{result}")
    ny.save_report(result, output / f"{source}_to_{target}.html")
