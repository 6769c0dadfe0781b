"""Compare Ingot with LiteRT's reference kernels and TensorFlow Lite Micro, on models that LiteRT's converter makes.

Set INGOT_PYTHON to use an interpreter that has the packages of requirements.txt, in this folder.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from . import references
from .references import Arrays

ROOT = Path(__file__).resolve().parents[3]
MODELS = ROOT / "build/tflite/models"
FORMS = ["float", "f16", "hybrid", "int8", "16x8"]
INTEGER_FORMS = FORMS[3:]
TOLERANCE = 1e-4  # For real numbers, as a share of an output's largest.
FAILED = "FAILED"


def inputs_for(model: Any, reals: Arrays) -> Arrays:
    def quantized(tensor: Any, real: Any) -> Any:
        dtype = np.dtype(references.TYPE_NAMES[tensor.type])
        if dtype.kind == "f":
            return real
        codes = np.round(real / tensor.quantization.scale[0]) + tensor.quantization.zeroPoint[0]
        return np.clip(codes, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)

    graph = model.subgraphs[0]
    return [quantized(graph.tensors[index], real) for index, real in zip(graph.inputs, reals, strict=True)]


def run_ingot(content: bytes, inputs: Arrays, engine: str) -> Arrays | str:
    """The outputs, or the error."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "m.tflite").write_bytes(content)
        files = [f"{folder}/input_{i}.npy" for i in range(len(inputs))]
        for file, array in zip(files, inputs, strict=True):
            np.save(file, array)
        program = os.environ.get("INGOT_EXECUTABLE", str(ROOT / "build/bin/ingot"))
        command = [program, "run", "--engine", engine, f"{folder}/m.tflite", *files, "-o", folder]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        count = len(list(Path(folder).glob("output_*")))
        return done.stderr.strip() if done.returncode else [np.load(f"{folder}/output_{i}.npy") for i in range(count)]


def difference(outputs: Arrays | str, expected: Arrays) -> str:
    """Empty if integers are equal, and real numbers are within the tolerance."""
    if isinstance(outputs, str):
        return outputs
    for i, (got, wanted) in enumerate(zip(outputs, expected, strict=True)):
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
            return f"output {i} is {got.dtype}{list(got.shape)}, not {wanted.dtype}{list(wanted.shape)}"
        gaps, size = np.abs(got.astype(float) - wanted), np.abs(wanted.astype(float)).max(initial=0)
        if count := np.count_nonzero(~(gaps <= (TOLERANCE * size if got.dtype.kind == "f" else 0))):
            return f"output {i} is up to {gaps.max():.3g} off, of {size:.3g}, in {count} of {gaps.size}"
    return ""


def faults_by_operator(content: bytes, inputs: Arrays) -> list[str]:
    """Gives each operator the inputs that it has in the reference, so that a rounding the other way cannot spread."""
    faults = []

    def run(single: bytes, given: Arrays) -> Arrays | None:
        expected = references.either(single, given)
        if expected is not None and (fault := difference(run_ingot(single, given, "interpreter"), expected)):
            faults.append(f"{references.operations(references.unpacked(single)).pop()[0]}: {fault}")
        return expected

    return faults if references.by_turns(content, inputs, run) else ["its operators cannot run alone"]


def check(engine: str, path: Path) -> tuple[str, str]:
    """The verdict, and any details."""
    name, form, _ = path.name.split(".")
    content = path.read_bytes()
    model = references.unpacked(content)
    inputs = inputs_for(model, list(np.load(MODELS / f"{name}.npz").values()))
    judges: dict[str, references.Runner] = {"match LiteRT": references.litert}
    if form in INTEGER_FORMS:
        judges = {
            "match TensorFlow Lite Micro": references.micro,
            "match it with LiteRT for the operators that it lacks": references.by_turns,
            **judges,
        }
    answers = ((verdict, judge(content, inputs)) for verdict, judge in judges.items())
    verdict, expected = next((each for each in answers if each[1] is not None), ("run in neither", None))
    if expected is None:
        return verdict, "neither reference runs it"
    outputs = run_ingot(content, inputs, engine)
    if not (fault := difference(outputs, expected)):
        return verdict, ""
    # Only a network that rounds real numbers to integers has an excuse.
    has_reals = any(dtype == "float32" and kind != "QUANTIZE" for kind, dtype in references.operations(model))
    if isinstance(outputs, str) or form in FORMS[:2] or not has_reals or not name.startswith("network"):
        return FAILED, f"{fault} (it should {verdict})"
    faults = faults_by_operator(content, inputs)
    return (FAILED, faults[0]) if faults else ("match only one operator at a time", f"as a whole, {fault}")


def convert(forms: list[str], names: list[str]) -> None:
    """Starts again after a model that crashes the converter."""
    command = [sys.executable, "-m", "tflite_checks.convert", str(MODELS), ",".join(forms), *names]
    while True:
        before = len(list(MODELS.iterdir()))
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if done.returncode == 0:
            return
        if done.returncode > 0 or len(list(MODELS.iterdir())) == before:
            sys.exit(done.stderr[-3000:])


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/check-tflite", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only the models whose names start so")
    parser.add_argument("--form", action="append", choices=FORMS, help="only this form")
    parser.add_argument("--engine", default="compiled", choices=["compiled", "interpreter"])
    parser.add_argument("--fresh", action="store_true", help=f"convert again what {MODELS} already holds")
    arguments = parser.parse_args()
    forms = arguments.form or FORMS

    def chosen(suffix: str) -> list[Path]:
        paths = [path for form in forms for path in sorted(MODELS.glob(f"*.{form}.{suffix}"))]
        return [path for path in paths if path.name.startswith(tuple(arguments.names or [""]))]

    MODELS.mkdir(parents=True, exist_ok=True)
    for path in chosen("*") if arguments.fresh else []:
        path.unlink()
    convert(forms, arguments.names)
    # With no weights to narrow, several forms are the same file.
    distinct = {references.without_metadata(path.read_bytes()): path for path in reversed(chosen("tflite"))}
    paths = list(distinct.values())[::-1]
    if not paths:
        parser.error("no model has such a name")

    counts = {form: Counter[str]() for form in forms}
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for path, (verdict, details) in zip(paths, pool.map(partial(check, arguments.engine), paths), strict=True):
            counts[path.name.split(".")[1]][verdict] += 1
            if details:
                print(f"{FAILED if verdict == FAILED else '':6}  {path.stem:32} {details}", flush=True)
    for path in chosen("refused"):
        print(f"{'':6}  {path.stem:32} the converter refuses it")
    for form, verdicts in counts.items():
        print(
            f"{form}: of {verdicts.total()} models, " + "; ".join(f"{n} {what}" for what, n in verdicts.most_common())
        )
    return 1 if any(verdicts[FAILED] for verdicts in counts.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
