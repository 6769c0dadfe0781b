"""CUDA's schedules against the interpreter, at sizes on both sides of each choice. INGOT_TEST_SEED draws others."""

import os
import random
import re

import pytest

SEED = int(os.environ.get("INGOT_TEST_SEED", "0"))
SHORT, MIDDLE, LONG = (1, 2, 3, 4, 7, 12), (16, 31, 32, 33, 64, 100, 129), (256, 300, 1024, 1031, 2052)
HUGE = (16384, 16385, 20002, 40003)

# A capital letter is a size from one of those lists: A to C are short, L to N middling, X and Y long, and Z huge.
FAMILIES = {
    "maps": [
        "(x: f32[A, L, M], b: f32[M]) { y = gelu(x + b) * f32(arange(M)) }",
        "(x: f64[A, L, M], z: i8[A, M, L]) { y = transpose(x, [0, 2, 1]) + f64(z) }",
        "(x: u8[L, A, B, M]) { y = transpose(x, [3, 1, 2, 0]) }",
        "(x: f16[L, M], z: f16[A, M], s: f16) { y = concatenate(x * s, z, transpose(transpose(x)[::-1]), axis=0) }",
        "(x: f32[A, L, M]) { y = pad(x, [[0, 1], [2, 0], [4, 4]]) }",
        "(t: f32[L, M], u: f32[N]) { y = t[i64(u * (L - 1.0))] + 1 }",
    ],
    "rows": [
        "(x: f32[L, M]) { y = softmax(x * 5, axis=-1) }",
        "(x: f32[A, X]) { y = softmax(x * 5, axis=-1) }",
        "(x: f32[A, X, L]) { y = softmax(x * 5, axis=1) }",
        "(x: f32[A, L, M], s: f32[L, M]) { y = layer_norm(x, s, axis=1) + x }",
        "(x: i16[L, A, M]) { y = max(x, axis=[0, 2]) }",
        "(x: f32[X, L]) { y = x / sum(abs(x)) }",
        "(x: f32[X, M], z: f32[M]) { y = argmin(x, axis=0) + i64(any(x > z, axis=0)) }",
        "(x: f32[A, L, 13, 9]) { y = average_pool(x, [5, 4], pads=[2, 1, 1, 2]) }",
        "(x: f64[L, M], w: f64[M, N]) { y = x @ w }",
        "(x: f32[1, X], w: f32[X, L], v: f32[L, X]) { y = relu(x @ w) + x @ transpose(v) }",
    ],
    "pieces": [
        "(x: f32[A, Z]) { y = sum(x * x) }",
        "(x: f32[A, 16388]) { y = softmax(x * 5, axis=-1) }",
        "(x: f16[A, 2, Z]) { y = argmax(x, axis=-1) + i64(any(x > 0.999, axis=-1)) }",
        "(x: f32[2, 50, 43, L], s: f32[L]) { y = relu(x - mean(x, axis=[1, 2], keepdims=true)) * s }",
        "(x: f32[X, 9, L]) { y = sum(abs(x), axis=[0, 1]) }",
        "(x: f32[Z, 8]) { y = all(x > -0.9999, axis=0, keepdims=true) & (x > 0) }",
        "(x: f32[A, Z]) { y = cumsum(x, axis=1) }",
        "(x: i8[Z, 9]) { y = cumsum(x, axis=0) }",
        "(x: f32[Z]) { y = x[x > 0] * 2 }",
        "(x: f32[A, 40, B], z: f32[A, 700, B], u: f32[700]) { y = scatter(x, z, i64(u * 39), axis=1) }",
        "(x: f32[L, 30], z: f32[L, M], u: f32[L, M]) { y = put_along_axis(x, i64(u * 29), z, axis=1) }",
    ],
    "products": [
        "(x: f32[A, L, M], w: f32[M, N], b: f32[N]) { y = tanh(x @ w + b) }",
        "(x: f32[X, L], w: f32[M, X]) { y = transpose(x) @ transpose(w) > 100 }",
        "(x: f32[A, 1, L, M], w: f32[B, M, N]) { y = x[..., ::-1] @ w }",
        "(x: f32[L, M]) { y = x @ f32(reshape(arange(M * N), [M, N])) }",
        "(x: f32[2100, A], w: f32[A, 2048]) { y = x @ w }",
        "(x: f32[17000, A], w: f32[A, 70]) { y = x @ w }",
        "(x: f32[L, X], w: f32[X, M]) { y = f16(round(x * 2)) @ f16(round(w * 2)) }",
        "(x: f32[2100, L], w: f32[2048, L]) { y = bf16(round(x * 2)) @ transpose(bf16(round(w * 2))) }",
        "(x: f32[A, L, 11, 9], w: f32[M, L, 3, 2]) { y = conv(x, w, pads=[2, 0, 1, 1], dilations=[2, 1]) }",
        "(x: f32[A, 1100], w: f32[1100, 100]) { y = x @ w }",
        "(x: f32[A, 24, L], w: f32[27, 8, 5]) { y = conv(x, w, strides=2, pads=3, groups=3) }",
        "(x: f32[A, 8, 5, 6], w: f32[8, L, 3, 3]) { y = conv_transpose(x, w, strides=2) }",
    ],
    # Small integers, so that sums are exact in any order and in every type.
    "cores": [
        "(x: f16[L, 136], w: f16[136, 200]) { y = round(x * 2) @ round(w * 2) }",
        "(x: bf16[X, 48], w: bf16[M, X]) { y = transpose(round(x * 2)) @ transpose(round(w * 2)) }",
        "(x: f16[A, 1, L, M], w: f16[B, M, N]) { y = round(x * 2)[..., ::-1] @ round(w * 2) }",
        "(x: f16[A, 1100]) { y = round(x * 2) @ f16(reshape(arange(1100 * 70), [1100, 70]) % 3 - 1) }",
        "(x: f16[A, 16, 11, L]) { y = conv(round(x), f16(reshape(arange(9216), [64, 16, 3, 3]) % 5 - 2), pads=1) }",
        "(x: f16[A, 6, 11, 9], w: f16[48, 3, 3, 2]) { y = conv(round(x), round(w), strides=2, pads=1, groups=2) }",
        "(x: f32[L, M], w: bf16[N, M]) { y = x @ transpose(f32(w)) }",
    ],
    "attention": [
        "(q: f32[1, 4, A, 8], k: f16[1, 2, X, 8], v: bf16[1, 2, X, M]) { y = attention(q * 9, f32(k), f32(v)) }",
        "(q: f32[2, 1, L, 8], k: f32[2, 1, X, 8], u: f32[L, 1]) { y = attention(q, k, k, arange(X) < i64(u * 900)) }",
        "(q: f32[A, 2, L, M], k: f32[A, 2, N, M], v: f32[A, 2, N, L]) { y = attention(q * 9, k, v, causal=true) }",
        "(q: f32[1, 4, L, 8], k: f32[1, 2, X, 8], v: f32[1, 2, X, M], m: f32[L, 1]) { y = attention(q, k, v, m > 0) }",
        "(q: f32[70, 64, A], k: f32[70, A, L], v: f32[70, L, 8]) { y = softmax(q @ k * 3) @ v + 1 }",
        "(q: f32[L, A], k: f32[A, M], v: f32[M, N], m: f32[L, 1]) { y = softmax(q @ k + log(relu(m))) @ v }",
        """(q: f32[L, A], k: f32[A, M], v: f32[M, N], m: f32[L, 1]) {
          p = softmax(q @ k + log(m))
          y = where(isnan(p), 0, p) @ v }""",
        "(q: f32[L, A], k: f32[A, L], v: f32[L, N]) { y = softmax(transpose(q @ k)) @ v }",
    ],
    "half attention": [
        "(q: f16[A, 4, L, 64], k: f16[A, 2, N, 64], v: f16[A, 2, N, 64]) { y = attention(q * 4, k, v, causal=true) }",
        "(q: bf16[1, 1, 300, 128], k: bf16[1, 1, 300, 128]) { y = attention(q, k, k, causal=true) }",
        "(q: f16[1, 4, A, 40], k: f16[1, 1, X, 40], v: f16[1, 1, X, 100], m: f32[X])"
        " { y = attention(q, k, v, m > 0.5) }",
        "(q: f16[L, 20], k: f16[20, M], v: f16[72, M]) { y = softmax(q @ k * 0.25) @ transpose(v) + 1 }",
        "(q: f16[1, 1, L, 16], k: f16[1, 1, X, 16], m: f32[L, 1]) { y = attention(q, k, k, m > 0.5) }",
        "(q: f16[L, 160], k: f16[160, M], v: f16[M, 16]) { y = softmax(q @ k * 0.125) @ v }",
    ],
    "library": [
        "(x: f32[A, X]) { y = cumsum(x, axis=1) }",
        "(x: i64[L, M, A]) { y = cumsum(transpose(x, [0, 2, 1]), axis=2) }",
        "(x: f32[X, A]) { y = argsort(round(x * 9), axis=0, descending=true) }",
        "(x: f32[A, X, B]) { v, y = top_k(round(x * 40), 20, axis=1) }",
        "(x: f32[Z]) { order = argsort(x); y = order[:3] + order[7:4:-1] }",
        '(x: f32[L, M], z: f32[X, M], u: f32[X]) { y = scatter(x, z, i64(u * (L - 1.0)), function="add") }',
        "(x: f32[A, L]) { y = sort(sqrt(x)) }",
        "(x: f32[A, L, M], z: f32[A, X, M], u: f32[X]) { y = scatter(x, z, i64(u * (L - 1.0)), axis=1) }",
        '(x: f32[L], z: f32[X], u: f32[X]) { y = scatter(x * 2, z, i64(u * (L - 1.0)), function="add") }',
        "(x: f32[A, X]) { y = irfft(rfft(x) * 2, X) }",
        "(x: f64[A, L, 2]) { y = fft(x, complex=true) + ifft(x) }",
    ],
}


