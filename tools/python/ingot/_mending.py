"""Makes an estimator's ONNX export compute what the estimator does, where the converters are known not to."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._native import Error


def options_for(part: Any) -> dict[str, Any]:
    """skl2onnx's options for one estimator. Raises an Error where none would help."""
    if type(part).__name__ == "StandardScaler":
        return {"div": "div"}  # Multiplying by a reciprocal moves numbers across the thresholds of trees.
    steps = [step for _, step in getattr(part, "steps", [])]
    if steps and type(steps[-1]).__name__.startswith("XGB") and any(map(_gives_sparse, steps[-2:-1])):
        raise Error("XGBoost takes the zeros of a sparse matrix as gaps, which ONNX cannot say: fit it on a dense one")
    if getattr(part, "analyzer", None) != "word" or not hasattr(part, "vocabulary_"):
        return {}
    if part.stop_words and part.ngram_range[1] > 1:
        raise Error("skl2onnx does not drop stop words before it counts n-grams: fit the vectoriser without them")
    lengths = {r"(?u)\b\w\w+\b": "{2,}", r"(?u)\b\w+\b": "+"}
    return {"tokenexp": r"[\p{L}\p{N}_]" + lengths[part.token_pattern]} if part.token_pattern in lengths else {}


def spell_gaps(parts: Sequence[Any]) -> None:
    """skl2onnx takes an imputer of text only if a string marks its gaps. Its encoders list NaN as "nan"."""
    for part in parts:
        if type(part).__name__ == "SimpleImputer" and all(isinstance(each, str) for each in part.statistics_):
            part.missing_values = str(part.missing_values)


def _gives_sparse(step: Any) -> bool:
    return bool(getattr(step, "sparse_output_", getattr(step, "sparse_output", hasattr(step, "vocabulary_"))))


def _splits(features: Any, thresholds: Any, is_split: Any) -> bytes:
    """Tells a tree from others. skl2onnx rounds thresholds down."""
    rounded = np.asarray(thresholds, np.float32)
    rounded = np.where(rounded > thresholds, np.nextafter(rounded, np.float32(-np.inf)), rounded)
    return bytes(np.stack([np.flatnonzero(is_split), features[is_split], rounded[is_split]]).tobytes())


def _restore_gaps(graph: Any, parts: Sequence[Any]) -> None:
    """skl2onnx sends every NaN to the right, whatever the tree has learned."""
    learned = defaultdict(list)
    for tree in (part.tree_ for part in parts if hasattr(getattr(part, "tree_", None), "missing_go_to_left")):
        learned[_splits(tree.feature, tree.threshold, tree.children_left >= 0)].append(tree.missing_go_to_left)
    for node in graph.node if learned else []:
        lists = {each.name.removeprefix("nodes_"): each for each in node.attribute}
        if "missing_value_tracks_true" not in lists:
            continue
        features, lefts = np.array(lists["featureids"].ints), np.array(lists["truenodeids"].ints)
        thresholds, flags = np.array(lists["values"].floats), np.array(lists["missing_value_tracks_true"].ints)
        for rows in np.split(np.arange(len(flags)), np.flatnonzero(np.diff(lists["treeids"].ints)) + 1):
            if alike := learned.get(_splits(features[rows], thresholds[rows], lefts[rows] > 0)):
                flags[rows] = alike[0]
                alike.append(alike.pop(0))
        lists["missing_value_tracks_true"].ints[:] = flags.tolist()


def _restore_logarithms(graph: Any) -> None:
    """For sublinear_tf, skl2onnx writes log(count + 1). It is log(count) + 1, or 0 for no count."""
    import onnx

    makers = {node.output[0]: node for node in graph.node}
    for place, log in reversed(list(enumerate(graph.node))):
        if log.op_type == "Log" and "plus1" in log.input[0] and (add := makers[log.input[0]]).op_type == "Add":
            result, log.output[0] = log.output[0], log.output[0] + "_signed"
            add.op_type, log.op_type = "Log", "Add"
            log.input.append(add.input.pop())
            graph.node.insert(place + 1, onnx.helper.make_node("Relu", log.output, [result]))


def _ease_thresholds(graph: Any) -> None:
    """A threshold is often a value that the training data had. Scaling that in f32 must not move it to the other side.

    So each moves a few roundings away from such a value, and never as far as the next integer.
    """
    if not any(node.op_type in ("Scaler", "Normalizer", "Div", "Mul", "MatMul") for node in graph.node):
        return
    for node in (node for node in graph.node if node.op_type.startswith("TreeEnsemble")):
        lists = {each.name.removeprefix("nodes_"): each for each in node.attribute}
        values, features = np.array(lists["values"].floats), np.array(lists["featureids"].ints)
        sizes, spreads = np.where(np.isfinite(values), np.abs(values), 0), np.zeros(features.max() + 1)
        np.maximum.at(spreads, features, np.minimum(sizes, 1))
        signs = [{b"BRANCH_LEQ": 1, b"BRANCH_LT": -1}.get(mode, 0) for mode in lists["modes"].strings]
        lists["values"].floats[:] = (values + signs * np.minimum(2**-21 * (sizes + spreads[features]), 0.25)).tolist()


def mend(graph: Any, parts: Sequence[Any]) -> None:
    _restore_gaps(graph, parts)
    _restore_logarithms(graph)
    _ease_thresholds(graph)


def encode_categories(exported: Any, booster: Any) -> None:
    """LightGBM numbers pandas' categories before its trees see them. Each column becomes an input of its own."""
    import onnx

    make, graph = onnx.helper, exported.graph
    names, described = booster.feature_name(), booster.dump_model(num_iteration=1)["feature_infos"]
    chosen = [name for name in names if described.get(name, {}).get("values")]
    if len(chosen) != len(booster.pandas_categorical):
        raise Error("a column of pandas' categories is ordered or constant: give LightGBM its codes instead")
    categories = dict(zip(chosen, booster.pandas_categorical, strict=True))
    matrix = graph.input.pop().name
    parts = [f"{name} codes" if name in categories else name for name in names]
    graph.node.insert(0, make.make_node("Concat", parts, [matrix], axis=1))
    for name, part in zip(names, parts, strict=True):
        keys = categories.get(name, [])
        is_text = any(isinstance(key, str) for key in keys)
        kind = onnx.TensorProto.STRING if is_text else onnx.TensorProto.FLOAT
        graph.input.append(make.make_tensor_value_info(name, kind, ["rows", 1]))
        if keys:
            table: dict[str, Any] = {"keys_strings": keys} if is_text else {"keys_floats": list(map(float, keys))}
            table |= {"values_floats": list(map(float, range(len(keys)))), "default_float": float("nan")}
            graph.node.insert(0, make.make_node("LabelEncoder", [name], [part], domain="ai.onnx.ml", **table))
