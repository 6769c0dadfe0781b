"""The networks of PaddleClas and PaddleDetection, built by those projects' own code with seeded weights, and saved as
their export tools save the published ones."""

import importlib.util
import sys
from pathlib import Path
from typing import Any

import numpy as np
import paddle
import yaml
from paddle import nn
from paddle.static import InputSpec

from .export import Array, Export, Sample, noise

NORMS = nn.BatchNorm2D | nn.BatchNorm1D | nn.BatchNorm | nn.SyncBatchNorm


def enliven(model: Any, example: Any) -> None:
    """Heads start at zero, and activations fade with depth. So weights are drawn again, and each batch norm takes the
    statistics of one pass."""
    random = np.random.default_rng(0)

    def measure(layer: Any, inputs: list[Any]) -> None:
        x = inputs[0].numpy()
        x = np.moveaxis(x, 1, 0).reshape(x.shape[1], -1)
        layer._mean.set_value(x.mean(1))
        layer._variance.set_value(x.var(1) + np.square(x).mean() / 4 + 1e-3)

    hooks = []
    for layer in model.sublayers():
        if isinstance(layer, NORMS):
            layer.weight.set_value(random.uniform(0.3, 0.9, layer.weight.shape).astype(np.float32))
            layer.bias.set_value(random.uniform(0.0, 0.8, layer.bias.shape).astype(np.float32))
            hooks.append(layer.register_forward_pre_hook(measure))
        elif isinstance(layer, nn.Conv2D | nn.Linear):
            shape = layer.weight.shape
            inputs = shape[0] if isinstance(layer, nn.Linear) else np.prod(shape[1:])
            layer.weight.set_value((random.standard_normal(shape) / np.sqrt(inputs)).astype(np.float32))
    model.eval()
    with paddle.no_grad():
        model(example)
    for hook in hooks:
        hook.remove()


def as_saved(folder: Path, feeds: list[dict[str, Array]]) -> Export:
    """With what Paddle computes from the saved files."""
    paddle.enable_static()
    executor = paddle.static.Executor(paddle.CPUPlace())
    program, names, fetches = paddle.static.load_inference_model(str(folder / "model/net"), executor)
    inputs = [{name: feed[name] for name in names} for feed in feeds]
    samples = [Sample(list(each.values()), executor.run(program, each, fetches)) for each in inputs]
    return Export(folder / "model", samples)


def classifier(folder: Path, name: str) -> Export:
    # The package's own start-up needs its search tools, and its modules import each other from this folder.
    package = importlib.util.find_spec("paddleclas")
    assert package and package.origin
    sys.path.append(str(Path(package.origin).parent))
    from ppcls.arch import backbone
    from ppcls.utils import logger

    logger.init_logger()
    paddle.seed(0)
    side = 256 if name.startswith(("MobileViT", "CSPDarkNet", "DarkNet", "SwinTransformerV2")) else 224
    model, x = getattr(backbone, name)(), noise(2, 3, side, side)
    enliven(model, paddle.to_tensor(x))
    for layer in model.sublayers(include_self=True):
        if hasattr(layer, "re_parameterize") and not layer.is_repped:
            layer.re_parameterize()
    paddle.jit.save(model, str(folder / "model/net"), [InputSpec([None, 3, side, side], "float32", "x")])
    return as_saved(folder, [{"x": x}])


def index_to_vectors() -> None:
    """PaddleDetection's package is written for a Paddle in which one element of a vector was still a vector, also
    as an index."""

    def lifted(subscript: Any) -> Any:
        def take(x: Any, index: Any) -> Any:
            y = subscript(x, index.reshape([]) if list(getattr(index, "shape", [])) == [1] else index)
            return y.reshape([1]) if len(y.shape) == 0 else y

        return take

    kinds: list[Any] = [paddle.Tensor, paddle.static.Variable, getattr(paddle.pir, "Value", None)]
    for tensor in kinds:
        if hasattr(tensor, "__getitem__"):
            tensor.__getitem__ = lifted(tensor.__getitem__)


def suppress_in_new_programs(bboxes: Any, scores: Any, rois_num: Any = None, **settings: Any) -> Any:
    """The package writes this operator only in the older format."""
    settings = {"normalized": True, "nms_eta": 1.0, "background_label": -1, **settings}
    order = "score_threshold nms_top_k keep_top_k nms_threshold normalized nms_eta background_label"
    found, _, counts = paddle._C_ops.multiclass_nms3(
        bboxes, scores, rois_num, *(settings[key] for key in order.split())
    )
    return found, counts, None


def detector(folder: Path, name: str) -> Export:
    from ppdet.core import workspace
    from ppdet.engine.export_utils import _prune_input_spec
    from ppdet.modeling import ops

    is_old = paddle.__version__.startswith("2.")
    if not is_old:
        ops.multiclass_nms = paddle.jit.not_to_static(suppress_in_new_programs)
    index_to_vectors()
    settings = yaml.safe_load(Path(__file__).with_name("paddle_detectors.yaml").read_text())[name]
    fixed, batch = settings.pop("side", None), settings.pop("batch", 2)
    workspace.merge_config({"num_classes": 5, **settings})
    for part in workspace.get_registered_modules().values():
        for_training = [key for key in getattr(part, "inject", []) if "assigner" in key]
        part.update(dict.fromkeys(for_training))
    paddle.seed(0)
    model = workspace.create(settings["architecture"])
    height, width = (fixed, fixed) if fixed else (192, 256)
    feed = {
        "image": noise(batch, 3, height, width),
        "im_shape": np.tile(np.array([height, width], np.float32), (batch, 1)),
        "scale_factor": np.array([[1, 1], [0.5, 0.5]], np.float32)[:batch],
    }
    if hasattr(model, "deploy"):
        model.deploy = True
    enliven(model, {key: paddle.to_tensor(array) for key, array in feed.items()})
    for layer in model.sublayers():
        if hasattr(layer, "convert_to_deploy"):
            layer.convert_to_deploy()
    shapes = {"image": [None, 3, fixed, fixed], "im_shape": [None, 2], "scale_factor": [None, 2]}
    specs = [{key: InputSpec(shape, name=key) for key, shape in shapes.items()}]
    static = paddle.jit.to_static(model, input_spec=specs, full_graph=True)
    program = static.forward.main_program
    if is_old:
        specs = _prune_input_spec(specs, program, static.forward.outputs)
    else:
        feeds = [each for each in program.global_block().ops if each.name() == "pd_op.data"]
        used = [each.attrs()["name"] for each in feeds if not each.result(0).use_empty()]
        specs = [{key: spec for key, spec in specs[0].items() if key in used}]
    paddle.jit.save(static, str(folder / "model/net"), input_spec=specs)
    return as_saved(folder, [feed])