def module(family, open_sizes):
    """One graph that calls each of the family's, and the values of its open sizes."""
    draw, graphs, inputs, calls, options = random.Random(f"{SEED} {family} {open_sizes}"), [], [], [], []
    for number, template in enumerate(FAMILIES[family]):
        text, signature = template.replace(") {", ") -> (y) {", 1), template.split("{")[0]
        for letters, sizes in (("ABC", SHORT), ("LMN", MIDDLE), ("XY", LONG), ("Z", HUGE)):
            for letter in filter(template.__contains__, letters):
                size = draw.choice(sizes)
                may_stay = open_sizes and letter in signature and f"{letter} - 1.0" not in template
                stays_open = may_stay and draw.random() < 0.6
                text = text.replace(letter, f"{letter.lower()}{number}" if stays_open else str(size))
                options += [f"--size={letter.lower()}{number}={size}"] * stays_open
        graphs.append(f"private graph g{number}{text}")
        own = re.findall(r"(\w+): (\w+(?:\[.*?\])?)", text.split("{")[0])
        inputs += [f"{name}_{number}: {declared}" for name, declared in own]
        calls.append(f"y{number} = g{number}({', '.join(f'{name}_{number}' for name, _ in own)})")
    outputs = ", ".join(f"y{number}" for number in range(len(calls)))
    return "\n".join([*graphs, f"graph whole({', '.join(inputs)}) -> ({outputs}) {{", *calls, "}"]), options


