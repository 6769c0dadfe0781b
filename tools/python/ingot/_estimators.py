"""Exports a fitted estimator of scikit-learn, LightGBM, XGBoost or CatBoost to ONNX, which the compiler then reads."""

import copy
import importlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import _frames, _mending, _native
from ._model import Model, Tensor
from ._native import Error
from ._recipe import Recipe
from ._saving import Examples, Saved

_BOOSTERS = {"lightgbm": "LightGbm", "xgboost": "XGBoost"}
# Of the example's rows. In f32, a number that is next to a threshold may fall on its other side.
_MOST_DIFFERING = 0.02


def _library_of(model: Any) -> str | None:
    packages = [kind.__module__.split(".")[0] for kind in type(model).__mro__]
    return next((each for each in packages if each in (*_BOOSTERS, "catboost", "sklearn")), None)


def is_estimator(model: Any) -> bool:
    return _library_of(model) is not None


def _need(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise Error(f"compiling this estimator needs another package: pip install {module.split('.')[0]}") from error


def _parts(whole: Any) -> Iterator[Any]:
    """Every estimator in it, in order."""
    if isinstance(whole, list | tuple) or (isinstance(whole, np.ndarray) and whole.dtype == object):
        for each in whole:
            yield from _parts(each)
    elif is_estimator(whole):
        yield whole
        yield from _parts(list(getattr(whole, "__dict__", {}).values()))


def _first_step(model: Any) -> Any:
    return _first_step(model.steps[0][1]) if hasattr(model, "steps") else model


def _names_of(model: Any) -> list[str]:
    """Empty if it was not fitted on a DataFrame."""
    if _library_of(model) == "lightgbm":
        names = getattr(model, "booster_", model).feature_name()
        return [] if names[0] == "Column_0" else list(names)
    if _library_of(model) == "catboost":
        return [] if model.feature_names_[0] == "0" else list(model.feature_names_)
    names = getattr(model, "feature_names_in_", getattr(model, "feature_names", None))
    return [] if names is None else list(names)


def _width_of(model: Any) -> int:
    for method in ("num_feature", "num_features"):
        if hasattr(model, method):
            return int(getattr(model, method)())
    return int(model.n_features_in_)


def _kinds_of(step: Any, width: int) -> list[str]:
    """What each column that it takes holds: text, an integer category, or a real."""
    step = _first_step(step)
    if hasattr(step, "vocabulary_"):
        return ["text"]
    if hasattr(step, "transformers_"):
        kinds, names = ["unused"] * width, _names_of(step)
        for _, part, chosen in step.transformers_:
            columns = np.arange(width)[chosen].tolist() if isinstance(chosen, slice) else np.ravel(chosen).tolist()
            columns = np.flatnonzero(columns).tolist() if columns and isinstance(columns[0], bool) else columns
            for column, kind in zip(columns, _kinds_of(part, len(columns)) if columns else [], strict=True):
                if part != "drop":
                    kinds[names.index(column) if isinstance(column, str) else column] = kind
        return kinds
    seen = getattr(step, "categories_", None) or [[each] for each in getattr(step, "statistics_", [0.0] * width)]
    return [
        "text" if isinstance(each[0], str) else "integer" if isinstance(each[0], np.integer) else "real"
        for each in seen
    ]


def _export_sklearn(model: Any, names: list[str]) -> Any:
    skl2onnx, types = _need("skl2onnx"), _need("skl2onnx.common.data_types")
    model = copy.deepcopy(model)
    _mending.spell_gaps([part for part in _parts(model) if hasattr(part, "statistics_")])
    shapes, first = _need("skl2onnx.common.shape_calculator"), _first_step(model)
    for part in _parts(model):
        if (library := _library_of(part)) in _BOOSTERS and hasattr(part, "get_params"):
            converters = _need(f"onnxmltools.convert.{library}.operator_converters.{_BOOSTERS[library]}")
            kind = "classifier" if "Classifier" in type(part).__name__ else "regressor"
            skl2onnx.update_registered_converter(
                type(part),
                type(part).__name__,
                getattr(shapes, f"calculate_linear_{kind}_output_shapes"),
                getattr(converters, f"convert_{library}"),
                options={"nocl": [True, False], "zipmap": [True, False, "columns"]},
            )
    tensors = {"text": types.StringTensorType, "integer": types.Int64TensorType, "real": types.FloatTensorType}
    kinds = _kinds_of(first, getattr(first, "n_features_in_", 1))
    if hasattr(first, "vocabulary_"):
        inputs = [("text", types.StringTensorType([None]))]
    elif names and (hasattr(first, "transformers_") or len(set(kinds)) > 1):
        inputs = [
            (name, tensors.get(kind, tensors["real"])([None, 1])) for name, kind in zip(names, kinds, strict=True)
        ]
    else:
        inputs = [("x", tensors["text" if "text" in kinds else "real"]([None, len(kinds)]))]
    options = {id(part): chosen for part in _parts(model) if (chosen := _mending.options_for(part))}
    exported = skl2onnx.convert_sklearn(model, "model", inputs, options=options, target_opset={"": 21, "ai.onnx.ml": 3})
    used = {name for node in exported.graph.node for name in node.input}
    for each in [each for each in exported.graph.input if each.name not in used]:
        exported.graph.input.remove(each)
    for each in exported.graph.input:
        each.type.tensor_type.shape.dim[0].dim_param = "rows"
    _mending.mend(exported.graph, list(_parts(model)))
    return exported


def _export_booster(model: Any, library: str) -> Any:
    matrix = _need("onnxmltools.convert.common.data_types").FloatTensorType([None, _width_of(model)])
    if library == "xgboost":  # Its converter takes only the default names.
        model = copy.deepcopy(model)
        (model.get_booster() if hasattr(model, "get_booster") else model).feature_names = None
    exported = getattr(_need("onnxmltools"), f"convert_{library}")(model, initial_types=[("x", matrix)])
    if getattr(getattr(model, "booster_", model), "pandas_categorical", None):
        _mending.encode_categories(exported, getattr(model, "booster_", model))
    return exported


class _FittedModel(Model):
    """Takes a DataFrame's columns by the names that the estimator was fitted with."""

    def __init__(self, instances: _native.Instances, recipe: Recipe, names: list[str]) -> None:
        super().__init__(instances, recipe)
        self._names = names

    def _columns_for(self, frame: Any, wanted: Tensor, is_alone: bool) -> Sequence[int]:
        if wanted.name != "x" or wanted.shape[1:] != (len(self._names),):
            return super()._columns_for(frame, wanted, is_alone)
        return [_frames.column_called(frame, name) for name in self._names]


def _compare(compiled: Model, model: Any, example: Any) -> None:
    method = next(name for name in ("predict_proba", "predict", "transform") if hasattr(model, name))
    wanted, got = getattr(model, method)(example), compiled(example)
    wanted = np.asarray(wanted.toarray() if hasattr(wanted, "toarray") else wanted)
    got = got[-1 if method == "predict_proba" else 0] if isinstance(got, tuple) else got
    if got.size != wanted.size or wanted.size == 0:
        return
    got = got.reshape(wanted.shape)
    is_real = wanted.dtype.kind == "f"
    same = np.isclose(got, wanted, 1e-3, 1e-3 * np.nanmean(np.abs(wanted)), True) if is_real else got == wanted
    differing = np.flatnonzero(~same.reshape(len(same), -1).all(1))
    if len(differing) > max(1, _MOST_DIFFERING * len(same)):
        raise Error(
            f"the estimator's ONNX converter changes its results: {method} differs in {len(differing)} of the "
            f"example's {len(same)} rows, first in row {differing[0]}"
        )


def save(model: Any, args: Any, kwargs: Mapping[str, Any], examples: Examples, path: Path) -> Saved:
    """An example only serves to check the result."""
    if kwargs or examples.dynamic_shapes or (isinstance(args, tuple) and len(args) != 1):
        raise Error("an estimator takes one example at most, and any number of rows")
    model = getattr(model, "best_estimator_", model)
    library, file = _library_of(model) or "", path.with_suffix(".onnx")
    try:
        if library == "sklearn":
            _need("sklearn.utils.validation").check_is_fitted(model)
        names = _names_of(_first_step(model))
        if library == "catboost":
            model.save_model(str(file), format="onnx")
        else:
            exported = _export_sklearn(model, names) if library == "sklearn" else _export_booster(model, library)
            file.write_bytes(exported.SerializeToString())
    except Error:
        raise
    except Exception as error:
        raise Error(f"cannot export the {type(model).__name__}: {error}") from error

    def model_for(instances: _native.Instances, recipe: Recipe) -> Model:
        compiled = _FittedModel(instances, recipe, names)
        if args is not None and not recipe.reading.precision:
            _compare(compiled, model, args[0] if isinstance(args, tuple) else args)
        return compiled

    return Saved(type(model).__name__.lower(), {}, model_for, file.suffix)
