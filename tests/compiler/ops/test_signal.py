"""Fourier transforms, non-maximum suppression and random numbers in text graphs, on both engines."""

import numpy as np
import pytest

RANDOM = np.random.default_rng(0)
ENGINES = ["interpreter", "compiled"]


def run(ingot, engine, signature, expressions, *inputs, options=()):
    names = [f"y{i}" for i in range(len(expressions))]
    body = "\n".join(f"{name} = {expression}" for name, expression in zip(names, expressions, strict=True))
    ingot.write("m.ingot", f"graph g({signature}) -> ({', '.join(names)}) {{\n{body}\n}}\n")
    for i, array in enumerate(inputs):
        np.save(ingot.folder / f"{i}.npy", array)
    ingot("run", "m.ingot", *(f"{i}.npy" for i in range(len(inputs))), "--engine", engine, "-o", "out", *options)
    return [np.load(ingot.folder / f"out/output_{i}.npy") for i in range(len(names))]


def joined(real, imaginary):
    return real + 1j * imaginary


def paired(z):
    return np.stack([z.real, z.imag], -1) if np.iscomplexobj(z) else z


def assert_close(got, expected, tolerance, what):
    assert got.shape == expected.shape, what
    assert np.linalg.norm(got - expected) <= tolerance * np.linalg.norm(expected), what


@pytest.mark.parametrize("engine", ENGINES)
def test_transforms_of_an_open_length(ingot, engine):
    calls = ["fft(complex(z.real, z.imag))", "ifft(z)", "rfft(x)", "irfft(z, x.shape[1])", "irfft(z, 2 * x.shape[1])"]
    # Every radix, with scalars and with vectors; each shape of convolution; and a prime that would take hours as a sum.
    for length in [1, 2, 3, 37, 41, 53, 74, 90, 512, 31 * 7, 4 * 3 * 5 * 11 * 13, 100_003]:
        z = RANDOM.normal(size=(11 if length < 10_000 else 1, length, 2)) @ [1, 1j]
        results = run(ingot, engine, "x: f64[lines, n], z: f64[lines, n, 2]", calls, z.real, paired(z))
        for call, result in zip(calls, results, strict=True):
            assert_close(
                result,
                paired(eval(call, {**vars(np.fft), "complex": joined, "x": z.real, "z": z})),
                1e-14,
                (call, length),
            )


@pytest.mark.parametrize("engine", ENGINES)
def test_numpy_arguments(ingot, engine):
    z = np.complex64(RANDOM.normal(size=(6, 5, 400, 2)) @ [1, 1j])
    calls = [
        "rfft(x)", "rfft(x, 512)", "rfft(x, n=94, axis=0)", "rfft(x, 3, -2)", "fft(x, axis=1)", "irfft(z)",
        "irfft(z, 7, 1)", 'ifft(z, 47, norm="ortho")', "rfft(x[:0])",
        "hanning(9)", "hamming(x.shape[0])", "blackman(8)", "hanning(1)", "conj(z).imag", "angle(z)",
    ]  # fmt: skip
    others = {
        'fft(z, axis=-3, norm="forward", complex=true)': 'fft(z, axis=-3, norm="forward")',
        "complex_multiply(z, z[0])": "z * z[0]",
        "polar(complex_abs(z), angle(complex(x, 1)))": "abs(z) * exp(1j * angle(x + 1j))",
        "stft(x, 64, 100, hanning(64, periodic=true), n=70)": "rfft(x.reshape(6, 5, 4, 100)[..., :64] * hann, 70)",
    }
    cases = dict(zip(calls, calls, strict=True)) | others
    results = run(ingot, engine, "x: f32[a, 5, 400], z: f32[a, 5, 400, 2]", list(cases), z.real, paired(z))
    names = {**vars(np), **vars(np.fft), "x": np.float64(z.real), "z": np.complex128(z), "hann": np.hanning(65)[:-1]}
    for (call, definition), result in zip(cases.items(), results, strict=True):
        assert result.dtype == np.float32
        assert_close(result, paired(eval(definition, names)), 2e-7, call)


