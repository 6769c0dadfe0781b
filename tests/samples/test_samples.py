"""The samples' C programs agree with plain NumPy."""

import shutil
import subprocess
import sys

import numpy as np
from safetensors.numpy import load_file

ALPHABET = ".abcdefghijklmnopqrstuvwxyz"


def build(ingot, sample, model, script):
    """Follows the sample's `run` script. Gives the weights, and a function that runs the program."""
    subprocess.run([sys.executable, sample / script, ingot.folder], check=True)
    shutil.copy(sample / f"{model}.ingot", ingot.folder)
    assert "warning" not in ingot("compile", f"{model}.ingot", "-o", ".").stderr
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-I."]
    subprocess.run(["cc", *flags, sample / "main.c", f"lib{model}.a", "-lm", "-pthread"], cwd=ingot.folder, check=True)
    weights = {name: np.float64(value) for name, value in load_file(ingot.folder / "weights.safetensors").items()}
    return weights, lambda *words: subprocess.run(["./a.out", *words], cwd=ingot.folder, capture_output=True, text=True)


def test_streaming_lstm(ingot, root):
    weights, program = build(ingot, root / "samples/streaming_lstm", "denoise", "fit.py")
    done = program("tone.txt", "clean.txt")
    assert done.returncode == 0, done.stderr

    hidden, cell, expected = np.zeros(64), np.zeros(64), []
    for frame in np.loadtxt(ingot.folder / "tone.txt")[:, 1].reshape(-1, 8):
        i, o, f, c = (weights["input"] @ frame + weights["recurrent"] @ hidden).reshape(4, 64)
        cell = cell / (1 + np.exp(-f)) + np.tanh(c) / (1 + np.exp(-i))
        hidden = np.tanh(cell) / (1 + np.exp(-o))
        expected.extend(hidden @ weights["readout"])
    np.testing.assert_allclose(np.loadtxt(ingot.folder / "clean.txt"), expected, rtol=0, atol=1e-5)

    before, after, resumed, replayed, in_a_block = (float(line.split(":")[1]) for line in done.stdout.splitlines())
    assert after < before / 2
    assert resumed == replayed == 0
    assert in_a_block < 1e-5


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def normalised(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def next_letter(weights, text):
    """Log probabilities, from the whole text and with no cache."""
    x = weights["embedding"][[ALPHABET.index(letter) for letter in text]] + weights["position"][: len(text)]
    future = np.triu(np.full((len(text), len(text)), -np.inf), 1)
    for layer in range(2):
        parts = np.hsplit(normalised(x) @ weights["project"][layer], 12)
        heads = [softmax(parts[h] @ parts[4 + h].T / np.sqrt(8) + future) @ parts[8 + h] for h in range(4)]
        x = x + np.hstack(heads) @ weights["merge"][layer]
        x = x + np.maximum(normalised(x) @ weights["expand"][layer], 0) @ weights["contract"][layer]
    return np.log(softmax(normalised(x[-1]) @ weights["readout"]))


def beam_search(weights, prompt, width, limit=16):
    beams = [(0.0, "")]
    for _ in range(limit):
        candidates = [(score, text) for score, text in beams if text.endswith(".")]
        for score, text in beams:
            if not text.endswith("."):
                scores = score + next_letter(weights, prompt + text)
                candidates += zip(scores, [text + letter for letter in ALPHABET], strict=True)
        beams = sorted(candidates, reverse=True)[:width]
    return beams


def test_beam_search(ingot, root):
    weights, program = build(ingot, root / "samples/beam_search", "decoder", "draw_weights.py")
    prompts = ["a", "ingot", "beam", "search", "z", "transformer", "cache", "abcdefghijklmnop", "stop", "early"]
    done = program(*prompts)
    assert done.returncode == 0, done.stderr

    lines = iter(done.stdout.splitlines())
    stopped_early, cut_off, beat_greedy = [], [], []
    for prompt in prompts:
        scores, texts = zip(*beam_search(weights, prompt, 4), strict=True)
        steps = max(map(len, texts))
        assert next(lines) == f"{prompt}: {steps} steps"
        found = [next(lines).split() for _ in range(4)]
        assert [text for _, text in found] == [text.ljust(steps, ".") for text in texts]
        np.testing.assert_allclose([float(score) for score, _ in found], scores, rtol=0, atol=2e-4)
        stopped_early.append(steps < 16)
        cut_off.append(not all(text.endswith(".") for text in texts))
        beat_greedy.append(scores[0] > beam_search(weights, prompt, 1)[0][0])
    assert min(sum(stopped_early), sum(cut_off), sum(beat_greedy)) >= 2

    too_long = program("a" * 17)
    assert too_long.returncode == 1
    assert "do not fit in the context" in too_long.stderr