@pytest.mark.parametrize("open_sizes", [False, True], ids=["fixed", "open"])
@pytest.mark.parametrize("family", FAMILIES)
def test_against_the_interpreter(ingot, family, open_sizes):
    text, options = module(family, open_sizes)
    print(text, options)
    for order in ("forward", "reverse"):
        ingot.environment["INGOT_EMULATOR_ORDER"] = order
        ingot("check", ingot.write("m.ingot", text), "--engine", "cuda-emulator", *options)


def test_each_call_splits_its_rows_if_they_are_few_and_long(ingot):
    text = "graph g(x: f32[m, n]) -> (a, b, c) { a = softmax(x * 5); b = cumsum(x, axis=1); c = x / max(x, axis=0) }"
    for rows, length in ((3, 8191), (3, 8192), (2, 20001), (1100, 9), (0, 9000)):
        for order in ("forward", "reverse"):
            ingot.environment["INGOT_EMULATOR_ORDER"] = order
            ingot(
                "check",
                ingot.write("m.ingot", text),
                "--engine=cuda-emulator",
                f"--size=m={rows}",
                f"--size=n={length}",
            )


def test_tf32_is_close_to_f32_and_only_for_cuda(ingot):
    text = """graph g(x: f32[n, 72], w: f32[72, 136], u: f32[2, 12, 9, 7]) -> (a, b, c, d) {
      a = x @ w
      b = transpose(x) @ x
      c = w[1:, 1:] @ transpose(w[:, 1:])
      d = conv(u, sin(f32(reshape(arange(6912), [64, 12, 3, 3]))), pads=1)
    }"""
    options = [ingot.write("m.ingot", text), "--precision=tf32", "--size=n=150"]
    for order in ("forward", "reverse"):
        ingot.environment["INGOT_EMULATOR_ORDER"] = order
        ingot("check", *options, "--engine=cuda-emulator")
    assert "only for CUDA" in ingot("check", *options, status=2).stderr
    # 1 + 3 / 2**12 has a bit too many, and rounds up.
    ingot.write("m.ingot", "graph g(x: f32[64, 64]) -> (y) { y = (x @ x)[0, 0] }")
    given = ["run", "m.ingot", "--engine=cuda-emulator", f"--input=x={1 + 3 / 2**12}"]
    assert float(ingot(*given, "--precision=tf32").stdout.split("=")[1]) == pytest.approx(64 * (1 + 2**-10) ** 2)
    assert float(ingot(*given).stdout.split("=")[1]) == pytest.approx(64 * (1 + 3 / 2**12) ** 2)


