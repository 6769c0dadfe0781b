"""Checks one model, inside its framework's environment: python -m exports.check NAME INGOT FOLDER."""

import contextlib
import hashlib
import importlib
import importlib.metadata
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from .catalogue import MODELS, Entry
from .export import Array, numbered, store


def export_if_stale(entry: Entry, folder: Path) -> None:
    module_name, function = entry.recipe.split(".")
    source = Path(__file__).with_name(f"{module_name}.py").read_text()
    packages = sorted(f"{each.name} {each.version}" for each in importlib.metadata.distributions())
    digest = hashlib.sha256(repr((entry.recipe, entry.arguments, source, packages)).encode()).hexdigest()
    stamp = folder / "exported-by"
    if stamp.exists() and stamp.read_text() == digest:
        return
    for data in [*numbered(folder, "test_data_set"), *folder.glob("model/")]:
        shutil.rmtree(data)
    folder.mkdir(parents=True, exist_ok=True)
    stamp.unlink(missing_ok=True)
    print(f"exporting {folder.name}", file=sys.stderr)
    with contextlib.redirect_stdout(sys.stderr):
        recipe = getattr(importlib.import_module(f".{module_name}", __package__), function)
        store(recipe(folder, *entry.arguments), folder)
    stamp.write_text(digest)


def compare(entry: Entry, got: list[Array], wanted: list[Array]) -> tuple[bool, str]:
    """Whether the outputs agree, and the figure for the one that agrees least."""
    got_shapes, wanted_shapes = [each.shape for each in got], [each.shape for each in wanted]
    if got_shapes != wanted_shapes:
        return False, f"the outputs' shapes are {got_shapes}, not {wanted_shapes}"
    if entry.sorts_boxes:
        orders = [np.argsort(arrays[0][:, 1]) for arrays in (got, wanted)]
        got, wanted = (
            [each[order] if len(each) == len(order) else each for each in arrays]
            for arrays, order in zip((got, wanted), orders, strict=True)
        )
    both = list(zip(got, wanted, strict=True))
    if any((a != b).any() for a, b in both if b.dtype.kind == "U"):
        return False, "a string differs"
    pairs = [(a.astype(np.float64).ravel(), b.astype(np.float64).ravel()) for a, b in both if b.dtype.kind != "U"]
    norm = np.linalg.norm
    # NumPy's min and max keep a NaN, which then fails the comparison.
    if entry.least_cosine is not None:
        cosine = float(np.min([a @ b / (norm(a) * norm(b)) for a, b in pairs]))
        return cosine >= entry.least_cosine, f"cosine {cosine:.5f}"
    error = float(np.max([norm(a - b) / (norm(b) or 1) for a, b in pairs]))
    return error <= entry.largest_error, f"L2 error {error:.1e}"


def model_in(folder: Path) -> Path:
    return folder / ("model" if (folder / "model").is_dir() else "model.onnx")


def check_sample(entry: Entry, ingot: Path, data: Path) -> tuple[bool, str]:
    with tempfile.TemporaryDirectory() as results:
        command: list[str | Path] = [ingot, "run", model_in(data.parent), *numbered(data, "input"), *entry.flags]
        if status := subprocess.run([*command, "-o", results], check=False).returncode:
            return False, f"ingot exited with status {status}"
        got = [np.load(path) for path in numbered(Path(results), "output")]
    return compare(entry, got, [np.load(path) for path in numbered(data, "output")])


def main(name: str, ingot: Path, folder: Path) -> int:
    export_if_stale(MODELS[name], folder)
    # Running a model fixes what it must from the inputs, so this shows that the sizes can stay open.
    with tempfile.TemporaryDirectory() as sources:
        command: list[str | Path] = [ingot, "compile", model_in(folder), "--emit", "source", "-o", sources]
        compiled = subprocess.run([*command, *MODELS[name].flags], check=False, stdout=subprocess.DEVNULL)
    verdicts = []
    for data in numbered(folder, "test_data_set"):
        passed, figure = check_sample(MODELS[name], ingot, data)
        shape = "x".join(str(size) for size in np.load(data / "input_0.npy").shape)
        print(f"{'passed' if passed else 'FAILED'}  {name:35} {shape:14} {figure}", flush=True)
        verdicts.append(passed)
    return 0 if compiled.returncode == 0 and verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])))
