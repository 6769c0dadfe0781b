"""TensorFlow Lite Micro's custom operators for audio and streams, against its own kernels."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

from tests.frontend.tflite.models import Model, assert_same, check, micro, run, schema

RANDOM = np.random.default_rng(4)


def samples(*shape, dtype="int16"):
    if dtype == "float32":
        return RANDOM.standard_normal(shape).astype(dtype)
    return RANDOM.integers(np.iinfo(dtype).min // 2, np.iinfo(dtype).max // 2, shape).astype(dtype)


def magnitudes(count, dtype):
    """Of every length in bits, and the ends of the range."""
    bits = np.iinfo(dtype).bits
    spread = RANDOM.integers(0, 1 << bits, count - 6, dtype) >> RANDOM.integers(0, bits, count - 6, dtype)
    return np.concatenate([np.array([0, 1, 2, 3, (1 << 32) - 1, (1 << bits) - 1], dtype), spread])


def custom(m, name, inputs, *outputs, **options):
    """Each output is a shape and a type."""
    results = m.op(name, inputs, [m.tensor(*output) for output in outputs], custom=bytes(flexbuffers.Dumps(options)))
    return results if len(results) > 1 else results[0]


def type_code(dtype):
    return getattr(schema.TensorType, dtype.upper())


@pytest.mark.parametrize(
    ("dtype", "length"), [("int16", 4), ("int16", 64), ("int16", 128), ("int32", 32), ("float32", 20)]
)
def test_fourier_transforms(dtype, length):
    m, options = Model(), {"T": type_code(dtype), "fft_length": length}
    inputs = [samples(2, length - 1, dtype=dtype), samples(2, length + 2, dtype=dtype)]
    forward = custom(m, "SignalRfft", [m.input(inputs[0].shape, dtype)], ([2, length + 2], dtype), **options)
    back = custom(m, "SignalIrfft", [m.input(inputs[1].shape, dtype)], ([2, length], dtype), **options)
    check(m.finish(forward, back), inputs, reference=micro)


def gains():
    return RANDOM.integers(-300, 3000, 125).astype(np.int16)


def test_functions_over_their_whole_range():
    m, count = Model(), 300
    wide, x, noise = m.input([count], "uint64"), m.input([count], "uint32"), m.input([count], "uint32")
    outputs = [
        custom(m, "SignalFilterBankSquareRoot", [wide, np.int32(0)], ([count], "uint32")),
        custom(m, "SignalFilterBankLog", [x], ([count], "int16"), input_correction_bits=1, output_scale=1600),
        custom(m, "SignalPCAN", [x, noise, gains()], ([count], "uint32"), snr_shift=9),
    ]
    inputs = [magnitudes(count, np.uint64), magnitudes(count, np.uint32)[::-1].copy(), magnitudes(count, np.uint32)]
    check(m.finish(*outputs), inputs, reference=micro)


def features(clamping):
    """The steps of the keyword spotter's front end, at small sizes."""
    m, channels = Model(), ([3], "uint32")
    window = (np.hanning(24) * 4096).astype(np.int16)
    x = custom(m, "SignalWindow", [m.input([24], "int16"), window], ([24], "int16"), shift=12)
    x, places = custom(m, "SignalFftAutoScale", [x], ([24], "int16"), ([], "int32"))
    x = custom(m, "SignalRfft", [x], ([34], "int16"), T=type_code("int16"), fft_length=32)
    x = custom(m, "SignalEnergy", [x], ([17], "uint32"), start_index=1, end_index=16)
    falling = RANDOM.integers(0, 4096, 15).astype(np.int16)
    bands = np.int16([[1, 3, 6, 10], [0, 2, 5, 9], [2, 3, 4, 6]])
    x = custom(m, "SignalFilterBank", [x, falling, 4096 - falling, *bands], ([3], "uint64"), num_channels=3)
    x = custom(m, "SignalFilterBankSquareRoot", [x, places], channels)
    rates = {
        "smoothing": 409,
        "one_minus_smoothing": 15975,
        "alternate_smoothing": 9830,
        "alternate_one_minus_smoothing": 6554,
    }
    rates |= {
        "clamping": clamping,
        "min_signal_remaining": 819,
        "num_channels": 3,
        "smoothing_bits": 10,
        "spectral_subtraction_bits": 14,
    }
    clean, noise = custom(m, "SignalFilterBankSpectralSubtraction", [x], channels, channels, **rates)
    x = custom(m, "SignalPCAN", [clean, noise, gains()], channels, snr_shift=6)
    x = custom(m, "SignalFilterBankLog", [x], ([3], "int16"), input_correction_bits=3, output_scale=64)
    return m.finish(places, clean, noise, x)


