"""Case folders in ONNX's test layout, as Windows programs and through ingot.exe."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from .wine import MINGW, Wine

OF_THE_PROGRAM = ("--repeat", "--input")  # Every other option is the compiler's.


def find_cases(folder: Path) -> list[Path]:
    return sorted({data.parent for data in folder.resolve().rglob("test_data_set_*")})


def cpu_levels() -> list[str]:
    """One for each instruction set that this machine has. A portable library picks the best."""
    has_avx512 = "avx512vl" in Path("/proc/cpuinfo").read_text()
    return ["x86-64", *(["x86-64-v3"] if has_avx512 else []), "portable"]


def tensors(data: Path, stem: str) -> list[np.ndarray]:
    count = len(list(data.glob(f"{stem}_*.pb")))
    return [numpy_helper.to_array(onnx.load_tensor(str(data / f"{stem}_{i}.pb"))) for i in range(count)]


class Case:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.model = next(path.name for path in sorted(folder.glob("model*")) if path.suffix != ".safetensors")
        described = folder / "data.json"
        self.settings: dict[str, Any] = json.loads(described.read_text()) if described.exists() else {}
        self.compiling = ["compile", self.model, "--name", "m"]
        self.running: list[str] = []
        words = iter(self.settings.get("args", []))
        for word in words:
            if word in OF_THE_PROGRAM:
                self.running += [word, next(words)]
            else:
                self.compiling.append(word)

    def compile(self, ingot: Path, *options: object) -> None:
        command = [str(ingot), *self.compiling, *map(str, options)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(done.stderr)

    def compare(self, found: np.ndarray, expected: np.ndarray) -> None:
        if found.shape != expected.shape or found.dtype != expected.dtype:
            raise AssertionError(f"{found.dtype}{found.shape} is not {expected.dtype}{expected.shape}")
        if expected.dtype.kind == "f":
            rtol = max(self.settings.get("rtol", 1e-3), 2.0**-8 if expected.dtype == np.float16 else 0)
            np.testing.assert_allclose(found, expected, rtol, self.settings.get("atol", 1e-7))
        elif "steps" in self.settings:
            np.testing.assert_allclose(found.astype(np.int64), expected, 0, self.settings["steps"])
        else:
            np.testing.assert_array_equal(found, expected)

    def check_program(self, ingot: Path, wine: Wine, cpu: str) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            out = Path(scratch)
            self.compile(ingot, "-o", out, "--emit", "exe", "--cxx", MINGW, "--cpu", cpu)
            for data in sorted(self.folder.glob("test_data_set_*")):
                inputs = tensors(data, "input")
                for i, array in enumerate(inputs):
                    np.save(out / f"{i}.npy", array)
                for threads in 1, 3:
                    words = [*(f"{i}.npy" for i in range(len(inputs))), *self.running, "--threads", threads]
                    printed = wine("m.exe", *words, "-o", "results", cwd=out).stdout
                    if printed != self.settings.get("stdout", ""):
                        raise AssertionError(f"it printed {printed!r}")
                    for i, expected in enumerate(tensors(data, "output")):
                        self.compare(np.load(out / f"results/output_{i}.npy"), expected)

    def check_sources(self, ingot: Path, wine: Wine, windows_ingot: Path) -> None:
        def files(folder: Path) -> dict[str, bytes]:
            return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

        with tempfile.TemporaryDirectory() as scratch:
            linux, windows = Path(scratch, "linux"), Path(scratch, "мои файлы")
            self.compile(ingot, "-o", linux, "--emit", "source")
            wine(windows_ingot, *self.compiling, "-o", f"Z:{windows}", "--emit", "source", cwd=self.folder)
            expected, found = files(linux), files(windows)
            if differing := sorted(name for name in expected | found if expected.get(name) != found.get(name)):
                raise AssertionError(f"these differ: {', '.join(differing)}")
