"""`ingot train`, against gradient descent in NumPy."""

import re
import shutil
import signal
import subprocess

import numpy as np
import pytest
from safetensors.numpy import load_file

MODEL = """
param w: f32[3] = 0
var `w.velocity`: f32[3] = 0
graph predict(x: f32[batch, 3]) -> (y) { y = x @ w }
graph step(x: f32[batch, 3], y: f32[batch], scales: f32[3], rate: f32) -> (loss) {
  kept = x * scales
  error = predict(kept) - y
  loss = mean(error * error)
  `w.velocity` = `w.velocity` / 2 + 2 * mean(kept * error[:, None], axis=0)
  w -= rate * `w.velocity`
}
"""
DROPOUT = MODEL.replace("x * scales", "dropout(x * scales, 0.25)")
X = np.random.default_rng(0).normal(size=(23, 3)).astype("f4")
Y = X @ np.float32([1, -2, 3])
SCALES = np.array([1, 0.5, 2])


@pytest.fixture
def words(ingot):
    np.save(ingot.folder / "x.npy", X)
    np.save(ingot.folder / "y.npy", Y)
    return ["train", "m.ingot", "x.npy", "--input=y=y.npy", "--input=scales=[1, 0.5, 2]", "--input=rate=0.02"]


def shuffled(seed, epoch):
    """As docs/reference/training.md defines it."""

    def draws(state):
        while True:
            x = state = (state + 0x9E3779B97F4A7C15) % 2**64
            x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
            x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
            yield x ^ x >> 31

    order = list(range(len(X)))
    stream = draws(next(draws(next(draws(seed)) + epoch)))
    for i in range(len(X) - 1, 0, -1):
        j = next(stream) % (i + 1)
        order[i], order[j] = order[j], order[i]
    return order


@pytest.mark.parametrize(
    ("axis", "options", "least"),
    [
        ("batch", ["--batch=5", "--seed=3"], 1),
        ("n", ["--batch=5", "--no-shuffle"], 1),
        ("5", ["--seed=3"], 5),
        ("batch", ["--dim=batch=4..5", "--seed=3"], 4),
    ],
)
def test_batches_and_losses(ingot, words, axis, options, least):
    ingot.write("m.ingot", MODEL.replace("batch", axis))
    log = ingot(*words, *options, "--epochs=3", "-o", "c", "--engine=interpreter").stderr

    w, velocity, losses = np.zeros(3), np.zeros(3), np.zeros(3)
    for epoch in range(3):
        order = list(range(23)) if "--no-shuffle" in options else shuffled(3, epoch)
        for start in range(0, 23, 5):
            own = min(5, 23 - start)
            rows = (2 * order)[start : start + max(own, least)]
            error = X[rows] * SCALES @ w - Y[rows]
            losses[epoch] += np.mean(error**2) * own / 23
            velocity = velocity / 2 + 2 * error @ (X[rows] * SCALES) / len(rows)
            w -= 0.02 * velocity
    np.testing.assert_allclose(load_file(ingot.folder / "c")["w"], w, rtol=1e-5)
    np.testing.assert_allclose(np.float64(re.findall(r"epoch \d/3  loss (\S+)", log)), losses, rtol=1e-5)
    assert ("filled up" in log) == (least > 3)
    assert "\r" not in log


@pytest.mark.parametrize("engine", ["compiled", "interpreter", "cuda-emulator"])
def test_a_resumed_run_has_the_bits_of_an_unbroken_one(ingot, words, engine):
    ingot.write("m.ingot", DROPOUT)
    words += ["--epochs=3", "--engine", engine]
    whole = ingot(*words, "--batch=5", "--seed=9", "-o", "whole").stderr
    ingot(*words, "--batch=5", "--seed=9", "-o", "c", "--steps=5")
    assert "after batch 2 of 5" in ingot(*words, "-o", "c", "--resume", "--steps=7").stderr
    rest = ingot(*words, "--batch=5", "--seed=9", "-o", "c", "--resume", "--threads=2").stderr
    assert (ingot.folder / "c").read_bytes() == (ingot.folder / "whole").read_bytes()
    assert re.findall(r"loss \S+", rest) == re.findall(r"loss \S+", whole)[1:]
    assert load_file(ingot.folder / "c")["random_state"].tolist() == [9, 15]
    assert "15 steps already" in ingot(*words, "-o", "c", "--resume").stderr


