"""Non-maximum suppression, and the post-processing of SSD detectors."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

from tests.frontend.tflite.models import Model, assert_same, check, litert, run

RANDOM = np.random.default_rng(3)
COUNT = 40


def detector(dtype="float32", **options):
    m = Model()
    scale = {} if dtype == "float32" else {"scale": 1 / 128, "zero_point": 0}
    anchors = RANDOM.uniform(0.2, 0.6, (COUNT, 4))
    anchors = m.constant((anchors * 128 if scale else anchors).astype(dtype), **scale)
    inputs = [m.input([1, COUNT, 4], dtype, **scale), m.input([1, COUNT, 4], dtype, **scale), anchors]
    defaults = {"max_detections": 6, "max_classes_per_detection": 1, "num_classes": 3, "detections_per_class": 3}
    defaults |= {"nms_score_threshold": 0.5, "nms_iou_threshold": 0.4}
    defaults |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    custom = bytes(flexbuffers.Dumps(defaults | options))
    return m.finish(*m.op("TFLite_Detection_PostProcess", inputs, [m.tensor() for _ in range(4)], custom=custom))


def predictions(dtype="float32"):
    if dtype == "float32":
        return list(RANDOM.uniform(0, 1, (2, 1, COUNT, 4)).astype(dtype))
    return [RANDOM.permutation(4 * COUNT).reshape(1, COUNT, 4).astype(dtype) for _ in range(2)]


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("float32", {}),
        ("float32", {"num_classes": 4, "max_detections": 50}),
        ("float32", {"max_classes_per_detection": 2}),
        ("float32", {"use_regular_nms": True}),
        ("float32", {"use_regular_nms": True, "max_detections": 20}),
        ("uint8", {"nms_score_threshold": 157 / 128}),
        ("uint8", {"nms_score_threshold": 157 / 128, "use_regular_nms": True}),
    ],
)
def test_post_processing(dtype, options):
    content, inputs = detector(dtype, **options), predictions(dtype)
    outputs, expected = run(content, inputs), litert(content, inputs)[0]
    # LiteRT leaves the places after the last detection as they were.
    for array in expected[:3]:
        array[:, int(expected[3][0]) * options.get("max_classes_per_detection", 1) :] = 0
    assert expected[3][0] > 0
    assert_same(outputs, expected)


def test_post_processing_in_generated_code():
    check(detector(use_regular_nms=True), predictions(), engine=None)


@pytest.mark.parametrize(("version", "most"), [(4, 3), (5, 50)])
def test_suppression(version, most):
    m = Model()
    inputs = [m.input([COUNT, 4]), m.input([COUNT]), np.int32(most), 0.3, 0.2, 0.0][: version + 1]
    outputs = [m.tensor([], "int32"), *[m.tensor()] * (version - 4), m.tensor([], "int32")]
    boxes, scores = predictions()
    check(m.finish(*m.op(f"NON_MAX_SUPPRESSION_V{version}", inputs, outputs)), [boxes[0], scores[0, :, 0].copy()])
