from pathlib import Path

import numpy as np
import pandas as pd


def test_a_family_is_learned_and_then_measures(cli, rng):
    mass = rng.uniform(200, 800, 1500)
    pd.DataFrame({"<peak>": rng.normal(mass, 40), "mass": mass}).to_csv("simulated.csv", index=False)
    pd.DataFrame({"<peak>": (data := rng.normal(400, 40, 16))}).to_csv("data.csv", index=False)
    learning = "family", "simulated.csv", "--parameters", "mass", "--effort", "quick"
    assert "Saved to family.onnx" in cli(*learning, "-o", "family.onnx", "--report", "family.html")

    measuring = "family", "family.onnx", "data.csv", "--test"
    answer = cli.json(*measuring, "mass=400", "--test", "mass=500", "--report", "page.html")
    np.testing.assert_allclose(answer["intervals"]["mass"]["0.68"], data.mean() + np.array([-10, 10]), atol=3)
    assert answer["pvalues"]["mass=500"] < 1e-6 < answer["pvalues"]["mass=400"]
    page = Path("page.html").read_text("utf-8")
    assert "Likelihood scan" in page and "Fitted distribution" in page and "<peak>" not in page
    assert "own error" in Path("family.html").read_text("utf-8")

    assert "outside the simulated range" in cli.error(*measuring, "mass=900")
    assert "NAME=VALUE" in cli.error(*measuring, "400")
    assert "already learned" in cli.error("family", "family.onnx", "data.csv", "--seed", "1")
    assert "--parameters" in cli.error("family", "simulated.csv")
    assert "neyman family" in cli.error("test", "family.onnx", "data.csv")
