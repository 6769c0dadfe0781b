"""The sections on tree ensembles: against the C that TL2cgen generates and ONNX Runtime, and compiling a huge one."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from . import builds, models, programs
from .models import Model
from .programs import Contender
from .settings import Rows, Settings

FEATURES = 30


def examples(rows: int, seed: int) -> tuple[Any, Any]:
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, FEATURES), np.float32)
    return x, np.sin(x) @ np.cos(np.arange(FEATURES)) + x[:, 0] * x[:, 1] + 0.3 * random.standard_normal(rows)


def boosted() -> tuple[Any, Any]:
    """The model for ONNX and for Treelite."""
    import lightgbm
    import onnxmltools
    import treelite

    model = lightgbm.LGBMRegressor(n_estimators=500, verbose=-1, random_state=0).fit(*examples(20000, 0))
    matrix = [("x", onnxmltools.convert.common.data_types.FloatTensorType([None, FEATURES]))]
    return onnxmltools.convert_lightgbm(model, initial_types=matrix), treelite.frontend.from_lightgbm(model.booster_)


def forest() -> tuple[Any, Any]:
    import skl2onnx
    import treelite
    from sklearn.ensemble import RandomForestRegressor

    model = RandomForestRegressor(100, random_state=0).fit(*examples(3000, 0))
    matrix = [("x", skl2onnx.common.data_types.FloatTensorType([None, FEATURES]))]
    return skl2onnx.to_onnx(model, initial_types=matrix, target_opset=21), treelite.sklearn.import_model(model)


def prepare(fit: Any, settings: Settings) -> Path:
    """A folder with model.onnx, and TL2cgen's code as a program."""
    import tl2cgen

    folder = settings.folder / "trees" / str(fit.__name__)

    def make() -> None:
        exported, trees = fit()
        onnx.save(exported, folder / "model.onnx")
        tl2cgen.generate_c_code(trees, folder, {"parallel_comp": 20})
        sources = [builds.NATIVE / "harness.c", builds.NATIVE / "tl2cgen_engine.c", *folder.glob("*.c")]
        builds.in_parallel(
            lambda file: builds.run("cc", "-O3", "-march=native", "-I.", "-c", file, cwd=folder), sources
        )
        builds.run("cc", *folder.glob("*.o"), "-o", "program", "-lm", "-pthread", cwd=folder)

    return builds.keep(folder, [builds.digest(Path(__file__)), tl2cgen.__version__, builds.native_sources()], make)


def time_trees(settings: Settings) -> Rows:
    groups = {}
    for title, fit in (("500 LightGBM trees", boosted), ("A random forest of 100 full trees", forest)):
        folder = prepare(fit, settings)
        x, path = examples(10000, 1)[0], folder / "model.onnx"
        # A processor learns every branch that one row takes, if it is given nothing else.
        for work, rows, stock in (("10,000 rows", x, None), ("one row", x[:1], x), ("the same row again", x[:1], None)):
            inputs = {"x": rows}
            model = Model(fit.__name__, path, folder, inputs, models.reference_outputs(path, inputs), stock=stock)
            groups[f"{title}, {work}"] = [
                programs.ingot(model, settings),
                programs.onnx_runtime(model, settings),
                Contender("tl2cgen", replace(model, largest_error=1e-3), (folder / "program",)),
            ]
    return ({"name": name, "threads": 1, **programs.compare(each, 1, settings)} for name, each in groups.items())


def huge_forest(trees: int, depth: int) -> Any:
    random, places = np.random.default_rng(0), np.arange(2 ** (depth + 1) - 1)
    is_leaf = np.tile(places >= 2**depth - 1, trees)
    tree, place = np.repeat(np.arange(trees), len(places)), np.tile(places, trees)
    lists = {
        "nodes_treeids": tree,
        "nodes_nodeids": place,
        "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_truenodeids": np.where(is_leaf, 0, 2 * place + 1),
        "nodes_falsenodeids": np.where(is_leaf, 0, 2 * place + 2),
        "nodes_featureids": random.integers(0, FEATURES, len(place)),
        "nodes_values": random.standard_normal(len(place)),
        "target_treeids": tree[is_leaf],
        "target_nodeids": place[is_leaf],
        "target_ids": 0 * tree[is_leaf],
        "target_weights": random.standard_normal(is_leaf.sum()),
    }
    make, attributes = onnx.helper, {name: each.tolist() for name, each in lists.items()}
    node = make.make_node("TreeEnsembleRegressor", ["x"], ["y"], domain="ai.onnx.ml", n_targets=1, **attributes)
    x = make.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["rows", FEATURES])
    graph = make.make_graph([node], "forest", [x], [onnx.ValueInfoProto(name="y")])
    return make.make_model(graph, opset_imports=[make.make_opsetid("ai.onnx.ml", 3)], ir_version=9)


def time_huge_forests(settings: Settings) -> Rows:
    depth = 13

    def prepared(trees: int) -> Path:
        folder = settings.folder / "trees" / f"huge-{trees}"
        return builds.keep(folder, [trees], lambda: onnx.save(huge_forest(trees, depth), folder / "model.onnx"))

    def rows(folders: dict[int, Path]) -> Rows:
        for trees, folder in folders.items():
            start = time.monotonic()
            builds.run(settings.ingot, "compile", "model.onnx", "-o", "out", cwd=folder)
            yield {"nodes": trees * (2 ** (depth + 1) - 1), "seconds": time.monotonic() - start}

    return rows({trees: prepared(trees) for trees in (61, 611)})
