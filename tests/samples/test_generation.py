"""The pattern of samples/gpt2 on a tiny model: an import, called for the prompt and then in a loop, with a cache."""

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper

VOCABULARY, WIDTH, COUNT = 384, 32, 12

NET = """
<ir_version: 9, opset_import: ["" : 18]>
net (int64[count] tokens, float[before, 32] past_keys, float[before, 32] past_values)
    => (float[384] logits, float[after, 32] keys, float[after, 32] values)
<int64 one = {1}, int64 zero = {0}, int64 last = {-1}, int64[1] second = {1}, float hidden = {-1e9}> {
  before = Shape<end = 1>(past_keys)
  count = Shape(tokens)
  after = Add(before, count)
  start = Squeeze(before)
  stop = Squeeze(after)
  new = Range(start, stop, one)
  all = Range(zero, stop, one)
  meaning = Gather(embedding, tokens)
  place = Gather(position, new)
  x = Add(meaning, place)
  q = MatMul(x, to_query)
  k = MatMul(x, to_key)
  v = MatMul(x, to_value)
  keys = Concat<axis = 0>(past_keys, k)
  values = Concat<axis = 0>(past_values, v)
  scores = Gemm<transB = 1>(q, keys)
  column = Unsqueeze(new, second)
  visible = LessOrEqual(all, column)
  masked = Where(visible, scores, hidden)
  shares = Softmax(masked)
  seen = MatMul(shares, values)
  mixed = MatMul(seen, merge)
  y = Add(x, mixed)
  z = MatMul(y, to_key)
  both = Mul(y, z)
  all_logits = MatMul(both, readout)
  logits = Gather(all_logits, last)
}
"""

GRAPH = """
import "net.onnx" as net
graph generate(prompt: i64[1 <= given], end: i64) -> (tokens) {
  logits, keys, values = net(prompt, zeros([0, 32]), zeros([0, 32]))
  tokens = [argmax(logits)]
  for step in range(1, 12) {
    if tokens[-1] == end { break }
    logits, keys, values = net(tokens[-1:], keys, values)
    tokens = concatenate([tokens, [argmax(logits)]])
  }
}
"""


def generate(weights, prompt):
    """With no cache."""
    text = list(prompt)
    for _ in range(COUNT):
        x = np.float64(weights["embedding"][text] + weights["position"][: len(text)])
        query, keys, values = x[-1] @ weights["to_query"], x @ weights["to_key"], x @ weights["to_value"]
        shares = np.exp(keys @ query)
        y = x[-1] + shares / shares.sum() @ values @ weights["merge"]
        text.append(int(np.argmax(y * (y @ weights["to_key"]) @ weights["readout"])))
    return text[len(prompt) :]


def test_an_import_generates_with_a_growing_cache(ingot):
    random = np.random.default_rng(0)
    shapes = {"embedding": (VOCABULARY, WIDTH), "position": (24, WIDTH), "readout": (WIDTH, VOCABULARY)}
    shapes |= dict.fromkeys(["to_query", "to_key", "to_value", "merge"], (WIDTH, WIDTH))
    weights = {name: random.normal(0, 0.3, shape).astype(np.float32) for name, shape in shapes.items()}
    model = onnx.parser.parse_model(NET)
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
    onnx.save(model, ingot.folder / "net.onnx")
    ingot.write("model.ingot", GRAPH)

    def run(prompt, end):
        ingot("run", "model.ingot", "--input", f"prompt={prompt}", "--input", f"end={end}", "-o", "results")
        return np.load(ingot.folder / "results/output_0.npy").tolist()

    for prompt in [[7], [299, 0, 41], list(range(100, 113))]:
        expected = generate(weights, prompt)
        assert len(set(expected)) > COUNT // 2
        assert run(prompt, end=-1) == expected
        assert run(prompt, end=expected[4]) == expected[: expected.index(expected[4]) + 1]

    # Two calls share one copy of each weight. Padding adds less than the smallest of them.
    ingot("compile", "model.ingot", "-o", "out", "--emit", "source")
    sizes = [value.nbytes for value in weights.values()]
    assert (ingot.folder / "out/model.weights").stat().st_size < sum(sizes) + min(sizes)
