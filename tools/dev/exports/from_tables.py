"""Pipelines that are fitted on a made-up table with text, gaps and categories, and exported with default options."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import catboost
import lightgbm
import numpy as np
import onnx
import onnxmltools
import onnxruntime
import pandas as pd
import skl2onnx
import xgboost
from onnxmltools.convert.common import data_types
from onnxmltools.convert.lightgbm.operator_converters.LightGbm import convert_lightgbm
from onnxmltools.convert.xgboost.operator_converters.XGBoost import convert_xgboost
from skl2onnx.common.data_types import StringTensorType
from skl2onnx.common.shape_calculator import calculate_linear_classifier_output_shapes
from sklearn import (
    calibration,
    cluster,
    compose,
    decomposition,
    ensemble,
    feature_selection,
    impute,
    linear_model,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.feature_extraction import text
from sklearn.pipeline import make_pipeline

from .export import Array, Export, Sample

NUMBERS, WORDS = ["age", "income", "height"], ["city", "plan"]
CITIES = ["Zürich", "São Paulo", "東京", 'the "old" town', "a,b", "Oslo"]
WORDS_OF_REVIEWS = "Good bad fine awful great price service slow Fast café naïve it's x 42 the and very not"


def table(rows: int, seed: int) -> Any:
    """Later tables have a category that the first lacks."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": random.integers(18, 80, rows).astype(np.float32),
            "income": random.lognormal(size=rows).astype(np.float32),
            "height": random.normal(size=rows).astype(np.float32),
            "visits": random.integers(0, 9, rows),
            "city": random.choice(CITIES + ["Lima"] * (seed > 0), rows).astype(object),
            "plan": random.choice(["free", "basic", "pro", ""], rows).astype(object),
            "review": [
                " ".join(random.choice(WORDS_OF_REVIEWS.split(), random.integers(1, 12))) + "!" for _ in range(rows)
            ],
        }
    )
    frame["score"] = (
        frame.age / 30 + frame.height + (frame.plan == "pro") + frame.visits % 3 + frame.review.str.count("Good")
    )
    frame["gappy"] = frame.income.mask(random.random(rows) < 0.2)
    return frame


def labels(frame: Any, kind: str) -> Array:
    ranks = np.asarray(frame.score.rank(pct=True))
    targets: dict[str, Array] = {
        "real": np.asarray(frame.score, np.float32),
        "pair": np.stack([frame.score, frame.height], 1).astype(np.float32),
        "binary": (ranks > 0.5).astype(np.int64),
        "three": (ranks * 2.99).astype(np.int64),
        "yes": np.where(ranks > 0.5, "yes", "no"),
        "words": np.array(["low", "mid", "très haut"])[(ranks * 2.99).astype(int)],
    }
    return targets[kind]


def columns(*steps: tuple[Any, Any]) -> Any:
    return compose.ColumnTransformer([(f"part{i}", *step) for i, step in enumerate(steps)], sparse_threshold=0)


def mixed(encoder: Any = None) -> Any:
    numbers = make_pipeline(impute.SimpleImputer(strategy="median"), preprocessing.StandardScaler())
    encoder = encoder or preprocessing.OneHotEncoder(handle_unknown="ignore")
    return columns((numbers, ["age", "gappy", "height"]), (encoder, WORDS))


def ordinal() -> Any:
    return preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)


