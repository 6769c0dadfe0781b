"""samples/data_parallel, on real MPI processes."""

import numpy as np


def test_two_ranks_match_one_process_with_the_doubled_batch(ingot, root):
    sample = root / "samples/data_parallel"
    ingot("compile", sample / "spiral.ingot", "-o", ".", "--cpu", "native")
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-I."]
    ingot.shell("mpicc", *flags, sample / "main.c", "libspiral.a", "-lm", "-pthread")
    losses, weights = [], []
    for ranks in (1, 2):
        lines = ingot.shell(sample / "launch", "-n", ranks, "./a.out", f"{ranks}.txt").splitlines()
        losses.append([float(line.split()[-1]) for line in lines])
        weights.append(np.loadtxt(ingot.folder / f"{ranks}.txt"))
    assert losses[0][-1] < losses[0][0] / 20
    np.testing.assert_allclose(losses[1], losses[0], rtol=0, atol=1e-5)
    assert np.linalg.norm(weights[1] - weights[0]) < 1e-4 * np.linalg.norm(weights[0])
