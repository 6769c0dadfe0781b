"""The section on language models: SmolLM2-135M at 4 bits, beside llama.cpp and ONNX Runtime GenAI."""

import contextlib
import functools
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from . import builds, floors, programs
from .language_program import CAPACITY, STEPS
from .settings import BenchmarkError, Row, Rows, Settings

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = Path("/usr/share/common-licenses/GPL-3")
CONTEXTS = (128, 1024)
FLAGS = (
    *("--state", "past_key_values.*=present.*", "--bind", "attention_mask=1"),
    *("--dim", "batch_size=1", "--dim", f"past_sequence_length=0..{CAPACITY}"),
)
# The share of next tokens on which a contender must agree with GenAI. llama.cpp's weights are rounded in its own way.
LEAST_AGREEMENT = 0.7


@functools.cache
def download() -> str:
    import huggingface_hub

    return str(huggingface_hub.snapshot_download(MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"]))


def built_model(settings: Settings, name: str = "genai", source: Path | None = None) -> Path:
    folder = settings.folder / "language" / name
    words = ["-i", str(source or download()), "-o", str(folder), "-p", "int4", "-e", "cpu", "-c", str(folder / "cache")]
    command = [sys.executable, "-m", "onnxruntime_genai.models.builder", *words, "--extra_options", "hf_token=false"]
    return builds.keep(folder, command, lambda: builds.run(*command))


def llama_package(settings: Settings) -> Path:
    """Its Python binding comes with llama.cpp's source, and builds that for this machine."""
    folder = settings.folder / "language/llama.cpp"

    def make() -> None:
        print("building llama.cpp", file=sys.stderr)
        pip = (sys.executable, "-m", "pip")
        builds.run(*pip, "download", "--no-deps", "--no-binary", "llama-cpp-python", "-d", folder, "llama-cpp-python")
        shutil.unpack_archive(next(folder.glob("*.tar.gz")), folder / "source")
        os.environ["CMAKE_ARGS"] = "-DLLAVA_BUILD=OFF -DLLAMA_BUILD_COMMON=OFF"
        builds.run(*pip, "install", "--target", folder / "package", *folder.glob("source/*"))

    return builds.keep(folder, [sys.version], make)


def llama_model(settings: Settings) -> Path:
    folder, llama = settings.folder / "language/gguf", llama_package(settings)
    quantise = f"""import sys; sys.path.insert(0, {str(llama / "package")!r}); import llama_cpp as llama
options = llama.llama_model_quantize_default_params(); options.ftype = llama.LLAMA_FTYPE_MOSTLY_Q4_0
sys.exit(llama.llama_model_quantize(b"f16.gguf", b"q4_0.gguf", options))"""

    def make() -> None:
        converter = next(llama.glob("source/*/vendor/llama.cpp/convert_hf_to_gguf.py"))
        builds.run(sys.executable, converter, download(), "--outtype", "f16", "--outfile", folder / "f16.gguf")
        builds.run(sys.executable, "-c", quantise, cwd=folder)

    return builds.keep(folder, [download(), quantise], make) / "q4_0.gguf"


def ingot_library(settings: Settings, name: str, *more: str) -> Path:
    folder, model = settings.folder / f"language/{name}-{settings.cpu}", built_model(settings) / "model.onnx"
    flags = ["-o", str(folder), "--name", "net", "--emit", "shared", "--weights", "external", "--cpu", settings.cpu]
    make = functools.partial(builds.run, settings.ingot, "compile", model, *flags, *FLAGS, *more)
    return builds.keep(folder, [builds.digest(settings.ingot), model.stat().st_mtime_ns, FLAGS], make) / "libnet.so"


def text_tokens(settings: Settings) -> list[int]:
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(str(built_model(settings) / "tokenizer.json"))
    return list(tokenizer.encode(TEXT.read_text()).ids)


def take_turn(process: "subprocess.Popen[str]", tokens: list[int]) -> Any:
    assert process.stdin and process.stdout
    process.send_signal(signal.SIGCONT)
    print(json.dumps(tokens), file=process.stdin, flush=True)
    if not (line := process.stdout.readline()):
        raise BenchmarkError(f"`{process.args!s}` ended with status {process.wait()}")
    process.send_signal(signal.SIGSTOP)
    return json.loads(line)


def summarise(turns: dict[str, list[Any]], key: str) -> Row:
    times = {name: [turn[key] for turn in each] for name, each in turns.items()}
    times["llama"] = min(times["llama"], times.pop("llama-flash"), key=statistics.median)
    return programs.summarise(times, "ingot")


def time_language(settings: Settings) -> Rows:
    model, tokens = built_model(settings), text_tokens(settings)
    library = ingot_library(settings, "ingot", "--output", "logits[:,-1]")
    in_llama = (llama_model(settings), llama_package(settings) / "package")
    places = {"ingot": (library, settings.package_folder), "genai": (model, model)}
    places |= {"llama": in_llama, "llama-flash": in_llama}
    shape = json.loads((model / "genai_config.json").read_text())["model"]["decoder"]
    token_bytes = 2 * 4 * shape["num_hidden_layers"] * shape["num_key_value_heads"] * shape["head_size"]

    def rows_on(threads: int, stack: contextlib.ExitStack) -> Rows:
        processes = {}
        for name, paths in places.items():
            command = [sys.executable, Path(__file__).with_name("language_program.py"), str(threads), name, *paths]
            pipe = subprocess.PIPE
            processes[name] = stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True))  # type: ignore[arg-type]
            stack.callback(processes[name].kill)
            take_turn(processes[name], tokens[: 2 * STEPS])
        for context in CONTEXTS:
            turns: dict[str, list[Any]] = {name: [] for name in places}
            for number in range(settings.rounds):
                for name in list(places)[:: -1 if number % 2 else 1]:
                    turns[name].append(take_turn(processes[name], tokens[: context + STEPS]))
            for name, each in turns.items():
                if np.equal(each[0]["guesses"], turns["genai"][0]["guesses"]).mean() < LEAST_AGREEMENT:
                    raise BenchmarkError(f"{name} is WRONG: it predicts other tokens than GenAI")
            row: Row = {"name": f"{context} tokens", "threads": threads, "context": context}
            if settings.floors:
                size = library.with_name("net.weights").stat().st_size + token_bytes * (context + STEPS // 2)
                row["floor_seconds"] = size / floors.best_rate(threads, size, settings)
            yield row | {key: summarise(turns, key) for key in ("prompt", "step")}

    def rows() -> Rows:
        for threads in settings.threads:
            with contextlib.ExitStack() as stack:
                yield from rows_on(threads, stack)

    return rows()