MIXED, GAPPY = ["age", "gappy", "height", *WORDS], ["age", "gappy", "height", "visits"]
# The columns, the kind of target, and the steps. A tuple of columns is given as one matrix.
PIPELINES: dict[str, tuple[Any, str, Callable[[], list[Any]]]] = {
    "logistic": (MIXED, "yes", lambda: [mixed(), linear_model.LogisticRegression()]),
    "multinomial": (MIXED, "words", lambda: [mixed(), linear_model.LogisticRegression()]),
    "ridge": (MIXED, "real", lambda: [mixed(), preprocessing.PolynomialFeatures(), linear_model.Ridge()]),
    "forest": (MIXED, "words", lambda: [mixed(), ensemble.RandomForestClassifier(30)]),
    "extra_trees": (MIXED, "pair", lambda: [mixed(ordinal()), ensemble.ExtraTreesRegressor(20)]),
    "boosting": (MIXED, "yes", lambda: [mixed(), ensemble.GradientBoostingClassifier()]),
    "boosting_classes": (MIXED, "words", lambda: [mixed(ordinal()), ensemble.GradientBoostingClassifier()]),
    "histograms": (tuple(GAPPY), "three", lambda: [ensemble.HistGradientBoostingClassifier()]),
    "tree_with_gaps": (tuple(GAPPY), "real", lambda: [tree.DecisionTreeRegressor()]),
    "ada_boost": (MIXED, "words", lambda: [mixed(), ensemble.AdaBoostClassifier(n_estimators=8)]),
    "bagging": (MIXED, "yes", lambda: [mixed(), ensemble.BaggingClassifier(n_estimators=5)]),
    "isolation": (tuple(NUMBERS), "real", lambda: [ensemble.IsolationForest(n_estimators=5)]),
    "support_vectors": (MIXED, "words", lambda: [mixed(), svm.SVC()]),
    "calibrated": (MIXED, "yes", lambda: [mixed(), calibration.CalibratedClassifierCV(svm.LinearSVC(), cv=2)]),
    "neighbours": (MIXED, "words", lambda: [mixed(), neighbors.KNeighborsClassifier()]),
    "perceptron": (MIXED, "words", lambda: [mixed(), neural_network.MLPClassifier((16,), max_iter=50)]),
    "gaussian": (MIXED, "words", lambda: [mixed(), decomposition.PCA(5), naive_bayes.GaussianNB()]),
    "means": (MIXED, "real", lambda: [mixed(), cluster.KMeans(4)]),
    "bins": (
        [*NUMBERS, "visits"],
        "binary",
        lambda: [
            columns(
                (preprocessing.KBinsDiscretizer(encode="onehot-dense"), NUMBERS[:2]),
                (preprocessing.Binarizer(), ["height"]),
                (preprocessing.OneHotEncoder(drop="first"), ["visits"]),
            ),
            feature_selection.SelectKBest(k=9),
            naive_bayes.BernoulliNB(),
        ],
    ),
    "scalers": (
        tuple(NUMBERS),
        "real",
        lambda: [
            preprocessing.RobustScaler(),
            preprocessing.PowerTransformer(),
            preprocessing.MinMaxScaler(),
            preprocessing.Normalizer(),
            svm.SVR(),
        ],
    ),
    "missing_words": (
        WORDS,
        "yes",
        lambda: [
            columns((impute.SimpleImputer(missing_values="", strategy="constant", fill_value="none"), WORDS)),
            preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            linear_model.SGDClassifier(loss="log_loss"),
        ],
    ),
    "target_encoder": (MIXED, "real", lambda: [mixed(preprocessing.TargetEncoder()), linear_model.Lasso(0.01)]),
    "tf_idf": ("review", "yes", lambda: [text.TfidfVectorizer(ngram_range=(1, 2)), linear_model.LogisticRegression()]),
    "counts": ("review", "words", lambda: [text.CountVectorizer(stop_words=["the"]), naive_bayes.MultinomialNB()]),
    "letters": (
        "review",
        "real",
        lambda: [text.TfidfVectorizer(analyzer="char", sublinear_tf=True), linear_model.Ridge()],
    ),
    "text_and_columns": (
        ["review", "age", "plan"],
        "words",
        lambda: [
            columns((text.TfidfVectorizer(), "review"), ("passthrough", ["age"]), (ordinal(), ["plan"])),
            ensemble.RandomForestClassifier(20),
        ],
    ),
    "lightgbm": (tuple(GAPPY), "words", lambda: [lightgbm.LGBMClassifier(verbose=-1)]),
    "lightgbm_categories": (tuple(GAPPY), "real", lambda: [lightgbm.LGBMRegressor(verbose=-1, min_data_per_group=5)]),
    "lightgbm_columns": (MIXED, "yes", lambda: [mixed(), lightgbm.LGBMClassifier(verbose=-1)]),
    "xgboost": (tuple(GAPPY), "three", lambda: [xgboost.XGBClassifier()]),
    "xgboost_regression": (tuple(GAPPY), "real", lambda: [xgboost.XGBRegressor()]),
    "xgboost_columns": (MIXED, "binary", lambda: [mixed(), xgboost.XGBClassifier()]),
    "catboost": (
        tuple(GAPPY),
        "words",
        lambda: [catboost.CatBoostClassifier(50, allow_writing_files=False, verbose=0)],
    ),
    "catboost_binary": (
        tuple(GAPPY),
        "binary",
        lambda: [catboost.CatBoostClassifier(50, allow_writing_files=False, verbose=0)],
    ),
    "catboost_regression": (
        tuple(GAPPY),
        "real",
        lambda: [catboost.CatBoostRegressor(50, allow_writing_files=False, verbose=0)],
    ),
}


