"""The section on speech: the Whisper sample's one call, beside its two ONNX files driven through ONNX Runtime."""

import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from . import builds, programs
from .settings import BenchmarkError, Rows, Settings, package

SAMPLE = Path(__file__).resolve().parents[3] / "samples/transcribe"
RECORDINGS = Path("/usr/share/pocketsphinx/test/data/librivox")
START_OF_TRANSCRIPT, END_OF_TEXT = 50258, 50257


def with_onnx_runtime(folder: Path, sound: Any, threads: int) -> Callable[[], list[int]]:
    """Its spectrogram is made beforehand, by transformers."""
    import transformers

    spectrogram = transformers.WhisperFeatureExtractor()(sound, sampling_rate=16000).input_features[0]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    encoder, step = (onnxruntime.InferenceSession(folder / name, options) for name in ("encoder.onnx", "step.onnx"))
    names, allowed = [each.name for each in step.get_inputs()], np.load(folder / "tables.npz")["allowed"]

    def transcribe() -> list[int]:
        heard = encoder.run(None, {"spectrogram": spectrogram})
        tokens, caches = [START_OF_TRANSCRIPT], [np.zeros((0, 384), np.float32)] * len(heard)
        for position in range(447):
            scores, *caches = step.run(None, dict(zip(names, [np.array(tokens[-1:]), *heard, *caches], strict=True)))
            if (token := int(np.argmax(scores[0] + allowed[min(position, 4)]))) == END_OF_TEXT:
                break
            tokens.append(token)
        return tokens

    return transcribe


def time_speech(settings: Settings) -> Rows:
    import soundfile

    ingot = package(settings)
    if not RECORDINGS.is_dir():
        raise BenchmarkError("the section on speech needs the Debian package pocketsphinx-testdata")
    sound = np.concatenate([soundfile.read(path, dtype="float32")[0] for path in sorted(RECORDINGS.glob("*.wav"))])
    folder, script = settings.folder / "speech", SAMPLE / "export_whisper.py"
    builds.keep(folder, [builds.digest(script)], lambda: builds.run(sys.executable, script, folder))
    graph = shutil.copy(SAMPLE / "whisper.ingot", folder)

    def with_ingot(threads: int, precision: Any) -> Callable[[], list[int]]:
        model = ingot.compile(graph, threads=threads, precision=precision, cpu=settings.cpu)
        return lambda: list(model(sound))

    def rows() -> Rows:
        for threads in settings.threads:
            calls = {"ingot": with_ingot(threads, None), "int8": with_ingot(threads, "int8")}
            calls["onnxruntime"] = with_onnx_runtime(folder, sound, threads)
            tokens = {name: call() for name, call in calls.items()}
            if tokens["ingot"] != tokens["onnxruntime"]:
                raise BenchmarkError("ingot is WRONG: its transcript is not ONNX Runtime's")
            times: dict[str, list[float]] = {name: [] for name in calls}
            for number in range(settings.rounds):
                for name in list(calls)[:: -1 if number % 2 else 1]:
                    time.sleep(0.3)  # For the last one's threads to stop spinning.
                    start = time.perf_counter()
                    calls[name]()
                    times[name].append(time.perf_counter() - start)
            row = {"name": f"{len(sound) / 16000:.0f} s, {len(tokens['ingot'])} tokens", "threads": threads}
            yield row | {"same_in_int8": tokens["int8"] == tokens["ingot"]} | programs.summarise(times, "ingot")

    return rows()