def test_a_run_that_release_0_1_0_saved_goes_on(ingot, words, root):
    ingot.write("m.ingot", DROPOUT)
    words += ["--epochs=3", "--engine=interpreter", "--batch=5", "--seed=9"]
    ingot(*words, "-o", "whole")
    # The same words with --steps=7 wrote this.
    shutil.copy(root / "tests/tools/run_of_0.1.0.safetensors", ingot.folder / "c")
    assert "from step 8" in ingot(*words, "-o", "c", "--resume").stderr
    assert (ingot.folder / "c").read_bytes() == (ingot.folder / "whole").read_bytes()


def test_an_interrupt_saves_the_run(ingot, words):
    ingot.write("m.ingot", DROPOUT)
    words += ["--batch=1", "--engine=interpreter"]
    with subprocess.Popen(
        [ingot.executable, *words, "-o", "c", "--epochs=1000000"],
        cwd=ingot.folder,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stderr if line.startswith("epoch"))
        process.send_signal(signal.SIGINT)
        steps = int(re.search(r"interrupted: wrote c after (\d+) steps", process.stderr.read())[1])
    assert process.returncode == -signal.SIGINT
    ingot(*words, "-o", "c", "--resume", "--steps", steps + 30)
    ingot(*words, "-o", "whole", "--steps", steps + 30)
    assert (ingot.folder / "c").read_bytes() == (ingot.folder / "whole").read_bytes()


def test_divergence_keeps_the_last_good_checkpoint(ingot, words):
    ingot.write("m.ingot", MODEL)
    words += ["--batch=5", "--no-shuffle", "--engine=interpreter"]
    np.save(ingot.folder / "y.npy", np.where(np.arange(23) == 17, np.nan, Y))
    message = ingot(*words, "-o", "c", "--save-every=2", status=1).stderr
    assert "the loss is NaN at step 4" in message
    assert "c is as it was after step 2" in message
    ingot(*words, "-o", "good", "--steps=2")
    assert (ingot.folder / "c").read_bytes() == (ingot.folder / "good").read_bytes()

    words[5] = "--input=rate=inf"
    assert "'w' is not finite after step 1" in ingot(*words, "-o", "c", "--steps=1", "--overwrite", status=1).stderr
    assert (ingot.folder / "c").read_bytes() == (ingot.folder / "good").read_bytes()


def test_refusals(ingot, words):
    ingot.write("m.ingot", MODEL)
    words += ["--engine=interpreter", "--epochs=2", "-o", "c"]
    ingot(*words, "--batch=5", "--steps=2")
    before = (ingot.folder / "c").read_bytes()
    ingot("run", "m.ingot", "x.npy", "--save=plain", "--engine=interpreter")
    for name, array in {"other": Y + 1, "short": Y[1:], "wide": np.stack([Y, Y], 1)}.items():
        np.save(ingot.folder / name, array)
    ingot.write("two.ingot", MODEL + "graph clear() -> (y) { w = w * 0\n y = 1.0 }")
    ingot.write("none.ingot", MODEL.replace("param", "var"))
    for old, new, more, text in [
        ("", "", ["--resume", "--batch=4"], "had --batch 5, not 4"),
        ("", "", ["--resume", "--seed=1"], "had --seed 0, not 1"),
        ("", "", ["--resume", "--no-shuffle"], "was shuffled"),
        ("y.npy", "other.npy", ["--resume"], "other data for input 'y'"),
        ("0.02", "0.01", ["--resume"], "other data for input 'rate'"),
        ("", "", ["--resume", "-o", "plain"], "no run to resume"),
        ("", "", ["--resume", "-o", "absent"], "no checkpoint to resume"),
        ("y.npy", "short.npy", ["--overwrite"], "input 'y' has 22 rows, but that of 'x' has 23"),
        ("y.npy", "wide.npy", ["--overwrite"], "its data is f32[23, 2]"),
        ("", "", ["--dim=batch=8", "--batch=5", "--overwrite"], "takes 8 rows"),
        ("", "", ["-o", "x.npy"], "would replace this input"),
        ("", "", ["-o", "."], "not a regular file"),
        ("m.ingot", "two.ingot", [], "several graphs update parameters: step, clear"),
        ("m.ingot", "none.ingot", [], "no graph updates a param"),
    ]:
        assert text in ingot(*(word.replace(old, new) for word in words), *more, status=1).stderr
    assert (ingot.folder / "c").read_bytes() == before
    ingot.write("m.ingot", MODEL.replace("/ 2", "/ 3"))
    assert "the model's files have changed" in ingot(*words, "--resume").stderr
