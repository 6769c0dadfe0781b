"""Whole models: control flow, variables, signatures, open sizes and the flags."""

import numpy as np
import pytest

from tests.frontend.tflite.models import Model, assert_same, attempt, check, filled, litert, run, schema

X = np.float32([[1, -2, 3], [0.5, 4, -1]])
W = np.arange(12, dtype=np.float32).reshape(4, 3) / 8


def add(graph, a, b, *words, **keywords):
    return graph.op("ADD", [a, b], graph.tensor(*words, **keywords), "Add")


def handle(graph, name="total"):
    return graph.op("VAR_HANDLE", [], graph.tensor([], "resource"), "VarHandle", container="", sharedName=name)


def start_variable(m, value):
    first = m.subgraph("first")
    first.op("ASSIGN_VARIABLE", [handle(first), value], [])
    m.op("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=first.returns())


def accumulate(graph, variable, x):
    total = add(graph, graph.op("READ_VARIABLE", [variable], graph.tensor(X.shape)), x, X.shape)
    graph.op("ASSIGN_VARIABLE", [variable, total], [])
    return total


def sign(m, key, subgraph, **outputs):
    aliases = [filled(schema.TensorMapT(), name=name, tensorIndex=index) for name, index in outputs.items()]
    signature = filled(schema.SignatureDefT(), signatureKey=key, subgraphIndex=subgraph, inputs=[], outputs=aliases)
    m.model.signatureDefs = [*(m.model.signatureDefs or []), signature]


def saved(ingot, content):
    (ingot.folder / "m.tflite").write_bytes(content)
    np.save(ingot.folder / "x.npy", X)
    return "m.tflite"


def dense(batch=-1):
    m = Model()
    inputs = [
        m.input([batch, 3], name="x:0"),
        m.constant(W, name="dense/kernel"),
        m.constant(W[:, 0].copy(), name="dense/bias"),
    ]
    hidden = m.op("FULLY_CONNECTED", inputs, m.tensor([batch, 4], name="dense/BiasAdd"), "FullyConnected")
    return m, hidden


@pytest.mark.parametrize("truth", [False, True])
def test_if(truth):
    m = Model()
    then, otherwise = m.subgraph(), m.subgraph()
    then.returns(add(then, then.input(X.shape), 1.0))
    otherwise.returns(
        otherwise.op("CONCATENATION", [otherwise.input(X.shape)] * 2, otherwise.tensor(), "Concatenation")
    )
    inputs = [m.input([1], "bool"), m.input(X.shape)]
    y = m.op("IF", inputs, m.tensor(), "If", thenSubgraphIndex=then.index, elseSubgraphIndex=otherwise.index)
    check(m.finish(y), [np.array([truth]), X])


@pytest.mark.parametrize(("count", "engine"), [(0, "interpreter"), (3, None)])
def test_while_with_a_variable(count, engine):
    m = Model()
    start_variable(m, X)

    def parameters(graph):
        return [graph.input([], "int32"), graph.input([], "int32"), graph.input(X.shape), graph.input([], "resource")]

    condition, body = m.subgraph(), m.subgraph()
    condition.returns(condition.op("LESS", parameters(condition)[:2], condition.tensor([], "bool")))
    step, limit, x, variable = parameters(body)
    body.returns(add(body, step, np.int32(1), [], "int32"), limit, accumulate(body, variable, x), variable)
    inputs = [np.int32(0), m.input([], "int32"), m.input(X.shape), handle(m)]
    outputs = [m.tensor([], "int32"), m.tensor([], "int32"), m.tensor(X.shape), m.tensor([], "resource")]
    m.op("WHILE", inputs, outputs, "While", condSubgraphIndex=condition.index, bodySubgraphIndex=body.index)
    content, arrays = m.finish(outputs[0], outputs[2]), [np.array(count, np.int32), X]
    assert_same(run(content, arrays, "--repeat=2", engine=engine), litert(content, arrays, arrays)[-1])


def test_a_loop_fills_a_list_as_converted_recurrent_layers_do():
    m = Model()
    condition, body = m.subgraph(), m.subgraph()
    step, _ = condition.input([], "int32"), condition.input(W.shape)
    condition.returns(condition.op("LESS", [step, np.int32(4)], condition.tensor([], "bool")))
    step, rows = body.input([], "int32"), body.input(W.shape)
    following = add(body, step, np.int32(1), [], "int32")

    def bounds(first, rest):
        vector = body.op("RESHAPE", [first, [1]], body.tensor([1], "int32"))
        return body.op("CONCATENATION", [vector, [rest]], body.tensor([2], "int32"), "Concatenation")

    row = body.op("SUM", [rows, [0]], body.tensor([1, 3]), "Reducer", keepDims=True)
    head = body.op("SLICE", [rows, [0, 0], bounds(step, -1)], body.tensor([-1, 3]))
    tail = body.op("SLICE", [rows, bounds(following, 0), [-1, -1]], body.tensor([-1, 3]))
    body.returns(following, body.op("CONCATENATION", [head, row, tail], body.tensor([-1, 3]), "Concatenation"))
    outputs, options = [m.tensor([], "int32"), m.tensor(W.shape)], {"condSubgraphIndex": 1, "bodySubgraphIndex": 2}
    m.op("WHILE", [np.int32(0), m.input(W.shape)], outputs, "While", **options)
    check(m.finish(outputs[1]), [W], engine=None)


def test_a_composite_runs_its_decomposition():
    m = Model()
    inner = m.subgraph()
    inner.returns(add(inner, inner.input(X.shape), 2.0))
    options = {
        "name": "odml.shift",
        "decompositionSubgraphIndex": inner.index,
        "compositeAttributes": [0, 0, 1, 0, 0, 36, 1],
    }
    check(m.finish(m.op("STABLEHLO_COMPOSITE", [m.input(X.shape)], m.tensor(), "StableHLOComposite", **options)), [X])


def test_signatures_are_graphs_that_share_variables(ingot):
    m = Model()
    other = m.subgraph()
    start_variable(m, X)
    sign(m, "peek", m.returns(m.op("READ_VARIABLE", [handle(m)], m.tensor(X.shape))))
    total = accumulate(other, handle(other), other.input(X.shape))
    sign(m, "serving_default", other.returns(total), total=total)
    content = m.finish()
    assert_same(run(content, [X], "--repeat=2", "--output=total"), [3 * X])
    assert_same(run(content, [], "--graph=peek"), [X])
    ingot("compile", saved(ingot, content), "-o", "out", "--cpu=native")
    ingot.link_c("""m_model* m; float x[6] = {10}, y[6];
        CHECK(m_create(NULL, &m) == 0 && m_run(m, x, y) == 0 && m_peek(m, x) == 0 && x[0] == 11 && x[1] == -2);
        CHECK(m_reset(m) == 0 && m_peek(m, x) == 0 && x[0] == 1);""")
    ingot.shell("./a.out")


def test_signatures_train_one_copy_of_a_weight(ingot):
    m, hidden = dense()
    other = m.subgraph()
    weights = other.tensor(W.shape, name="copy", buffer=m.table.tensors[1].buffer)
    sign(m, "first", m.returns(hidden))
    sign(m, "second", other.returns(add(other, other.input(W.shape), weights)))
    shown = ingot("show", saved(ingot, m.finish()), "--trainable=all").stdout
    assert shown.count("param") == 2 and "graph second" in shown


def test_a_microcontroller_takes_the_stored_batch(ingot):
    m, hidden = dense()
    assert "x:0: f32[1, 3]" in ingot("show", saved(ingot, m.finish(hidden)), "--cpu=cortex-m4").stdout
    assert "x:0: f32[2, 3]" in ingot("show", "m.tflite", "--cpu=cortex-m4", "--dim=batch=2").stdout


def test_an_open_batch(ingot):
    m, hidden = dense()
    content = m.finish(hidden)
    check(content, [X])
    assert "x:0: f32[batch, 3]" in ingot("show", saved(ingot, content)).stdout
    assert "x:0: f32[5, 3]" in ingot("show", "m.tflite", "--dim=batch=5").stdout


def test_a_reshape_to_a_batch_of_one():
    def reshaped(declared):
        m, hidden = dense()
        return m.finish(m.op("RESHAPE", [hidden, [1, 2, 2]], m.tensor([declared, 2, 2])))

    each = [litert(reshaped(-1), [row[None]])[0][0] for row in X]
    assert_same(run(reshaped(-1), [X]), [np.concatenate(each)])
    check(reshaped(1), [X[:1]])
    assert "cannot reshape" in attempt(reshaped(1), [X])[0].stderr


def test_output_ends_a_model_before_an_unknown_operator():
    m, hidden = dense()
    expected = litert(m.finish(hidden), [X])[0]
    content = m.finish(m.op("Decode", [hidden], m.tensor(), custom=b""))
    assert_same(run(content, [X], "--output=dense/BiasAdd"), expected)


def test_an_import_can_be_trained(ingot):
    m, hidden = dense()
    saved(ingot, m.finish(hidden))
    shown = ingot("show", "m.tflite", "--trainable=all").stdout
    assert "dense/kernel: f32[4, 3]" in shown and "dense/bias: f32[4]" in shown
    ingot.write("t.ingot", 'import "m.tflite" as net\ngraph f(x: f32[2, 3]) -> (y) {\ny = net(x) * 2\n}')
    ingot("run", "t.ingot", "x.npy", "--engine=interpreter", "--trainable=all", "-o", "out")
    np.testing.assert_allclose(np.load(ingot.folder / "out/output_0.npy"), 2 * (X @ W.T + W[:, 0]))


def test_the_header_gives_scales_and_zero_points(ingot):
    m = Model()
    x = m.input([2, 3], "int8", scale=1.0, zero_point=-128, name="m_run_INPUT_0_SCALE")
    turned = m.op("TRANSPOSE", [x, [1, 0]], m.tensor([3, 2], "int8", scale=0.1, zero_point=5, name="turned"))
    saved(ingot, m.finish(m.op("DEQUANTIZE", [turned], m.tensor([3, 2]))))
    assert "i8[2, 3], scale 1, zero point -128" in ingot("show", "m.tflite").stdout
    ingot("compile", "m.tflite", "-o", "out", "--cpu=native", "--output=turned")
    assert "turned: i8[3, 2], scale 0.1, zero point 5" in ingot.source("out/m.h")
    ingot.link_c("""m_model* m; int8_t x[6] = {-128, 127}, y[6];
        CHECK(m_create(NULL, &m) == 0 && m_run(m, x, y) == 0 && y[0] == -128 && y[2] == 127);
        CHECK(m_run_INPUT_0_SCALE == 1 && m_run_INPUT_0_ZERO_POINT == -128);
        CHECK(m_run_OUTPUT_0_SCALE == 0.1f && m_run_OUTPUT_0_ZERO_POINT == 5);""")
    ingot.shell("./a.out")


def test_weights_that_lie_past_2_gb(ingot):
    m, hidden = dense(2)
    expected = litert(m.finish(hidden), [X])[0]
    offset = 5 << 30
    filled(m.model.buffers[1], data=None, offset=offset, size=W.nbytes)
    saved(ingot, m.finish())
    assert "cut short or damaged" in ingot("show", "m.tflite", status=1).stderr
    with (ingot.folder / "m.tflite").open("r+b") as file:  # The gap takes no room on the disk.
        file.seek(offset)
        file.write(W.tobytes())
    ingot("run", "m.tflite", "x.npy", "--engine=interpreter", "-o", "out")
    (ingot.folder / "m.tflite").unlink()
    assert_same([np.load(ingot.folder / "out/output_0.npy")], expected)


def test_random_numbers_have_their_distributions():
    m = Model()
    uniform, normal = (
        m.op(name, [[4000]], m.tensor(), "Random") for name in ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"]
    )
    classes = m.op(
        "MULTINOMIAL", [np.log(np.float32([[1, 3]])), np.int32(4000)], m.tensor([], "int32"), "Random", seed=1
    )
    moments = [(x.mean(), x.std()) for x in run(m.finish(uniform, normal, classes), [])]
    np.testing.assert_allclose(moments, [(0.5, 0.289), (0, 1), (0.75, 0.433)], atol=0.05)
