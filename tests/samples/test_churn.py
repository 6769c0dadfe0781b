"""The churn sample agrees with scikit-learn."""

import runpy
import subprocess
import sys

import numpy as np
import pandas as pd


def test_sample(ingot, root):
    sample, environment = root / "samples/churn", ingot.environment | {"PYTHONPATH": str(root / "build/python")}
    ingot.shell(sys.executable, sample / "customers.py", "t.csv")
    subprocess.run(
        [sys.executable, sample / "fit_pipeline.py", "t.csv", "out"], cwd=ingot.folder, env=environment, check=True
    )
    ingot.shell("cc", sample / "main.c", "-Iout", "out/libchurn.a", "-lm", "-pthread", "-o", "score")
    labels, chances = zip(*(line.split() for line in ingot.shell("./score").splitlines()), strict=True)

    pipeline = runpy.run_path(str(sample / "fit_pipeline.py"))["fit"](pd.read_csv(ingot.folder / "t.csv"))
    feedback = ["Too slow, and too expensive", "TRÈS BIEN", "Support was slow"]
    new = pd.DataFrame({"months": [3, 48, 20], "spend": [40, np.nan, 18.5], "plan": ["free", "pro", np.nan]})
    assert list(labels) == pipeline.predict(new.assign(feedback=feedback)).tolist()
    np.testing.assert_allclose(
        np.float64(chances), pipeline.predict_proba(new.assign(feedback=feedback))[:, 0], atol=1e-4
    )
