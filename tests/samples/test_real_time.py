"""The amplifier and the Kalman filter, against the same models in NumPy."""

import sys

import numpy as np
from safetensors.numpy import save_file


def test_the_amplifier_streams_a_file_through_a_capture(ingot, root):
    sample = root / "samples/amplifier"
    ingot("compile", sample / "amplifier.cpp", "--name", "amp", "--stream", "time", "--cpu", "native", "-o", "out")
    ingot.shell("cc", sample / "play.c", "-Iout", "out/libamp.a", "-lsndfile", "-lm", "-pthread", "-o", "play")
    ingot.shell(sys.executable, sample / "pluck.py", "in.wav")
    random, weights = np.random.default_rng(0), {}

    def conv(name, x, outputs, taps=1, dilation=1):
        weight = weights[f"{name}.weight"] = random.uniform(-0.3, 0.3, (outputs, len(x), taps)).astype(np.float32)
        bias = weights[f"{name}.bias"] = random.uniform(-0.3, 0.3, outputs).astype(np.float32)
        padded = np.pad(x, [(0, 0), ((taps - 1) * dilation, 0)])
        return bias[:, None] + sum(weight[:, :, k] @ padded[:, k * dilation :][:, : x.shape[1]] for k in range(taps))

    h = conv("first", np.fromfile(ingot.folder / "in.wav", "<i2")[None, -48000:] / 32768 * 4, 8)
    for i in range(4):
        h = h + conv(f"layers.{i}.mix", np.tanh(conv(f"layers.{i}.wide", h, 8, 3, 2**i)), 8)
    wanted = conv("last", h, 1)[0]
    save_file(weights, ingot.folder / "capture.safetensors")
    ingot.shell("./play", "capture.safetensors", "in.wav", "out.wav")
    played = np.frombuffer((ingot.folder / "out.wav").read_bytes()[-4 * 48000 :], "<f4")
    np.testing.assert_allclose(played, wanted, atol=1e-5)


def test_the_kalman_filter_follows_the_robot(ingot, root):
    sample = root / "samples/kalman"
    ingot("compile", sample / "locate.ingot", "--cpu", "native", "-o", "out")
    ingot.shell("cc", sample / "main.c", "-Iout", "out/liblocate.a", "-lm", "-pthread")
    lines = ingot.shell("./a.out").splitlines()
    beacons, pose, spread = np.array([[0, 0], [12, 0], [6, 10]]), np.array([5.0, 3, 0]), np.diag([4.0, 4, 1])
    for row in np.loadtxt(lines):
        cos, sin = 0.1 * np.cos(pose[2]), 0.1 * np.sin(pose[2])
        f = np.array([[1, 0, -sin], [0, 1, cos], [0, 0, 1]])
        pose, spread = pose + np.array([cos, sin, 0.04]), f @ spread @ f.T + 1e-4 * np.eye(3)
        distances = np.linalg.norm(pose[:2] - beacons, axis=1)
        h = np.pad((pose[:2] - beacons) / distances[:, None], [(0, 0), (0, 1)])
        gain = spread @ h.T @ np.linalg.inv(h @ spread @ h.T + 0.09 * np.eye(3))
        pose, spread = pose + gain @ (row[:3] - distances), spread - gain @ h @ spread
        np.testing.assert_allclose(row[3:], pose, atol=1e-7)
    assert float(lines[-1].split()[3]) < 0.2
