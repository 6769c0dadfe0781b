"""Modules as streams, and torch.linalg, against PyTorch on whole signals."""

import itertools

import pytest
import torch
from torch import nn, randn
from torch.nn import functional as F

import ingot
from tests.pytorch.support import Function, check


def local_attention(self, x):
    steps = torch.arange(x.shape[2])
    distance = steps[:, None] - steps
    q, k, v = self.qkv(x.mT).unflatten(2, (3, 2, 4)).permute(2, 0, 3, 1, 4)
    return F.scaled_dot_product_attention(q, k, v, (distance >= 0) & (distance < 12)).transpose(2, 3).flatten(1, 2)


def banded_attention(self, x):
    band = torch.ones(x.shape[2], x.shape[2], dtype=torch.bool).tril().triu(-5)
    return self.layer(x.mT, x.mT, x.mT, attn_mask=~band, need_weights=False)[0].mT


def spectral_gate(self, x):
    frames = F.pad(x[0], (24, 0)).unfold(1, 32, 8) * self.window
    spectra = torch.fft.rfft(frames)
    kept = torch.fft.irfft(spectra * spectra.abs().tanh(), 32)
    return F.fold(kept.mT, (1, x.shape[2] + 24), (1, 32), stride=(1, 8))[None, :, 0, 0, :-24]


def centred_spectrogram(self, x):
    return torch.stft(x[0], 32, 8, window=self.window, return_complex=True).abs()


# Each takes [1, 4, time], and gives time as its last axis. The number is its delay.
STREAMS = {
    "chomped": (Function(lambda m, x: m.conv(x)[..., :-8].relu() + x, conv=nn.Conv1d(4, 4, 3, 1, 8, 4)), 0),
    "replicated": (Function(lambda m, x: m.conv(F.pad(x, (4, 0), "replicate")), conv=nn.Conv1d(4, 2, 5)), 0),
    "codec": (
        Function(
            lambda m, x: m.up(m.down(F.pad(x, (4, 0))).tanh())[..., :-4],
            down=nn.Conv1d(4, 6, 8, 4),
            up=nn.ConvTranspose1d(6, 2, 8, 4),
        ),
        0,
    ),
    "upsampled": (nn.Sequential(nn.AvgPool1d(2), nn.Upsample(scale_factor=2), nn.BatchNorm1d(4)), 0),
    "same": (nn.Sequential(nn.Conv1d(4, 4, 5, padding="same"), nn.AvgPool1d(3, 1, 1)), 3),
    "spectral": (Function(lambda m, x: m.conv(F.pad(x[:, None], (2, 0, 1, 1))), conv=nn.Conv2d(1, 3, 3)), 0),
    "lstm": (Function(lambda m, x: m.rnn(x.mT)[0].mT, rnn=nn.LSTM(4, 5, 2, batch_first=True)), 0),
    "gru": (Function(lambda m, x: m.rnn(x.mT)[0].mT, rnn=nn.GRU(4, 5, batch_first=True)), 0),
    "running mean": (Function(lambda _, x: x - x.cumsum(2) / torch.arange(1, x.shape[2] + 1)), 0),
    "local attention": (Function(local_attention, qkv=nn.Linear(4, 24)), 0),
    "banded attention": (Function(banded_attention, layer=nn.MultiheadAttention(4, 2, batch_first=True)), 0),
    "overlap-add": (Function(spectral_gate, window=torch.hann_window(32)), 0),
    "centred spectrogram": (Function(centred_spectrogram, window=torch.hann_window(32)), 5),
}


@pytest.mark.parametrize("name", STREAMS)
def test_a_module_streams(name):
    module, delay = STREAMS[name]
    signal = randn(1, 4, 960)
    with torch.no_grad():
        wanted = module.eval()(signal)
    model = ingot.compile(module, (signal,), dynamic_shapes=[{2: "time"}], stream="time")
    ends = [0, 8, 16, 16, 56, 800, 960]
    got = torch.cat([model(signal[..., first:last]) for first, last in itertools.pairwise(ends)], -1)
    assert got.shape[-1] >= wanted.shape[-1] - 1
    torch.testing.assert_close(got[..., delay:], wanted[..., : got.shape[-1] - delay], rtol=1e-4, atol=1e-4)


def test_linear_systems():
    def systems(_, a, b):
        lower = torch.linalg.cholesky(a @ a.mT + torch.eye(3))
        return (
            torch.linalg.solve(a, b),
            torch.linalg.solve(a, b[..., 0]),
            torch.linalg.solve(a, b.mT, left=False),
            *torch.linalg.inv_ex(a),
            torch.linalg.det(a),
            torch.linalg.cholesky(lower @ lower.mT, upper=True),
            torch.cholesky_solve(b, lower),
            torch.cholesky_inverse(lower.mT, upper=True),
            torch.linalg.solve_triangular(a, b, upper=True, unitriangular=True),
        )

    check(Function(systems), (randn(4, 3, 3).double(), randn(4, 3, 2).double()))
