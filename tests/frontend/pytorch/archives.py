"""Changed copies of the archives that PyTorch wrote for the cases."""

import json
import zipfile
from pathlib import Path

CASES = Path(__file__).parents[2] / "cases/pytorch"
PROGRAM = "models/model.json"
WEIGHTS = "data/weights/model_weights_config.json"


def members(case="torch_buffer_state"):
    """By their names below the top folder. Those in JSON are parsed."""
    with zipfile.ZipFile(CASES / case / "model.pt2") as archive:
        files = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    return {name: json.loads(data) if name.endswith(".json") else data for name, data in files.items()}


def write(path, files, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in files.items():
            archive.writestr(f"model/{name}", data if isinstance(data, bytes) else json.dumps(data))
    return path


def nodes(files):
    return files[PROGRAM]["graph_module"]["graph"]["nodes"]
