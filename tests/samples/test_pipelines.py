"""The face detector, the text reader and the denoiser, around small stand-ins for the published networks."""

import runpy
import shutil
import sys

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper

from tests.support.recorded import Recorded

RANDOM = np.random.default_rng(0)
HEADS = {"cls": 1, "obj": 1, "bbox": 4, "kps": 10}
STRIDES = [8, 16, 32]


def save(path, text, weights, spread):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 14]> {text}')
    for name, shape in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(np.float32(RANDOM.normal(0, spread, shape)), name))
    onnx.save(model, path)


def build(ingot, sample, name):
    shutil.copy(sample / f"{name}.ingot", ingot.folder)
    assert "warning" not in ingot("compile", f"{name}.ingot", "-o", ".", "--cpu", "native").stderr
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-I."]
    ingot.shell("cc", *flags, sample / "main.c", f"lib{name}.a", "-lm", "-pthread")


def test_face_detector(ingot, root):
    body = "middle = Constant<value_float = 127.0>() centred = Sub(image, middle) "
    outputs, weights = [], {}
    for stride in STRIDES:
        body += f"p{stride} = AveragePool<kernel_shape = [{stride}, {stride}], strides = [{stride}, {stride}]>(centred)"
        body += f" t{stride} = Transpose<perm = [0, 2, 3, 1]>(p{stride}) f{stride} = Reshape(t{stride}, rows) "
    for head, width in HEADS.items():
        for stride in STRIDES:
            name = f"{head}_{stride}"
            outputs.append(f"float[batch, cells_{stride}, {width}] {name}")
            weights[f"{name}_w"] = (3, width)
            bend = "Sigmoid" if width == 1 else "Softsign"
            body += f"{name}_x = MatMul(f{stride}, {name}_w) {name} = {bend}({name}_x) "
    text = f"net (float[batch, 3, height, width] image) => ({', '.join(outputs)}) <int64[3] rows = {{0, -1, 3}}>"
    save(ingot.folder / "yunet.onnx", f"{text} {{ {body} }}", weights, 0.1)

    sample = root / "samples/face_detector"
    build(ingot, sample, "faces")
    images = [RANDOM.integers(0, 256, (*size, 3), np.uint8) for size in [(64, 96), (150, 201), (33, 70)]]
    compare = runpy.run_path(sample / "check_faces.py")["compare"]
    assert compare(ingot.folder / "a.out", ingot.folder / "yunet.onnx", images)


def test_read_text(ingot, root):
    for folder, name in [("detector", "marks_dark_places"), ("recogniser", "names_colours")]:
        (Recorded("paddle").unpack(ingot, name) / "model").rename(ingot.folder / folder)
    image = np.full((101, 150, 3), 255, np.uint8)
    for top, word in [(10, "rgb"), (60, "bbr")]:
        for place, letter in enumerate(word):
            image[top : top + 16, 30 + 32 * place :][:, :20] = [255 * (letter == each) for each in "rgb"]
    (ingot.folder / "page.ppm").write_bytes(b"P6 150 101 255\n" + image.tobytes())
    build(ingot, root / "samples/read_text", "ocr")
    lines = ingot.shell("./a.out", ingot.write("keys", "b\r\ng\r\nr\r\n"), "page.ppm").splitlines()
    assert [line.split()[1] for line in lines] == ["rgb", "bbr"]


def test_denoiser(ingot, root):
    for name, width, bend in [("dtln_1", 257, "Sigmoid"), ("dtln_2", 512, "Tanh")]:
        text = f"""
        net (float[1, 1, {width}] x, float[1, 2, 128, 2] state) => (float[1, 1, {width}] y, float[1, 2, 128, 2] next)
        <int64[3] flat = {{1, 1, 512}}, int64[4] layered = {{1, 2, 128, 2}}> {{
          before = Reshape(state, flat) kept = Mul(before, decay) heard = MatMul(x, encode) both = Add(kept, heard)
          after = Tanh(both) next = Reshape(after, layered) said = MatMul(after, decode) y = {bend}(said)
        }}"""
        save(ingot.folder / f"{name}.onnx", text, {"decay": 512, "encode": (width, 512), "decode": (512, width)}, 0.1)
    sample = root / "samples/denoiser"
    build(ingot, sample, "denoiser")
    ingot.shell(sys.executable, sample / "check_audio.py", "./a.out", "dtln_1.onnx", "dtln_2.onnx", "--seconds", "0.5")