@pytest.mark.parametrize("engine", ENGINES)
def test_suppression_of_ties_and_nan(ingot, engine):
    square, far, nan = [0, 0, 2, 2], [5, 5, 6, 6], np.nan
    boxes = np.float32([square, [2, 2, 0, 0], [0, 0, 2, 1], far, far, [0, nan, 2, 2], [1, 1, 1, 1]])
    scores = np.float32([0.5, 0.5, 0.4, nan, -np.inf, 0.9, 0.3])
    calls = [f"non_max_suppression(b, s{rest})" for rest in ["", ", 0.4", ", 0.5, 0.3", ", max_boxes=2"]]
    results = run(ingot, engine, "b: f32[n, 4], s: f32[n]", calls, boxes, scores)
    assert [kept.tolist() for kept in results] == [[5, 0, 2, 6, 4], [5, 0, 6, 4], [5, 0, 2], [5, 0]]


def test_distributions_have_the_same_bits_on_both_engines(ingot):
    calls = [
        "uniform(-1, 3, [n])", "random([n], f64)", "random([n], f16)", "normal(2, 3, [n])", "standard_normal([n])",
        "integers(-2, 3, [n])", "bernoulli(0.2, [n])", "categorical([0, -inf, 1.0986], n)", "dropout(x, 0.75)",
        "permutation(n)",
    ]  # fmt: skip
    count = 40_000
    results = run(ingot, "interpreter", "x: f32[n]", calls, np.ones(count, np.float32))
    compiled = run(ingot, "compiled", "x: f32[n]", calls, np.ones(count, np.float32), options=["--threads", "3"])
    for got, expected in zip(compiled, results, strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)

    moments = [(1, 4 / 3), (0.5, 1 / 12), (0.5, 1 / 12), (2, 9), (0, 1), (0, 2), (0.2, 0.16), (1.5, 0.75), (1, 3)]
    for call, values, (mean, variance) in zip(calls, map(np.float64, results), moments, strict=False):
        assert abs(values.mean() - mean) < 4 * np.sqrt(variance / count), call
        assert abs(values.var() / variance - 1) < 0.04, call
    # No two draws are related, and no two neighbours within one.
    rows = np.float64([*results, *(np.roll(values, 1) for values in results)])
    assert np.abs(np.corrcoef(rows) - np.eye(len(rows))).max() < 4.5 / np.sqrt(count)
    assert results[2].min() >= 0 and results[2].max() < 1
    assert abs(np.mean(np.abs(results[4]) > 2) - 0.0455) < 0.005
    assert set(results[5]) == {-2, -1, 0, 1, 2} and set(results[7]) == {0, 2} and set(results[8]) == {0, 4}
    assert sorted(results[9]) == list(range(count))


def test_streams_advance_restart_and_take_a_seed(ingot):
    graph = """
    graph draw(extra: i64) -> (y) {
      y = zeros([7], f64)
      for i in range(2) { y[i] = random(dtype=f64) }
      y[2], y[3] = random(dtype=f64), random(dtype=f64)
      for i in range(extra) { y[0] = random(dtype=f64) }
      y[4] = random(dtype=f64, seed=1)
      y[5] = random(dtype=f64, seed=2)
      y[6] = random(dtype=f64, seed=1)
    }
    """
    body = """
    m_model* m;
    double a[7], b[7], c[7];
    const int64_t none = 0, some = 3;
    const uint64_t state[2] = {42, 0};
    CHECK(m_create(NULL, &m) == 0 && m_draw(m, &none, a) == 0 && m_draw(m, &none, b) == 0);
    for (int i = 0; i < 6; ++i) for (int j = 0; j < 6; ++j) CHECK(a[i] != b[j] && (i == j || a[i] != a[j]));
    CHECK(a[4] == a[6] && b[4] == b[6]);
    CHECK(m_reset(m) == 0 && m_draw(m, &none, c) == 0 && memcmp(a, c, sizeof a) == 0);
    CHECK(m_draw(m, &some, c) == 0 && c[0] != b[0] && c[4] == b[4]);
    CHECK(m_reset(m) == 0 && m_set(m, "random_state", state, sizeof state) == 0 && m_draw(m, &none, c) == 0);
    for (int i = 0; i < 7; ++i) CHECK(a[i] != c[i]);
    printf("%.17g %.17g", c[1], c[5]);
    m_destroy(m);
    """
    reseeded = [float(word) for word in ingot.run_c(graph, body).split()]
    # The same seed, declared, and after the graph has been written out and imported.
    ingot("convert", "m.ingot", "written.json")
    outer = 'import "written.json" as net\nvar random_state: u64[2] = [42, 0]\ngraph g() -> (y) { y = net(0) }'
    ingot("run", ingot.write("outer.ingot", outer), "--engine", "interpreter", "-o", "results")
    assert np.load(ingot.folder / "results/output_0.npy")[[1, 5]].tolist() == reseeded


