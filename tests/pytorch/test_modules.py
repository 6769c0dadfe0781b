"""ingot.compile of a module, against the module itself."""

import collections
import copy

import numpy as np
import pytest
import torch
from torch import nn, randn
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan, while_loop

import ingot
from tests.pytorch.support import Function, assert_same, check

Pair = collections.namedtuple("Pair", "total scaled")


def test_an_example_of_one_row_may_have_an_open_batch():
    net = nn.Sequential(nn.Linear(4, 8), nn.GELU(), nn.Linear(8, 2))
    model = check(net, (randn(1, 4),), (randn(5, 4),), dynamic_shapes=[{0: "batch"}], dim={"batch": (1, 8)})
    assert model.inputs == (ingot.Tensor("input", "f32", ("batch", 4)),)
    assert isinstance(model(np.ones((2, 4))), np.ndarray)
    with pytest.raises(ingot.Error, match="batch is 9"):
        model(randn(9, 4))


class Nested(nn.Module):
    def forward(self, x, parts, *, gain, double=False, unused=None):
        total = x + parts["a"] * parts["b"][1] - parts["b"][0]
        return {
            "pair": Pair(total, [total * gain * (2 if double else 1)]),
            "none": None,
            "count": x.shape[0],
            "tag": "x",
        }


def test_keywords_and_nested_values_keep_their_structure():
    def arguments(rows):
        return randn(rows, 3), {"a": randn(rows, 3), "b": [randn(3), randn(3)]}

    shapes = {"x": {0: "n"}, "parts": {"a": {0: "n"}}}
    model = ingot.compile(Nested(), arguments(2), {"gain": randn(()), "double": True}, dynamic_shapes=shapes)
    (x, parts), gain = arguments(4), randn(())
    wanted = Nested()(x, parts, gain=gain, double=True)
    assert_same(model(x, parts, gain=gain, double=True), wanted)
    assert_same(model(double=True, gain=gain, parts=dict(reversed(parts.items())), x=x), wanted)
    for call, text in [
        (lambda: model(x, parts, gain=gain, double=False), "compiled for double=True"),
        (lambda: model(x, parts, double=True), "'gain' is missing"),
        (lambda: model(x, {"a": x}, gain=gain, double=True), "structure of its example"),
    ]:
        with pytest.raises(ingot.Error, match=text):
            call()


def test_one_example_given_twice_stays_two_inputs():
    x = randn(3)
    check(Function(lambda _, a, b: a - 2 * b), (x, x), (randn(3), randn(3)))


def through_views(_, x):
    y = x * 1
    row, transposed, kept = y[1], y.t(), y.t().contiguous()
    y[:, ::2] += 1
    row.mul_(3)
    transposed[0, 1:] = 7
    y.view(-1)[3:9].relu_()
    y.diagonal().sub_(1)
    y.t().reshape(-1).zero_()  # A copy.
    y.reshape(2, -1)[1, :2] = -1  # A view.
    nn.functional.dropout(y, training=False).add_(0.5)
    y.float()[y > 7] = 0
    first, second = y.chunk(2, 1)
    first.copy_(second * first)
    return y, row, transposed, kept


def test_a_change_in_place_is_seen_through_every_view():
    check(Function(through_views), (randn(3, 4),))


def update_cache(_, cache, position, x):
    cache.index_copy_(0, position, x)
    return cache.sum(0)


def test_an_input_that_is_changed_in_place_changes_for_the_caller():
    check(Function(update_cache), (randn(5, 2), torch.tensor([3]), randn(1, 2)))


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("history", torch.zeros(4, 2))
        self.register_buffer("calls", torch.tensor(0), persistent=False)

    def forward(self, x):
        with torch.no_grad():
            self.history[1:] = self.history[:-1].clone()
            self.history[0] = x
        self.calls += 1
        return self.history.sum(0) / self.calls