def features(frame: Any, chosen: Any) -> Any:
    if isinstance(chosen, tuple):
        return frame[list(chosen)].to_numpy(np.float32)
    return frame[chosen].to_numpy(object) if isinstance(chosen, str) else frame[chosen]


def convert(model: Any, x: Any, path: Path) -> None:
    package = type(model).__module__.split(".")[0]
    if package == "catboost":
        model.save_model(str(path), format="onnx")
    elif package in ("lightgbm", "xgboost"):
        matrix = [("x", data_types.FloatTensorType([None, x.shape[1]]))]
        onnx.save(getattr(onnxmltools, f"convert_{package}")(model, initial_types=matrix), path)
    else:
        options = {"nocl": [True, False], "zipmap": [True, False, "columns"]}
        for kind, converter in ((lightgbm.LGBMClassifier, convert_lightgbm), (xgboost.XGBClassifier, convert_xgboost)):
            skl2onnx.update_registered_converter(
                kind, kind.__name__, calculate_linear_classifier_output_shapes, converter, options=options
            )
        given = {"initial_types": [("x", StringTensorType([None]))]} if x.ndim == 1 else {"X": x[:1]}
        onnx.save(skl2onnx.to_onnx(model, target_opset={"": 21, "ai.onnx.ml": 3}, **given), path)


def own_results(model: Any, x: Any) -> list[Array]:
    second = next((name for name in ("predict_proba", "transform", "decision_function") if hasattr(model, name)), None)
    return [np.asarray(model.predict(x)), *([np.asarray(getattr(model, second)(x))] if second else [])]


def agree(first: Array, second: Array) -> bool:
    if first.size != second.size or first.dtype.kind != "f":
        return first.ravel().tolist() == second.ravel().tolist()
    return bool(np.linalg.norm(first.ravel() - second.ravel()) <= 1e-5 * np.linalg.norm(first))


def pipeline(folder: Path, name: str) -> Export:
    """The expected values are the library's own, unless ONNX Runtime shows that the export computes something else."""
    np.random.seed(0)
    chosen, kind, steps = PIPELINES[name]
    model = make_pipeline(*steps()) if len(steps()) > 1 else steps()[0]
    known = table(600, 0)
    settings = {"categorical_feature": [3]} if name == "lightgbm_categories" else {}
    model.fit(features(known, chosen), labels(known, kind), **settings)
    x = features(table(200, 1), chosen)
    convert(model, x, folder / "model.onnx")
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    names = [each.name for each in session.get_inputs()]
    inputs = [x[[each]].to_numpy() for each in names] if isinstance(x, pd.DataFrame) else [x]
    exported = session.run(None, dict(zip(names, inputs, strict=True)))
    if isinstance(exported[-1], list):
        exported[-1] = np.array([[row[label] for label in model.classes_] for row in exported[-1]], np.float32)
    own = own_results(model, x)
    if len(own) == len(exported) and all(map(agree, own, exported)):
        exported = [a.reshape(b.shape).astype(b.dtype) for a, b in zip(own, exported, strict=True)]
    else:
        print(f"{name}: the export differs from the library, so ONNX Runtime's results are expected")
    as_text = [[each.astype(str) if each.dtype == object else each for each in arrays] for arrays in (inputs, exported)]
    return Export(folder / "model.onnx", [Sample(*as_text)])