def stream(ingot, content, calls, engine="interpreter"):
    """Each output of all the calls, stacked. A text graph makes the calls in turn."""
    (ingot.folder / "m.tflite").write_bytes(content)
    expected = [np.stack(each) for each in zip(*micro(content, *[[x] for x in calls]), strict=True)]
    names = [[f"y{i}_{call}" for call in range(len(calls))] for i in range(len(expected))]
    lines = [f"{', '.join(each)} = net(x[{call}])" for call, each in enumerate(zip(*names, strict=True))]
    lines += [f"y{i} = stack([{', '.join(each)}], 0)" for i, each in enumerate(names)]
    declared = f"{calls.dtype.kind}{8 * calls.itemsize}{list(calls.shape)}"
    results = ", ".join(f"y{i}" for i in range(len(names)))
    ingot.write(
        "t.ingot", "\n".join(['import "m.tflite" as net', f"graph f(x: {declared}) -> ({results}) {{", *lines, "}"])
    )
    np.save(ingot.folder / "x.npy", calls)
    ingot("run", "t.ingot", "x.npy", f"--engine={engine}", "-o", "out")
    return [np.load(ingot.folder / f"out/output_{i}.npy") for i in range(len(names))], expected


@pytest.mark.parametrize("clamping", [False, True])
def test_audio_features(ingot, clamping):
    calls = samples(4, 24) >> np.int16([[3], [0], [9], [0]])
    calls[3] = 0
    assert_same(*stream(ingot, features(clamping), calls))


def test_audio_features_in_generated_code():
    content, x = features(False), [samples(24)]
    assert_same(run(content, x, "--repeat=2", engine=None), micro(content, x, x)[1])


def assert_same_when_ready(outputs, expected):
    ready = expected[1]
    assert ready.any()
    assert_same([outputs[0][ready], outputs[1]], [expected[0][ready], ready])


@pytest.mark.parametrize("prefill", [False, True])
def test_framer(ingot, prefill):
    m, options = Model(), {"frame_size": 8, "frame_step": 3, "prefill": prefill}
    outputs = custom(m, "SignalFramer", [m.input([2, 3], "int16")], ([2, 1, 8], "int16"), ([], "bool"), **options)
    assert_same_when_ready(*stream(ingot, m.finish(*outputs), samples(5, 2, 3)))


def test_stacker(ingot):
    m, options = Model(), {"num_channels": 2, "stacker_left_context": 2, "stacker_right_context": 1, "stacker_step": 2}
    outputs = custom(m, "SignalStacker", [m.input([2], "int16")], ([8], "int16"), ([], "bool"), **options)
    assert_same_when_ready(*stream(ingot, m.finish(*outputs), samples(6, 2)))


def test_delay(ingot):
    m = Model()
    y = custom(m, "SignalDelay", [m.input([2, 3], "int16")], ([2, 3], "int16"), delay_length=4)
    assert_same(*stream(ingot, m.finish(y), samples(4, 2, 3)))


@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_overlap_add(ingot, dtype):
    m = Model()
    y = custom(m, "SignalOverlapAdd", [m.input([2, 3, 7], dtype)], ([2, 6], dtype), T=type_code(dtype), frame_step=2)
    assert_same(*stream(ingot, m.finish(y), 2 * samples(3, 2, 3, 7, dtype=dtype)))


def test_circular_buffer(ingot):
    m, units = Model(), {"scale": 0.5, "zero_point": 9}
    x, buffer = m.input([1, 1, 1, 2], "int8", **units), m.variable([1, 3, 1, 2], "int8", **units)
    m.op("CIRCULAR_BUFFER", [x], buffer, custom=bytes(flexbuffers.Dumps({"cycles_max": 1})))
    y = m.op("RESHAPE", [buffer, [6]], m.tensor([6], "int8", **units))
    assert_same(*stream(ingot, m.finish(y), samples(4, 1, 1, 1, 2, dtype="int8")))
