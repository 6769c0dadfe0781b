"""`bench --tune`, and the files that it writes. What it finds depends on timing, so the tests choose for themselves."""

import json

import pytest

MODEL = """
const w = normal(0, 0.1, [32, 32, 3, 3])
const v = normal(0, 0.1, [288, 96])
graph g(x: f32[1, 32, 12, 12]) -> (y) { y = reshape(relu(conv(x, w, pads=1)), [16, 288]) @ v }
"""
CONV = "f32[1, 12, 12, 32] by f32[3, 3, 32, 32] to f32[1, 12, 12, 32], strides [1, 1], dilations [1, 1]"
PRODUCT = "f32[16, 288] by f32[288, 96] to f32[16, 96]"
SOURCE = ["-o", "out", "--emit=source"]


def tune(ingot, *options, model="graph g(x: f32[3]) -> (y) { y = x * 2 }"):
    done = ingot("bench", ingot.write("m.ingot", model), "--tune", "--runs=1", "--seconds=0", "--json", *options)
    return json.loads((ingot.folder / "m.tuning.json").read_text()), done


def edit(ingot, tuning, **changes):
    return "--tuning=" + ingot.write("edited.json", json.dumps(tuning | changes))


def test_choices_reach_the_code_and_keep_it_right(ingot):
    tuning, done = tune(ingot, "--cxxflags=-O0", model=MODEL)
    assert "trying option 2 of 2 for winograd tile" in done.stderr and "results differ" not in done.stderr
    assert json.loads(done.stdout)["tuning"]["changes"] == len(tuning["choices"])
    for tile, routine in {"1": "contract<", "2": "winograd<2>", "4": "winograd<4>"}.items():
        conv = {"aspect": "winograd tile", "of": CONV, "is": tile}
        option = edit(ingot, tuning, choices=[conv, {"aspect": "weight block KiB", "of": PRODUCT, "is": "32"}])
        ingot("compile", "m.ingot", *SOURCE, option, "--depfile=m.d")
        source = ingot.source("out/m.cpp")
        assert routine in source and ("winograd<" in source) == (tile != "1") and ", 32768>(" in source
    assert "edited.json" in (ingot.folder / "m.d").read_text()
    ingot("check", "m.ingot", option)
    ingot("compile", "m.ingot", *SOURCE, option, "--strict")
    assert "winograd<" not in ingot.source("out/m.cpp")


def test_every_tile_of_a_gpu_is_tried_and_checked(ingot):
    model = "graph g(x: f16[40, 200], w: f16[200, 72]) -> (y) { y = x @ w }"
    tuning, done = tune(ingot, "--engine=cuda-emulator", model=model)
    assert "option 5 of 5 for tile" in done.stderr and "results differ" not in done.stderr
    choice = {"aspect": "tile", "of": "f16[40, 200] by f16[200, 72] to f16[40, 72]", "is": "16x128"}
    option = edit(ingot, tuning, choices=[choice], processor="sm_86 A GPU")
    ingot("compile", "m.ingot", *SOURCE, "--target=cuda", option)
    assert "HalfTile<16, 128>" in ingot.source("out/m.kernels.cu")
    for target in (["--target=cuda", "--cuda-arch=90"], []):
        assert "another processor: sm_86" in ingot("compile", "m.ingot", *SOURCE, *target, option, status=1).stderr


def test_a_file_is_only_for_its_model_and_processor(ingot):
    tuning, _ = tune(ingot)

    def refusal(*options, model="m.ingot"):
        return ingot("compile", model, *SOURCE, *options, status=1).stderr

    saved = "\ufeff" + json.dumps(tuning, indent=1).replace("\n", "\r\n")
    ingot("compile", "m.ingot", *SOURCE, "--tuning", ingot.write("saved.json", saved))
    ingot("compile", "m.ingot", *SOURCE, "--cpu=portable", edit(ingot, tuning, processor="portable"))
    for other in ("x: f32[4]) -> (y) { y = x * 2 }", "x: f32[3]) -> (y) { y = x + 2 }"):
        assert "another model" in refusal("--tuning=m.tuning.json", model=ingot.write("o.ingot", f"graph g({other}"))
    assert "another processor" in refusal(edit(ingot, tuning, processor="cpu 0123456789ab"))
    assert "another processor" in refusal("--tuning=m.tuning.json", "--target=cuda")
    assert "version 2" in refusal(edit(ingot, tuning, ingot_tuning=2))
    assert "damaged" in refusal(edit(ingot, tuning, choices=[{"aspect": 1}]))
    assert "not a whole tuning file" in refusal("--tuning", ingot.write("cut.json", json.dumps(tuning)[:-9]))

    tune(ingot)
    for name in ("m.ingot", ingot.write("mine.json", '{"ingot": 1}')):
        before = (ingot.folder / name).read_text()
        assert "another name" in ingot("bench", "m.ingot", "--tune", "-o", name, status=1).stderr
        assert (ingot.folder / name).read_text() == before


@pytest.mark.parametrize("words", [["-o", "file"], ["--tune", "--tuning=file"]])
def test_wrong_usage(ingot, words):
    assert "--tune" in ingot("bench", "m.ingot", *words, status=2).stderr
