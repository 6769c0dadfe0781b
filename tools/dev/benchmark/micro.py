"""The flash, RAM and instructions of int8 .tflite files on emulated Cortex-M cores. Nothing here is timed."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from . import builds
from .settings import BenchmarkError, Row, Rows, Settings

SAMPLE = Path(__file__).resolve().parents[3] / "samples/cortex_m"
# QEMU's only Cortex-M0 board has too little memory as it is.
LARGE_MICROBIT = ("microbit", "-global", "nrf51-soc.sram-size=131072", "-global", "nrf51-soc.flash-size=524288")
CORES = {
    "cortex-m0": (("-mcpu=cortex-m0",), LARGE_MICROBIT),
    "cortex-m4": (("-mcpu=cortex-m4", "-mfloat-abi=hard"), ("mps2-an386",)),
    "cortex-m55": (("-mcpu=cortex-m55", "-mfloat-abi=hard"), ("mps3-an547",)),
}


@dataclass(frozen=True)
class Call:
    """One call of a whole image. Its RAM is the instance, the input, the output and the stack."""

    flash: int
    ram: int
    stack: int
    instructions: int
    output: bytes


def call_on(core: str, folder: Path, library: Sequence[str], given: bytes, output_bytes: int) -> Call:
    """`library` is what the linker needs for the model `m`, whose header is in `out`."""
    flags, machine = CORES[core]
    (folder / "input.bin").write_bytes(given)
    board = ["-nostartfiles", f"-T{SAMPLE / 'board.ld'}", f"-I{SAMPLE}", str(SAMPLE / "board.c"), "-Wl,--gc-sections"]
    program = [f"-DINPUT_BYTES={len(given)}", f"-DOUTPUT_BYTES={output_bytes}", str(builds.NATIVE / "micro.c"), "-Iout"]
    builds.run("arm-none-eabi-gcc", *flags, "-O2", *board, *program, *library, "-lm", "-o", "image.elf", cwd=folder)
    emulator = ["qemu-system-arm", "-machine", *machine, "-display", "none", "-semihosting", "-icount", "shift=0"]
    printed = builds.run(*emulator, "-kernel", "image.elf", cwd=folder, timeout=300)
    known_instructions, known_ticks, ticks, stack, *output = map(int, printed.split())
    rows = [line.split() for line in builds.run("arm-none-eabi-size", "-A", folder / "image.elf").splitlines()]
    sizes = {row[0]: int(row[1]) for row in rows if row and row[0].startswith(".")}
    flash = sum(sizes.get(section, 0) for section in (".text", ".ARM.exidx", ".data"))
    ram = sizes.get(".data", 0) + sizes[".bss"] + stack
    return Call(flash, ram, stack, ticks * known_instructions // known_ticks, bytes(output))


def count_model(name: str, path: Path, settings: Settings) -> Row:
    from tflite_micro.python.tflite_micro import runtime

    peer = runtime.Interpreter.from_file(str(path), arena_size=1 << 22)
    details = peer.get_input_details(0)
    given = np.random.default_rng(0).integers(-128, 128, details["shape"]).astype(details["dtype"])
    peer.set_input(given, 0)
    peer.invoke()
    expected = peer.get_output(0).tobytes()

    folder = settings.folder / "micro" / name
    folder.mkdir(parents=True, exist_ok=True)
    row: Row = {"name": name, "instructions": {}}
    for core, (flags, _) in CORES.items():
        target = ["--cxx", "arm-none-eabi-g++", "--cxxflags", " ".join(flags)]
        builds.run(settings.ingot, "compile", path, "-o", folder / "out", "--name", "m", *target)
        apart, inside = (
            call_on(core, folder, ["out/libm.a", *more], given.tobytes(), len(expected)) for more in ([], ["-DINSIDE"])
        )
        if not apart.output == inside.output == expected:
            return {"name": name, "failure": f"on {core}, the bytes are not TensorFlow Lite Micro's"}
        row["instructions"][core] = apart.instructions
        if core == "cortex-m4":
            row |= {"flash": apart.flash, "ram": apart.ram, "ram_with_input_inside": inside.ram}
    return row


def count_micro(settings: Settings) -> Rows:
    """For the sample, and each case that is named as int8."""
    if missing := [tool for tool in ("arm-none-eabi-g++", "qemu-system-arm") if not shutil.which(tool)]:
        raise BenchmarkError(f"the section micro needs {' and '.join(missing)}")
    paths = {case.name: case / "model.tflite" for case in settings.cases if case.name.endswith("int8")}
    paths["samples-cortex_m"] = SAMPLE / "keywords.tflite"
    return (count_model(name, path, settings) for name, path in paths.items() if path.is_file())