@pytest.mark.parametrize("decomposed", [False, True])
def test_a_buffer_that_changes_is_a_variable(decomposed):
    module, steps = Counter(), randn(6, 2)
    program = torch.export.export(copy.deepcopy(module), (steps[0],))
    model = ingot.compile(program.run_decompositions() if decomposed else program)
    assert_same([model(x) for x in steps], [module(x) for x in steps])
    assert_same(
        {name: torch.from_numpy(array) for name, array in model.variables.items()}, dict(module.named_buffers())
    )


def test_training_mode_keeps_its_meaning_and_is_pointed_out():
    net, x = nn.Sequential(nn.Conv1d(2, 3, 3), nn.BatchNorm1d(3)), randn(4, 2, 9)
    with pytest.warns(UserWarning, match=r"training mode(.|\n)*eval\(\)"):
        model = check(net, (x,), (x * 2,))
    np.testing.assert_allclose(model.variables["1.running_var"], net[1].running_var, rtol=1e-5)
    with pytest.warns(UserWarning, match="training mode"):
        dropped = ingot.compile(nn.Dropout(0.25), (torch.ones(4000),))(torch.ones(4000))
    assert_same(dropped.unique(), torch.tensor([0, 4 / 3]))
    assert 0.2 < (dropped == 0).float().mean() < 0.3


def test_tied_weights_are_one_parameter():
    embed, head = nn.Embedding(10, 4), nn.Linear(4, 10, bias=False)
    head.weight = embed.weight
    model = check(nn.Sequential(embed, head), (torch.tensor([1, 7]),), trainable="all")
    assert len(model.variables) == 1


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
@pytest.mark.parametrize("batch_first", [False, True])
def test_recurrent_layers_take_any_length(kind, batch_first):
    net = kind(3, 5, num_layers=2, bidirectional=True, batch_first=batch_first).eval()
    check(net, (randn(4, 2, 3),), (randn(1, 7, 3),), (randn(9, 1, 3),), dynamic_shapes=[["a", "b", None]])


@pytest.mark.parametrize("kind", [nn.LSTMCell, nn.GRUCell, nn.RNNCell])
def test_cells(kind):
    check(kind(3, 5), (randn(2, 3),))


def test_an_lstm_with_projections_is_decomposed():
    check(nn.LSTM(3, 5, proj_size=2), (randn(4, 2, 3),))


def test_a_transformer():
    net = nn.Transformer(16, 2, 1, 1, 32, batch_first=True).eval()
    calls = (randn(2, 5, 16), randn(2, 4, 16)), (randn(1, 9, 16), randn(1, 1, 16))
    check(net, *calls, dynamic_shapes=[["batch", "source"], ["batch", "target"]])


CONTROL = {
    "cond": lambda _, x: torch.cond(x.sum() > 0, lambda a: a.sin(), lambda a: a * 2, (x,)),
    "while_loop": lambda _, x: while_loop(
        lambda n, a: a.abs().sum() < 100, lambda n, a: (n + 1, a * 2 + x), (torch.tensor(0), x.clone())
    ),
    "scan": lambda _, x: scan(lambda carry, row: (carry * 0.5 + row, carry - row), torch.zeros(3), x),
    "map": lambda _, x: map_rows(lambda row, last: row.cumsum(0) * last, x, x[-1].clone()),
}


@pytest.mark.parametrize("name", CONTROL)
def test_control_flow(name):
    check(Function(CONTROL[name]), (randn(4, 3).abs(),), (-randn(6, 3).abs(),), dynamic_shapes=[{0: "n"}])


def bounded(_, x, count):
    n = count.item()
    torch._check(n >= 0)
    torch._check(n <= 8)
    return x[x > 0] * 2, torch.ones(n) * n, x.nonzero()


def test_sizes_that_depend_on_data():
    check(Function(bounded), (randn(8), torch.tensor(3)), (-torch.ones(8), torch.tensor(0)))


def test_sizes_that_export_ruled_out_are_refused():
    module = Function(lambda _, x: x + 1 if x.shape[0] % 2 == 0 else x - 1)
    model = check(module, (randn(4),), (randn(10),), dynamic_shapes=[{0: "n"}])
    with pytest.raises(ingot.Error, match="exported only for"):
        model(randn(5))


