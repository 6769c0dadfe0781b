"""The samples that go from training to a C program, against NumPy."""

import shutil
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file


def prepare(ingot, sample, model, script):
    ingot.shell(sys.executable, sample / script, ".")
    shutil.copy(sample / f"{model}.ingot", ingot.folder)
    held_out = np.loadtxt(ingot.folder / "held_out.txt")
    return held_out[:, 1:], held_out[:, 0]


def deploy(ingot, sample, model):
    """Follows the end of the sample's `run` script, and gives the words that its program prints."""
    ingot(
        "compile", f"{model}.ingot", "--freeze=trained", "--graph=predict", "--dim=batch=1", "--cpu=native", "-o", "."
    )
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-I."]
    ingot.shell("cc", *flags, sample / "main.c", f"lib{model}.a", "-lm", "-pthread")
    return ingot.shell("./a.out", "held_out.txt").split()


def test_prices_come_as_close_as_least_squares(ingot, root):
    sample = root / "samples/prices"
    features, prices = prepare(ingot, sample, "prices", "draw_houses.py")
    options = ["--input=rate=0.01", "--batch=20", "--epochs=30", "-o", "trained"]
    ingot("train", "prices.ingot", "features.npy", "prices.npy", *options)

    training = np.load(ingot.folder / "features.npy")
    fit = np.linalg.lstsq(np.column_stack([training, np.ones(len(training))]), np.load(ingot.folder / "prices.npy"))[0]
    best = np.sqrt(np.mean((features @ fit[:-1] + fit[-1] - prices) ** 2))
    assert float(deploy(ingot, sample, "prices")[-1]) == pytest.approx(best, rel=0.03)


def test_digits_reach_95_percent_and_resume_exactly(ingot, root):
    sample = root / "samples/train_digits"
    pixels, labels = prepare(ingot, sample, "digits", "split_digits.py")
    train = ["train", "digits.ingot", "pixels.npy", "labels.npy", "--epochs=30"]
    ingot(*train, "-o", "trained", "--steps=500")
    ingot(*train, "-o", "trained", "--resume", "--threads=2")
    ingot(*train, "-o", "unbroken")
    assert (ingot.folder / "trained").read_bytes() == (ingot.folder / "unbroken").read_bytes()

    weights = load_file(ingot.folder / "trained")
    hidden = np.maximum(pixels / 16 @ weights["hidden_weights"] + weights["hidden_bias"], 0)
    right = np.sum((hidden @ weights["output_weights"] + weights["output_bias"]).argmax(1) == labels)
    assert int(deploy(ingot, sample, "digits")[0]) == right >= 0.95 * len(labels)
