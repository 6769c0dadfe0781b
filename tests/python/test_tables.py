"""DataFrames and fitted estimators, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import ingot


def table(seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "net income": random.normal(size=200),
            "age": random.normal(size=200),
            "city": random.choice(["Oslo", "東京", "Lima"], 200),
            "note": [" ".join(random.choice(["Café", "a", "good", "bad!"], 5)) for _ in range(200)],
            "unused": "x",
        }
    )
    return frame.assign(age=frame.age.mask(random.random(200) < 0.3), city=frame.city.mask(random.random(200) < 0.3))


def test_a_pipeline_with_text_and_gaps():
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder()), ["city"]),
        (TfidfVectorizer(sublinear_tf=True), "note"),
        ("passthrough", ["net income", "age"]),
        sparse_threshold=0,
    )
    known, new = table(0), table(1)
    labels = np.where(known.age.isna() ^ (known.city == "Oslo") ^ (known.note.str.count("Café") > 1), "oui", "né")
    pipeline = make_pipeline(columns, RandomForestClassifier(9, random_state=0)).fit(known, labels)
    label, probabilities = ingot.compile(pipeline)(new[new.columns[::-1]])
    assert label.tolist() == pipeline.predict(new).tolist()
    np.testing.assert_allclose(probabilities, pipeline.predict_proba(new), atol=1e-6)


def test_a_matrix_takes_the_columns_that_it_was_fitted_on():
    known = table(0).fillna({"age": 0})
    fit = Ridge().fit(known[["age", "net income"]], known.age - 2 * known["net income"])
    model = ingot.compile(fit, known[["age", "net income"]])
    np.testing.assert_allclose(model(known).ravel(), fit.predict(known[["age", "net income"]]), atol=1e-5)
    with pytest.raises(ingot.Error, match="no column 'age'"):
        model(known.drop(columns="age"))
    with pytest.raises(ingot.Error, match="row 1, column 'age': 'old' is not a number"):
        model(known.head(2).assign(age=["3", "old"]))
    with pytest.raises(ingot.Error, match="not fitted"):
        ingot.compile(Ridge())


def test_strings_in_and_out(compiled):
    model = compiled('graph m(x: str[n], k: i64[n]) -> y { y = (x + "é")[k > 0] }')
    assert model([b"a\xff", "b\0", "c"], [1, 1, 0]).tolist() == ["a\udcffé", "b\0é"]
    assert model(pd.DataFrame({"x": ["a", None]}), k=[1, 1]).tolist() == ["aé", "é"]
    with pytest.raises(ingot.Error, match=r"row 1, column 'k': .* is a gap"):
        model(pd.DataFrame({"x": ["a", "b"], "k": [1, None]}))
    with pytest.raises(ingot.Error, match="cannot take 3"):
        model(["a", 3], [1, 1])