def test_derived_sizes():
    half = torch.export.Dim("half", max=9)
    module = Function(lambda _, x, y: x.view(-1, 2).sum(1) + y[1:])
    model = check(module, (randn(6), randn(4)), (randn(10), randn(6)), dynamic_shapes=[{0: 2 * half}, {0: half + 1}])
    for sizes in (7, 4), (6, 5), (20, 11):
        with pytest.raises(ingot.Error):
            model(*map(randn, sizes))


def test_spectra():
    def denoise(_, x):
        spectrum = torch.stft(x, 32, 8, window=torch.hann_window(32), return_complex=True)
        masked = spectrum * torch.sigmoid(spectrum.abs())
        return masked, masked[:, 1:-2], masked.narrow(2, 3, 4), torch.istft(masked, 32, 8, window=torch.hann_window(32))

    check(Function(denoise), (randn(2, 128),))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_other_types(dtype):
    net, x = nn.Sequential(nn.Linear(8, 8), nn.LayerNorm(8), nn.SiLU()).to(dtype), randn(3, 8).to(dtype)
    model, margin = ingot.compile(net, (x,)), 16 * torch.finfo(dtype).eps
    for given in x, x.t().contiguous().t():
        assert_same(model(given), net(x).detach(), rtol=margin, atol=margin)


def test_weights_in_another_layout():
    check(nn.Conv2d(3, 4, 3).to(memory_format=torch.channels_last), (randn(1, 3, 5, 5),))


def test_what_the_reader_lacks_is_decomposed():
    check(Function(lambda _, x: torch.logaddexp(torch.deg2rad(x).fliplr(), torch.diag(x[0]))), (randn(3, 3),))


def test_an_unknown_operator_is_named_with_its_module_and_line():
    net = nn.Sequential(
        collections.OrderedDict(solver=Function(lambda _, x: torch.linalg.eigvalsh(x) + torch.digamma(x)))
    )
    with pytest.raises(ingot.Unsupported, match=r"(?s)eigh.* in solver, at .*\.py:\d+.*digamma"):
        ingot.compile(net, (randn(3, 3),))


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_pt2e_runs_on_bytes(is_dynamic):
    from torchao.quantization.pt2e import quantize_pt2e
    from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86

    net = nn.Sequential(nn.Conv2d(16, 16, 3), nn.ReLU(), nn.Flatten(), nn.Linear(576, 32)).eval()
    x = randn(2, 16, 8, 8)
    quantizer = x86.X86InductorQuantizer().set_global(
        x86.get_default_x86_inductor_quantization_config(is_dynamic=is_dynamic)
    )
    prepared = quantize_pt2e.prepare_pt2e(torch.export.export(net, (x,)).module(), quantizer)
    prepared(x)
    converted = quantize_pt2e.convert_pt2e(prepared)
    model = ingot.compile(converted, (x,))
    assert "u8 by i8" in model.summary() and (is_dynamic or "of f32" not in model.summary())
    assert (model(x) - converted(x)).norm() < 0.1 * (converted(x) - net(x)).norm()


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(8, 8, 3, padding=1), nn.Conv2d(8, 8, 3, padding=1)

    def forward(self, x):
        return x + self.conv2(self.conv1(x).relu_())


def blocks():
    return nn.Sequential(
        collections.OrderedDict(layer1=nn.Sequential(Block(), Block()), layer2=nn.Sequential(Block()))
    ).eval()


def test_profile_and_compare_speak_of_modules():
    net, x = blocks(), randn(1, 8, 6, 6)
    model = ingot.compile(net, (x,))
    assert {"layer1.1.conv2", "layer2.0.conv1"} <= set(model.profile(x, seconds=0.01).layers)
    assert model.compare(x).first is None and model.compare(x).non_finite is None
    net.layer2[0].conv1.weight.data *= 2
    assert model.compare(x).first.layer == "layer2.0.conv1"
    assert_same(ingot.compile(net, (x,), output="layer1")(x), net.layer1(x).detach())


def test_compare_names_the_first_nan():
    net, x = blocks(), randn(1, 8, 6, 6)
    net.layer1[1].conv2.bias.data[3] = torch.nan
    assert ingot.compile(net, (x,)).compare(x).non_finite == "layer1.1.conv2"


