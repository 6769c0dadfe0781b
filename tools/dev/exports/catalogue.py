"""The models that can be checked. This imports no framework, so any Python can read it."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Entry:
    framework: str  # Names a requirements file, and so a virtual environment.
    recipe: str  # "module.function". It takes a folder and `arguments`, and returns an Export.
    arguments: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()  # For Ingot.
    largest_error: float = 1e-3  # Relative L2.
    least_cosine: float | None = None  # In place of the L2 error, where rounding to integers magnifies any difference.
    sorts_boxes: bool = False  # By score, where they come in the order of proposals that may be nearly tied.


def both_exporters(name: str, function: str) -> dict[str, Entry]:
    return {
        f"{name}-{exporter}": Entry("pytorch", f"from_pytorch.{function}", (exporter,))
        for exporter in ("dynamo", "torchscript")
    }


def saved(prefix: str, framework: str, recipe: str, names: str) -> dict[str, Entry]:
    """Models in their framework's own format."""
    return {f"{prefix}-{name.lower()}": Entry(framework, recipe, (name,), largest_error=1e-4) for name in names.split()}


KERAS_APPLICATIONS = """ResNet50 ResNet50V2 VGG16 DenseNet121 InceptionV3 InceptionResNetV2 Xception MobileNet
    MobileNetV2 MobileNetV3Small MobileNetV3Large NASNetMobile EfficientNetB0 EfficientNetV2B0 ConvNeXtTiny"""
AUTOGRAPH_FUNCTIONS = """collatz newton moving_average early_exit greedy_decoder nested_loops insertion_sort
    switch_and_count momentum_step recurrent_gradient"""
PADDLE_NETWORKS = """alexnet vgg11 resnet50 resnext50_32x4d mobilenet_v2 mobilenet_v3_large densenet121 googlenet
    shufflenet_v2_x1_0 squeezenet1_1"""
# The smallest of each family.
PADDLE_CLASSIFIERS = """AlexNet ConvNeXt_tiny CSPDarkNet53 CSWinTransformer_tiny_224 DeiT_tiny_distilled_patch16_224
    DenseNet121 DLA46_c DPN68 EfficientNetB0 ESNet_x0_25 FasterNet_T0 GhostNet_x0_5 GoogLeNet HarDNet39_ds HRNet_W18_C
    InceptionV3 MixNet_S MobileNetV1_x0_25 MobileNetV2_x0_25 MobileNetV3_small_x0_35 MobileNetV4_conv_small
    MobileViT_XXS MobileViTV2_x0_5 PeleeNet PPHGNet_tiny PPHGNetV2_B0 PPLCNet_x0_25 PPLCNetV2_small PVT_V2_B0 RedNet26
    RegNetX_200MF RepVGG_A0 Res2Net50_26w_4s ResNeSt50_fast_1s1x64d ResNet18_vd ReXNet_1_0 SE_ResNeXt50_32x4d
    ShuffleNetV2_swish SqueezeNet1_1 StarNet_S1 SwinTransformer_tiny_patch4_window7_224 alt_gvt_small TNT_small VAN_B0
    Xception41_deeplab"""
PADDLE_DETECTORS = """ppyoloe picodet yolov3 ppyolo yolox ssd blazeface faster_rcnn mask_rcnn cascade_rcnn fcos
    retinanet gfl tood ttfnet centernet solov2 detr deformable_detr tinypose ppyoloe_rotated fairmot"""
JSON_CLASSIFIERS = """ConvNeXt_tiny FasterNet_T0 MobileNetV3_small_x0_35 MobileNetV4_conv_small PPHGNetV2_B0
    PPLCNet_x0_25 PPLCNetV2_small ResNet18_vd StarNet_S1 SwinTransformer_tiny_patch4_window7_224"""
# Paddle 3 cannot export the others from that package.
JSON_DETECTORS = "ppyoloe picodet yolov3 yolox fcos retinanet gfl tood tinypose ppyoloe_rotated"
PIPELINES = """logistic multinomial ridge forest extra_trees boosting boosting_classes histograms tree_with_gaps
    ada_boost bagging isolation support_vectors calibrated neighbours perceptron gaussian means bins scalers
    missing_words target_encoder tf_idf counts letters text_and_columns lightgbm lightgbm_categories
    lightgbm_columns xgboost xgboost_regression xgboost_columns catboost catboost_binary catboost_regression"""

MODELS = {
    **both_exporters("resnet50", "resnet50"),
    **both_exporters("mobilenet-v2", "mobilenet_v2"),
    **both_exporters("whisper-encoder", "whisper_encoder"),
    **both_exporters("vit-base", "vit_base"),
    **both_exporters("detr", "detr"),
    "minilm": Entry("pytorch", "published.minilm", ("onnx/model.onnx",)),
    "minilm-quantised": Entry("pytorch", "published.minilm", ("onnx/model_quantized.onnx",), least_cosine=0.99),
    "piper": Entry("pytorch", "published.piper", flags=("--dim", "Range=0..4096")),
    "keras-mobilenet-v3": Entry("keras", "from_keras.mobilenet_v3"),
    "keras-recurrent": Entry("keras", "from_keras.recurrent"),
    "paddle-mobilenet-v3": Entry("paddle", "from_paddle.mobilenet_v3"),
    "paddle-recogniser": Entry("paddle", "from_paddle.recogniser"),
    **saved("saved-keras", "keras", "from_keras.application", KERAS_APPLICATIONS),
    **saved("saved-keras", "keras", "from_keras.saved_lstm", "lstm"),
    **saved("saved-autograph", "keras", "from_autograph.export", AUTOGRAPH_FUNCTIONS),
    **saved("saved-paddle", "paddle", "from_paddle.vision_network", PADDLE_NETWORKS),
    **saved("saved-paddle", "paddle", "from_paddle.saved_lstm", "lstm"),
    **saved("paddleclas", "old-paddle-zoo", "from_paddle_zoo.classifier", PADDLE_CLASSIFIERS),
    **saved("paddledet", "old-paddle-zoo", "from_paddle_zoo.detector", PADDLE_DETECTORS),
    **saved("json-paddleclas", "paddle-zoo", "from_paddle_zoo.classifier", JSON_CLASSIFIERS),
    **saved("json-paddledet", "paddle-zoo", "from_paddle_zoo.detector", JSON_DETECTORS),
    **saved("table", "tables", "from_tables.pipeline", PIPELINES),
}

# A mask is as large as the original image, whose size is data. Its pixels are rounded to 0 or 1.
MASK_SIZES = {
    "paddledet-mask_rcnn": ("fill_constant_83_tmp_0", "range_16_tmp_0", "range_17_tmp_0"),
    "paddledet-solov2": ("bilinear_interp_v2_14_tmp_0",),
}
for name, sizes in MASK_SIZES.items():
    MODELS[name] = replace(MODELS[name], flags=tuple(f"--dim={size}=0..512" for size in sizes), least_cosine=0.9999)
MODELS |= {name: replace(entry, sorts_boxes=True) for name, entry in MODELS.items() if name.endswith("_rcnn")}
