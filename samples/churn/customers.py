"""Writes a table of made-up customers: python customers.py FILE.csv."""

import sys

import numpy as np
import pandas as pd

ROWS = 2000
random = np.random.default_rng(0)
remarks = ["Works well", "Too slow", "Great support", "Too expensive", "Très bien", "Support was slow"]
table = pd.DataFrame(
    {
        "months": random.integers(1, 60, ROWS),
        "spend": random.lognormal(3, 0.5, ROWS).round(2),
        "plan": random.choice(["free", "basic", "pro"], ROWS),
        "feedback": [". ".join(random.choice(remarks, 2)) for _ in range(ROWS)],
    }
)
risk = table.feedback.str.count("slow|expensive") + (table.plan == "free") - table.months / 30 + table.spend / 50
table["outcome"] = np.where(risk + random.normal(0, 0.5, ROWS) > 1, "leaves", "stays")
for column in ("spend", "plan"):
    table[column] = table[column].mask(random.random(ROWS) < 0.1)
table.to_csv(sys.argv[1], index=False)