def test_calibration_takes_a_loader():
    net, images = blocks(), randn(16, 8, 6, 6)
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(images, torch.arange(16)), 4)
    model = ingot.compile(net, (images[:1],), precision="int8", calibrate=loader, keep="layer1.0.conv1")
    assert "5 of u8 by i8" in model.summary()
    assert 0 < (model(images[:1]) - net(images[:1])).norm() < 0.03 * net(images[:1]).norm()


def test_pytorchs_other_files_get_their_cures(ingot, tmp_path):
    net = nn.Linear(2, 2)
    torch.save(net.state_dict(), tmp_path / "a.pt2")
    with torch.device("meta"):
        torch.export.save(torch.export.export(nn.Linear(2, 2), (randn(2),)), tmp_path / "c.pt2")
    for name, cause in {"a": "torch.save", "c": "meta device"}.items():
        assert cause in ingot("show", f"{name}.pt2", status=1).stderr


class Optional(nn.Module):
    def forward(self, a, b=None, c=None):
        return a + (0 if b is None else 10 * b) + 100 * c


def test_arguments_by_position_follow_forward():
    a, b, c = randn(3, 2)
    assert_same(ingot.compile(Optional(), kwargs={"c": c, "a": a, "b": b})(a, b, c), Optional()(a, b, c))
    with pytest.raises(ingot.Error, match="argument 2 is 'b'"):
        ingot.compile(Optional(), (a,), {"c": c})(a, c)


def test_a_size_of_one_that_takes_another_path_is_refused():
    centre, rows = Function(lambda _, x: x - x.mean(0) if x.shape[0] > 1 else x), [{0: "n"}]
    for module in centre, Function(lambda _, x: x.squeeze(0).sum(0)):
        model = check(module, (randn(3, 2),), (randn(2, 2),), dynamic_shapes=rows)
        with pytest.raises(ingot.Error, match=r"n (is|=) 1"):
            model(randn(1, 2))
    with pytest.raises(ingot.Error, match="something else when n is 1"):
        ingot.compile(centre, (randn(1, 2),), dynamic_shapes=rows)
    program = torch.export.export(module, (randn(3, 2),), dynamic_shapes=[[{0: torch.export.Dim.DYNAMIC}]])
    with pytest.raises(ingot.Error, match="squeezes an open axis"):
        ingot.compile(program)(randn(1, 2))
    assert ingot.compile(Function(lambda _, x: -x.squeeze()), (randn(1, 1),), dynamic_shapes=rows)([[2]]) == -2


def delayed(self, x):
    old, self.last = self.last, x * 1
    return old


def test_an_export_that_departs_from_its_module_is_refused():
    with pytest.raises(ingot.Error, match=r"clone\(\)"):
        ingot.compile(Function(delayed, last=nn.Buffer(torch.zeros(2))), (torch.ones(2),))


def test_arguments_that_hide_something():
    negated = torch.tensor([1 + 2j]).conj().imag
    assert ingot.compile(nn.ReLU6(), (randn(1),))(negated) == 0
    with pytest.raises(ingot.Error, match="out of range"):
        ingot.compile(nn.Embedding(3, 2), (torch.tensor([1]),))(torch.tensor([-1]))
    x = randn(2)
    with pytest.raises(ingot.Error, match="share its memory"):
        ingot.compile(Function(lambda _, a, b: a.add_(1) + b), (x, x))(x, x)


def test_complex_arithmetic():
    check(Function(lambda _, x, z: (torch.exp(2j * x) / (z + 1j)) @ z), (randn(3, 3), randn(3, 3, dtype=torch.cfloat)))


def test_a_hugging_face_decoder_needs_no_setting():
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    net, ids = LlamaForCausalLM(LlamaConfig(vocab_size=20, **sizes)).eval(), torch.tensor([[1, 5, 7]])
    assert_same(ingot.compile(net, kwargs={"input_ids": ids})(ids).logits, net(ids).logits.detach())
    assert net.config.use_cache