def test_each_schedule_is_chosen_where_it_fits(ingot):
    wanted = {
        "(x: f32[64, 64]) -> (y) { y = x + 1 }": "store_quad(",
        "(x: f32[64, 64]) -> (y) { y = transpose(x) + 1 }": "transpose(",
        "(x: f32[64, 384]) -> (y) { y = softmax(x) }": "Team<32> ",
        "(x: f32[2, 9000]) -> (y) { y = softmax(x) }": "Team<256> ",
        "(x: f32[n]) -> (y) { y = x + 1 }": "store_quad(",
        "(x: f32[n, 3, 224, 224]) -> (y) { y = sum(x * x) }": "const Index piece",
        "(x: f32[1, 256, 256, 32]) -> (y) { y = x - mean(x, axis=[1, 2], keepdims=true) }": "store_quad(",
        "(x: f32[100000, 8]) -> (y) { y = cumsum(x, axis=0) }": "scan_piece<double>(",
        "(x: f32[n]) -> (y) { y = x[x > 0] }": "find_latest(",
        '(x: f32[9], i: i64[n], z: f32[n]) -> (y) { y = scatter(x, z, i, function="add") }': "apply_sorted(",
        "(x: f32[2, 9000]) -> (y) { y, i = top_k(x, 7) }": "9000, 1, 7, ",
        "(x: f32[m, n]) -> (y) { y = softmax(x) }": "const Index piece",
        "(x: f32[1, 512], w: f32[512, 64]) -> (y) { y = x @ w }": "Team<32, true> ",
        "(x: f32[4096, 4096]) -> (y) { y = x @ x }": "contract<SingleTile<128, 128>",
        "(x: f32[4096, 4096]) -> (y) { y = x @ transpose(x) }": "INGOT_LEAN_KERNEL",
        "(x: f32[64, 4096]) -> (y) { y = x @ transpose(x) }": "contract_in_pieces<",
        "(x: bf16[64, 64]) -> (y) { y = x @ x }": "contract<BrainHalfTile<",
        "(x: f32[1, 4, n, 64]) -> (y) { y = attention(x, x, x) }": "attend<",
        "(x: f16[1, 4, n, 64]) -> (y) { y = attention(x, x, x, causal=true) }": "Softmax::zeros_if_hidden, true,",
        "(x: f16[n, 64]) -> (y) { y = softmax(x @ transpose(x)) @ x }": "attend_on_cores<",
        "(x: f32[1, 512], w: f32[512, 512]) -> (y) { y = x @ w }": "contract_in_pieces<SingleTile<16, 64>",
    }
    for graph, text in wanted.items():
        ingot("compile", ingot.write("m.ingot", f"graph g{graph}"), "-o", "out", "--target=cuda", "--emit=source")
        assert text in ingot.source("out/m.kernels.cu"), graph
    ingot.write("m.ingot", "graph g(x: f32[1, 4, n, 64]) -> (y) { y = attention(x, x, x) }")
    ingot("compile", "m.ingot", "-o", "out", "--target=cuda", "--emit=source", "--strict")
    assert "attend" not in ingot.source("out/m.kernels.cu")


