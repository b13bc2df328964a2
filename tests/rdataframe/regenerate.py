"""Asks ROOT's RDataFrame for the values in values.json. It needs PyROOT, which the tests do not:

micromamba create -n root -c conda-forge root_base
micromamba run -n root python tests/rdataframe/regenerate.py
"""

import json
from pathlib import Path

import ROOT

HERE = Path(__file__).parent
TYPES = {"float64": "double", "float32": "float", "int32": "int", "uint32": "unsigned", "uint8": "UChar_t"}
TYPES |= {"int64": "Long64_t", "uint64": "ULong64_t", "bool": "bool"}
BRANCHES = {
    "x": ("float64", [2.5, -2.5, 0.49999999999999994, 0.0, -7.25, 31.5]),
    "y": ("float64", [0.3, -0.9, 0.5, 0.75, -0.125, 0.01]),
    "w": ("float64", [1.5, -0.5, 2.0, 0.0, 3.0, 0.25]),
    "met": ("float32", [0.1, 20.7, 55.5, 0.3, 130.25, 30.0]),
    "n": ("int32", [7, -7, 0, 3, -1, 12]),
    "m": ("int32", [2, 2, 5, -2, -3, 4]),
    "flags": ("uint32", [0, 2, 7, 12, 2**31 + 5, 255]),
    "veto": ("bool", [True, False, False, True, False, True]),
    "event": ("int64", [2**60, 2**60 + 1, 2**60 + 2, 2**60 + 3, 2**63 - 1, 5]),
    "big": ("uint64", [2**63, 2**63 + 1, 2**64 - 1, 2**60 + 3, 2**63 - 1, 4]),
    "nJet": ("int32", [3, 0, 1, 2, 4, 2]),
    "Jet_pt": ("float32", [[50.5, 31, 12], [], [30], [20, 80.25], [45, 45, 33, 8], [100, 64]]),
    "Jet_eta": ("float32", [[0.5, -2.75, 1], [], [-1.25], [2, 0.125], [-0.5, 2.25, 3, 0], [1.5, -1.5]]),
    "Jet_phi": ("float64", [[3.0, -3.0, 0.1], [], [-2.9], [1.0, 7.5], [0.0, 2.0, -2.0, -9.0], [3.1, -0.2]]),
    "Jet_id": ("uint8", [[6, 2, 255], [], [0], [200, 100], [6, 6, 4, 1], [3, 2]]),
    "Jet_q": ("int32", [[1, -1, -3], [], [-1], [5, 2], [0, 1, -1, 1], [-7, 2]]),
    "Jet_b": ("bool", [[True, False, True], [], [False], [True, True], [False, False, True, False], [False, False]]),
    "Hit_key": ("int64", [[2**60 + 1, 2], [2**60 + 3], [], [-(2**60) - 1], [1, 2**61 + 1], [7]]),
}


def literal(value):
    if isinstance(value, list):
        return "{" + ", ".join(map(literal, value)) + "}"
    return json.dumps(value) + "ull" * (value >= 2**63)


def main():
    frame = ROOT.RDataFrame(6)
    for name, (kind, rows) in BRANCHES.items():
        own = f"ROOT::RVec<{TYPES[kind]}>" if isinstance(rows[0], list) else TYPES[kind]
        frame = frame.Define(name, f"const {own} rows[] = {literal(rows)}; return rows[rdfentry_];")
    results = {}
    for text in (HERE / "expressions.txt").read_text().splitlines():
        cpp = text.replace("~", "compl ")  # RDataFrame's tokenizer knows this operator only by its other name
        kind = str(frame.Define("result", cpp).GetColumnType("result"))
        wide = "double" if kind.lower().removesuffix("_t") in ("float", "double") else "Long64_t"
        wide = "ULong64_t" if kind in ("ULong64_t", "unsigned long long") else wide
        taken = frame.Define("result", f"({wide})({cpp})").Take[wide]("result")
        results[text] = (kind, list(taken.GetValue()))

    def lines(entries):
        return ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())

    (HERE / "values.json").write_text(
        f'{{"root": "{ROOT.gROOT.GetVersion()}",\n"branches": {{\n{lines(BRANCHES)}}},\n'
        f'"results": {{\n{lines(results)}}}}}\n'
    )


if __name__ == "__main__":
    main()