def test_declarations_draw_once(ingot):
    source = """
    const a = normal(size=[4000])
    const b = normal(size=[4000])
    param c = normal(size=[4000])
    graph g() -> (y) { y = stack([a, b, c, normal(size=[4000])]) }
    """
    calls = []
    for repeats in [1, 2]:
        ingot("run", ingot.write("m.ingot", source), "--engine", "interpreter", "--repeat", repeats, "-o", "out")
        calls.append(np.load(ingot.folder / "out/output_0.npy"))
    np.testing.assert_allclose(np.cov(calls[0]), np.eye(4), atol=0.1)
    assert (calls[0] == calls[1]).all(1).tolist() == [True, True, True, False]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("graph g(x: i32[4]) -> (y) { y = rfft(x) }", "takes floats"),
        ("graph g(x: f32[4]) -> (y) { y = rfft(x, 0) }", "a length of at least 1"),
        ("graph g(x: f32[4, 2]) -> (y) { y = fft(x, axis=1, complex=true) }", "out of range"),
        ("graph g(x: f32[4, 3]) -> (y) { y = x.imag }", "last axis of 2"),
        ("graph g(x: f32[4, 4]) -> (y) { y = non_max_suppression(x, x[0, :3]) }", "do not fit the scores"),
        ("var random_state = 1\ngraph g() -> (y) { y = random() }", "as u64[2], but it is declared as i64"),
    ],
)
def test_mistakes(ingot, source, message):
    assert message in ingot("show", ingot.write("m.ingot", source), status=1).stderr


def test_categorical_with_logits_that_are_not_finite(ingot):
    model = ingot.write("m.ingot", "graph g(x: f32[3]) -> (y) { y = categorical(x, size=20) }")
    words = ["run", model, "x.npy", "--engine", "interpreter", "-o", "."]
    np.save(ingot.folder / "x.npy", np.float32([-np.inf, 1, np.inf]))
    ingot(*words)
    assert np.load(ingot.folder / "output_0.npy").tolist() == [2] * 20
    for logits in ([0, np.nan, 1], [-np.inf] * 3):
        np.save(ingot.folder / "x.npy", np.float32(logits))
        assert "no logit may be NaN" in ingot(*words, status=1).stderr


def test_seeded_draws_at_the_same_place_in_two_files_keep_apart(ingot):
    for name in ("a", "b"):
        ingot.write(f"{name}.ingot", "graph run(x: f32[3]) -> (y) { y = x + random(size=[3], seed=7) }")
    ingot.write(
        "m.ingot", 'import "a.ingot" as a\nimport "b.ingot" as b\ngraph g(x: f32[3]) -> (y) { y = a(x) - b(x) }'
    )
    ingot("run", "m.ingot", "--input", "x=[0, 0, 0]", "--engine", "interpreter", "-o", ".")
    assert np.load(ingot.folder / "output_0.npy").tolist() == [0, 0, 0]


def test_a_count_in_place_of_the_overlap_is_refused(ingot):
    model = ingot.write("m.ingot", "graph g(b: f32[3, 4], s: f32[3]) -> (y) { y = non_max_suppression(b, s, 10, 0.5) }")
    assert "max_boxes=" in ingot("show", model, status=1).stderr
