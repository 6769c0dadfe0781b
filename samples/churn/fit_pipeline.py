"""Fits a pipeline on the table, and writes it as a C library: python fit_pipeline.py FILE.csv FOLDER."""

import sys
from typing import Any

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import ingot


def fit(table: Any) -> Any:
    columns = make_column_transformer(
        (SimpleImputer(strategy="median"), ["months", "spend"]),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")), ["plan"]),
        (TfidfVectorizer(), "feedback"),
    )
    pipeline = make_pipeline(columns, GradientBoostingClassifier(random_state=0))
    return pipeline.fit(table.drop(columns="outcome"), table.outcome)


if __name__ == "__main__":
    customers = pd.read_csv(sys.argv[1])
    model = ingot.compile(fit(customers), customers.drop(columns="outcome"))
    print(model)
    print(f"right for {(model(customers)[0] == customers.outcome).mean():.1%} of the customers")
    model.export(sys.argv[2], "churn", cpu="native")
