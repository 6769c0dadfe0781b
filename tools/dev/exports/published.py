"""Models that are published as ONNX files, for which ONNX Runtime is the reference."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download

from benchmark.networks import sentences

from .export import Array, Export, Sample


def with_reference(path: str, samples: list[dict[str, Array]]) -> Export:
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]
    return Export(Path(path), [Sample([each[name] for name in names], session.run(None, each)) for each in samples])


def minilm(_: Path, file: str) -> Export:
    return with_reference(hf_hub_download("Xenova/all-MiniLM-L6-v2", file), [sentences(128), sentences(37, 9, 22)])


def piper(_: Path) -> Export:
    repository, voice = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    numbers = json.loads(Path(hf_hub_download(repository, f"{voice}.json")).read_bytes())["phoneme_id_map"]

    def speak(phonemes: str, length_scale: float) -> dict[str, Array]:
        ids = [numbers[each][0] for each in "_".join(f"^{phonemes}$")]
        # The other two scales are those of the noise, which no two engines draw alike.
        scales = np.array([0, length_scale, 0], np.float32)
        return {"input": np.array([ids], np.int64), "input_lengths": np.array([len(ids)], np.int64), "scales": scales}

    samples = [speak("ðə kwɪk bɹaʊn fɑks dʒʌmps oʊvɚ ðə leɪzi dɑg.", 1), speak("ə", 1.3)]  # noqa: RUF001
    return with_reference(hf_hub_download(repository, voice), samples)