def test_a_kernel_with_too_many_open_sizes_is_refused(ingot):
    inputs, names = ", ".join(f"x{i}: f32[n{i}]" for i in range(520)), ", ".join(f"x{i}" for i in range(520))
    ingot.write("m.ingot", f"graph g({inputs}) -> (y) {{\n  y = concatenate({names})\n}}")
    error = ingot("compile", "m.ingot", "-o", "out", "--target=cuda", "--emit=source", status=1).stderr
    assert "m.ingot:2" in error and "CUDA allows 512" in error and "--dim" in error


@pytest.mark.parametrize("optimise", [["-O0"], []], ids=["plain", "optimised"])
def test_the_host_counts_only_the_loops_that_sizes_settle(ingot, optimise):
    counted = [
        "for i in range(n) { y = y * 0.5 + x[i] }",
        "for i in range(n - 1, 1, -3) { for j in range(2, n, 2) { y = y * 0.5 + x[i] - x[j] } }",
        "i = 3; while n >= i { y = y * 0.5 + f32(i); i += 2 }",
        "i = 4; while i >= n - 9 { y = y * 0.5 + f32(i); i -= 1 }",
    ]
    asked = [
        "for i in range(n) { y = y * 0.5 + x[i]; if i == 4 { break } }",
        "i = 1; while i < n { y = y * 0.5 + x[i]; i += i }",
        "i = 0; z = x; while i < len(z) { y = y * 0.5 + z[i]; z = z[1:]; i += 1 }",
        "for i in range(i64(x[0, 0] * 3) + 4) { y = y * 0.5 + 1 }",
    ]
    for loops in (counted, asked):
        graphs = [f"graph g{i}(x: f32[n, 4]) -> (y) {{ y = x[0]; {loop} }}" for i, loop in enumerate(loops)]
        ingot.write("m.ingot", "\n".join(graphs))
        ingot("compile", "m.ingot", "-o", "out", "--target=cuda", "--emit=source", *optimise)
        assert ingot.source("out/m.cpp").count("for (;;)") == (0 if loops is counted else len(asked))
        for size in (1, 8):
            ingot("check", "m.ingot", "--engine", "cuda-emulator", f"--size=n={size}", *optimise)
