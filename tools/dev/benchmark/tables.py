"""Results as Markdown tables, padded so that they also read well on a terminal."""

import statistics
from collections.abc import Callable
from typing import Any

from .settings import Row

Table = list[list[str]]

LABELS = {
    "tl2cgen": "TL2cgen",
    "ingot": "Ingot",
    "onnxruntime": "ONNX Runtime",
    "pytorch": "PyTorch",
    "openvino": "OpenVINO",
    "aotinductor": "AOTInductor",
    "portable": "`--cpu portable`",
    "native": "`--cpu native`",
    "tuned": "With `--tuning`",
    "usual": "Without",
    "open": "Open sizes",
    "fixed": "Fixed sizes",
    "short": "In blocks of 16",
    "long": "In blocks of 256",
    "swappable": "Swappable weights",
    "constant": "Constant weights",
    "casadi": "CasADi",
    "one": "One thread",
    "two": "Two threads",
    "c": "C at -O2",
}


def with_unit(value: float, step: int, units: list[str]) -> str:
    while value >= 999.5 and len(units) > 1:
        value, units = value / step, units[1:]
    return f"{value:.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f} {units[0]}"


def format_seconds(seconds: float) -> str:
    return with_unit(seconds * 1e9, 1000, ["ns", "µs", "ms", "s"])


def format_bytes(count: float) -> str:
    return f"{count:.0f} B" if count < 1000 else with_unit(count / 1024, 1024, ["KiB", "MiB", "GiB"])


def format_range(ratio: Row) -> str:
    return f"{ratio['lowest']:.2f} to {ratio['highest']:.2f}"


def format_speed(speed: float) -> str:
    return f"{speed:.2f}" if speed >= 1 else f"**{min(speed, 0.99):.2f}** (slower)"


def count_threads(threads: int) -> str:
    return f"{threads} thread{'' if threads == 1 else 's'}"


def by_threads(rows: list[Row]) -> dict[int, list[Row]]:
    return {row["threads"]: [each for each in rows if each["threads"] == row["threads"]] for row in rows}


def mean_speed(rows: list[Row], other: str) -> float | None:
    """The geometric mean. There is none if a model lacks its figure, since leaving it out could flatter."""
    speeds = [row["ratios"][other]["median"] for row in rows if other in row.get("ratios", {})]
    return statistics.geometric_mean(speeds) if len(speeds) == len(rows) > 1 else None


def speed_table(rows: list[Row]) -> Table:
    peers = [
        name for name in ("openvino", "aotinductor", "tl2cgen") if any(name in row.get("seconds", {}) for row in rows)
    ]
    table = [["Model", "Threads", "Ingot", "ONNX Runtime", "Speed", "Range", "L2 error"]]
    table[0] += [cell for peer in peers for cell in (LABELS[peer], "Speed")]
    for threads, group in by_threads(rows).items():
        for row in group:
            if "failure" in row:
                continue
            seconds, ratios = row["seconds"], row["ratios"]
            cells = [row["name"], str(threads), *(format_seconds(seconds[name]) for name in ("ingot", "onnxruntime"))]
            cells += [format_speed(ratios["onnxruntime"]["median"]), format_range(ratios["onnxruntime"])]
            cells.append(f"{row['error']:.1e}")
            for peer in peers:
                ran = peer in seconds
                cells += [format_seconds(seconds[peer]), format_speed(ratios[peer]["median"])] if ran else ["", ""]
            table.append(cells)
        if mean := mean_speed(group, "onnxruntime"):
            cells = ["**Geometric mean**", str(threads), "", "", format_speed(mean), "", ""]
            for peer in peers:
                cells += ["", format_speed(mean) if (mean := mean_speed(group, peer)) else ""]
            table.append(cells)
    return table


def peak_cells(row: Row) -> list[str]:
    return [f"{row['peak'] / 1e9:.0f} Gop/s", f"{row['share_of_peak']:.0%}"] if "peak" in row else ["", ""]


def quantized_table(rows: list[Row]) -> Table:
    peers = [name for name in ("onnxruntime", "openvino") if all(name in row["seconds"] for row in rows)]
    table = [["Model", "Threads", "Ingot", *(LABELS[peer] for peer in peers), "Speed", "L2 error", "The peers'"]]
    table[0] += ["Weights / file", "Peak", "Share"]
    for threads, group in by_threads(rows).items():
        speeds = [min(row["ratios"][peer]["median"] for peer in peers) for row in group]
        for row, speed in zip(group, speeds, strict=True):
            cells = [row["name"], str(threads), *(format_seconds(row["seconds"][name]) for name in ("ingot", *peers))]
            cells += [format_speed(speed), f"{row['error']:.1e}", ", ".join(f"{row['errors'][p]:.1e}" for p in peers)]
            table.append([*cells, f"{row['weights_over_file']:.2f}", *peak_cells(row)])
        if len(group) > 1:
            mean = format_speed(statistics.geometric_mean(speeds))
            table.append(["**Geometric mean**", str(threads), "", *[""] * len(peers), mean, *[""] * 5])
    return table


def tflite_table(rows: list[Row]) -> Table:
    peer = f"LiteRT {rows[0]['litert']}" if rows else "LiteRT"
    table = [["Model", "Ingot", peer, "Speed", "Range", "L2 error", "LiteRT's", "Python's call, taken off"]]
    for row in rows:
        cells = [row["name"], *(format_seconds(row["seconds"][name]) for name in ("ingot", "litert"))]
        cells += [format_speed(row["ratios"]["litert"]["median"]), format_range(row["ratios"]["litert"])]
        cells += [f"{row['errors'][name]:.1e}" for name in ("ingot", "litert")]
        table.append([*cells, format_seconds(row["call_seconds"])])
    if mean := mean_speed(rows, "litert"):
        table.append(["**Geometric mean**", "", "", format_speed(mean), "", "", "", ""])
    return table


def frameworks_table(rows: list[Row]) -> Table:
    peers = {"onnx": "Ingot from ONNX", "tensorflow": "TensorFlow", "xla": "With XLA", "paddle": "Paddle Inference"}
    table = [["Model", "Ingot", *(cell for label in peers.values() for cell in (label, "Speed"))]]
    for row in rows:
        seconds, ratios = row["seconds"], row["ratios"]
        table.append([row["name"], format_seconds(seconds["ingot"])])
        for peer in peers:
            table[-1] += (
                [format_seconds(seconds[peer]), format_speed(ratios[peer]["median"])] if peer in ratios else ["", ""]
            )
    return table


def micro_table(rows: list[Row]) -> Table:
    cores = ["cortex-m4", "cortex-m55", "cortex-m0"]
    table = [["Model", "Flash, KiB", "RAM, KiB", "With the input inside", "M4, million instructions", "M55", "M0"]]
    for row in rows:
        sizes = [f"{row[size] / 1024:.1f}" for size in ("flash", "ram", "ram_with_input_inside")]
        table.append([row["name"], *sizes, *(f"{row['instructions'][core] / 1e6:#.3g}" for core in cores)])
    return table


def bf16_table(rows: list[Row]) -> Table:
    rows = [row for row in rows if "openvino" in row["seconds"]]
    table = [["Model", "Threads", "Ingot", "OpenVINO", "Speed", "L2 error", "OpenVINO's", "Peak", "Share"]]
    for threads, group in by_threads(rows).items():
        for row in group:
            cells = [
                row["name"],
                str(threads),
                *(format_seconds(row["seconds"][name]) for name in ("ingot", "openvino")),
            ]
            cells += [format_speed(row["ratios"]["openvino"]["median"])]
            table.append([*cells, f"{row['error']:.1e}", f"{row['errors']['openvino']:.1e}", *peak_cells(row)])
        if mean := mean_speed(group, "openvino"):
            table.append(["**Geometric mean**", str(threads), "", "", format_speed(mean), "", "", "", ""])
    return table


def archive_table(rows: list[Row]) -> Table:
    table = [["Model", "Threads", "From `.pt2`", "From ONNX", "Speed", "AOTInductor", "Speed", "L2 error"]]
    others = ("onnx", "aotinductor")
    for threads, group in by_threads(rows).items():
        for row in group:
            seconds, ratios = row["seconds"], row["ratios"]
            cells = [row["name"], str(threads), format_seconds(seconds["ingot"])]
            for name in others:
                ran = name in seconds
                cells += [format_seconds(seconds[name]), f"{ratios[name]['median']:.2f}"] if ran else ["", ""]
            table.append([*cells, f"{row['error']:.1e}"])
        means = [f"{mean:.2f}" if (mean := mean_speed(group, name)) else "" for name in others]
        if any(means):
            table.append(["**Geometric mean**", str(threads), "", "", means[0], "", means[1], ""])
    return table


def python_table(rows: list[Row]) -> Table:
    table = [["Model", "From C", "With NumPy arrays", "It adds", "With PyTorch tensors", "It adds"]]
    for row in rows:
        in_c, *others = (row["seconds"][name] for name in ("ingot", "numpy", "torch"))
        table.append([row["name"], *map(format_seconds, [in_c, *(x for each in others for x in (each, each - in_c))])])
    return table


def language_table(rows: list[Row]) -> Table:
    table = [["Tokens a second", "Context", "Threads", "Ingot", "llama.cpp", "GenAI", "Speed", "Memory's limit"]]
    for key, label in {"step": "Decoding", "prompt": "The prompt"}.items():
        for row in rows:
            count, figures = row["context"] if key == "prompt" else 1, row[key]
            rates = [f"{count / figures['seconds'][name]:,.0f}" for name in ("ingot", "llama", "genai")]
            speed = format_speed(min(ratio["median"] for ratio in figures["ratios"].values()))
            limit = f"{1 / row['floor_seconds']:.0f}" if key == "step" and "floor_seconds" in row else ""
            table.append([label, f"{row['context']:,}", str(row["threads"]), *rates, speed, limit])
    return table


def perplexity_table(rows: list[Row]) -> Table:
    table = [["Model", "Ingot", "ONNX Runtime", "Weights / file"]]
    for row in rows:
        table.append(
            [row["name"], *(f"{each:.3f}" for each in row["perplexity"].values()), f"{row['weights_over_file']:.2f}"]
        )
    return table


def greedy_table(rows: list[Row]) -> Table:
    cells = [[row["name"], row["activations"], f"{row['prompts']} of 8", f"{row['tokens']} of 256"] for row in rows]
    return [["Model", "Activations", "Whole continuations", "Single tokens"], *cells]


def large_table(rows: list[Row]) -> Table:
    table = [["Model", "Weights", "Cache", "`ingot compile`", "Its peak memory", "A prompt's peak memory"]]
    for row in rows:
        sizes = [format_bytes(row[key]) for key in ("weight_bytes", "cache_bytes")]
        peaks = [format_bytes(row[key]["peak_bytes"]) for key in ("compile", "run")]
        table.append([row["name"], *sizes, format_seconds(row["compile"]["seconds"]), *peaks])
    return table


def speech_table(rows: list[Row]) -> Table:
    table = [["Sound", "Threads", "Ingot", "ONNX Runtime", "Speed", "Ingot in `int8`", "Speed", "Its text"]]
    for row in rows:
        seconds, ratios = row["seconds"], {name: ratio["median"] for name, ratio in row["ratios"].items()}
        cells = [
            row["name"],
            str(row["threads"]),
            *(format_seconds(seconds[name]) for name in ("ingot", "onnxruntime")),
        ]
        cells += [format_speed(ratios["onnxruntime"]), format_seconds(seconds["int8"])]
        cells.append(format_speed(ratios["onnxruntime"] / ratios["int8"]))
        table.append([*cells, "The same" if row["same_in_int8"] else "Differs"])
    return table


def accuracy_table(rows: list[Row]) -> Table:
    table = [["Model", "Scales", "Ingot", "ONNX Runtime"]]
    for row in rows:
        for form, label in {"static": "Calibrated", "dynamic": "At run time"}.items():
            table.append([row["name"], label, *(f"{errors[form]:.1%}" for errors in row["errors"].values())])
    return table


def floor_table(rows: list[Row]) -> Table:
    table = [["Model", "Threads", "FLOPs", "FMA peak", "Bytes", "Bandwidth", "Floor", "Ingot / floor", "Share of peak"]]
    for row in rows:
        if floor := row.get("floor"):
            seconds, peak = row["seconds"]["ingot"], floor["peak_flops_per_second"]
            limit = "FLOPs" if floor["flops"] / peak >= floor["seconds"] else "bytes"
            cells = [row["name"], str(row["threads"])]
            cells += [with_unit(floor["flops"] / 1e3, 1000, ["k", "M", "G", "T"]), f"{peak / 1e9:.1f} GFLOP/s"]
            cells += [format_bytes(floor["bytes"]), f"{floor['bytes_per_second'] / 1e9:.1f} GB/s"]
            cells += [f"{format_seconds(floor['seconds'])} ({limit})", f"{seconds / floor['seconds']:.2f}"]
            table.append([*cells, f"{floor['flops'] / seconds / peak:.0%}"])
    return table


def startup_table(rows: list[Row]) -> Table:
    table = [["Model", "Ingot starts in", "ONNX Runtime", "Speed", "Ingot's peak memory", "ONNX Runtime"]]
    table[0] += ["Arena", "Above its bound"]
    for row in rows:
        cells = [row["name"], *(format_seconds(row["seconds"][name]) for name in ("ingot", "onnxruntime"))]
        cells.append(format_speed(row["ratios"]["onnxruntime"]["median"]))
        cells += [format_bytes(row["peak_bytes"][name]) for name in ("ingot", "onnxruntime")]
        if "arena_bytes" in row:
            arena, bound = row["arena_bytes"], row["lower_bound_bytes"]
            table.append([*cells, format_bytes(arena), f"{(arena - bound) / max(bound, 1):.0%}"])
        else:
            table.append([*cells, "open", ""])
    return table


def training_table(rows: list[Row]) -> Table:
    def beside(row: Row, mode: str, note: str = "") -> list[str]:
        ratio = row["ratios"][mode]
        return [format_seconds(row["seconds"][mode]) + note, format_speed(ratio["median"]), format_range(ratio)]

    table = [["Model", "Ingot", "PyTorch eager", "Speed", "Range", "`torch.compile`", "Speed", "Range", "Loss error"]]
    for row in rows:
        compiled = ["cannot take it", "", ""]
        if "whole" in row["seconds"]:
            compiled = beside(row, "whole")
        elif "parts" in row["seconds"]:
            compiled = beside(row, "parts", " (partly eager)")
        ours = format_seconds(row["seconds"]["ingot"])
        table.append([row["name"], ours, *beside(row, "eager"), *compiled, f"{row['error']:.1e}"])
    return table


def cpp_table(rows: list[Row]) -> Table:
    table = [["Model", "The C function", "`ingot::function`", "It adds", "Eager", "Eager / compiled"]]
    for row in rows:
        in_c, compiled, eager = (format_seconds(row["seconds"][mode]) for mode in ("ingot", "function", "eager"))
        added = ("-" if row["added_seconds"] < 0 else "") + format_seconds(abs(row["added_seconds"]))
        table.append([row["name"], in_c, compiled, added, eager, f"{row['ratios']['eager']['median']:.0f}"])
    return table


def compile_table(rows: list[Row]) -> Table:
    cells = [[row["name"], format_seconds(row["seconds"]), format_bytes(row["peak_bytes"])] for row in rows]
    return [["Model", "`ingot compile`", "Peak memory"], *cells]


def passes_table(rows: list[Row]) -> Table:
    table = [["Graph", "Nodes", "`ingot show`", "Nodes", "`ingot show`", "Ratio"]]
    for row in rows:
        runs = [[f"{row[size]['nodes']:,}", format_seconds(row[size]["seconds"])] for size in ("small", "large")]
        table.append([row["name"], *runs[0], *runs[1], f"{row['ratio']:.1f}"])
    return table


def pair_table(rows: list[Row]) -> Table:
    table: Table = []
    for row in rows:
        (ratio,) = row["ratios"].values()
        table = table or [["Work", *(LABELS[name] for name in row["seconds"]), "Ratio of times", "Range"]]
        times = map(format_seconds, row["seconds"].values())
        table.append([row["name"], *times, f"{ratio['median']:.2f}", format_range(ratio)])
    return table


def huge_forests_table(rows: list[Row]) -> Table:
    return [["Nodes", "Time"], *([f"{row['nodes']:,}", format_seconds(row["seconds"])] for row in rows)]


SPEED_TITLES = {"networks": "Networks", "cases": "Small models", "perceptron": "A 13-32-32-1 perceptron"}
OTHER_SECTIONS: dict[str, tuple[str, Callable[[list[Row]], Table]]] = {
    "int8": ("8-bit networks, against the faster peer", quantized_table),
    "tflite": ("`.tflite` files on one thread, against LiteRT with XNNPACK", tflite_table),
    "frameworks": ("TensorFlow's and Paddle's own models, on one thread", frameworks_table),
    "micro": ("Whole images for microcontrollers", micro_table),
    "bf16": ("bf16, against OpenVINO", bf16_table),
    "quantiser": ("The error of each quantiser, against f32", accuracy_table),
    "language": ("A language model at 4 bits, against the faster peer", language_table),
    "perplexity": ("Its perplexity", perplexity_table),
    "greedy": ("Greedy tokens that are ONNX Runtime's", greedy_table),
    "large": ("A large model", large_table),
    "speech": ("Speech", speech_table),
    "pt2": ("Straight from PyTorch", archive_table),
    "python": ("A call from Python", python_table),
    "startup": ("Start-up and memory", startup_table),
    "portable": ("A portable library", pair_table),
    "tuning": ("Tuning", pair_table),
    "open-sizes": ("Open sizes", pair_table),
    "loop": ("Control flow", pair_table),
    "branches": ("Independent branches", pair_table),
    "blocks": ("Short blocks of a stream", pair_table),
    "swapped": ("Swappable weights", pair_table),
    "control": ("Control", pair_table),
    "trees": ("Tree ensembles", speed_table),
    "huge-forests": ("Compiling a huge forest", huge_forests_table),
    "training": ("A training step", training_table),
    "cpp": ("C++: eager and compiled", cpp_table),
    "compile": ("Compiling", compile_table),
    "passes": ("Ingot's own passes", passes_table),
}


def markdown(table: Table) -> str:
    table = [[cell.replace("|", "\\|") for cell in row] for row in table]
    first, *widths = (max(3, *map(len, column)) for column in zip(*table, strict=True))
    lines = [[row[0].ljust(first), *map(str.rjust, row[1:], widths)] for row in table]
    lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def format_section(section: str, rows: list[Row]) -> str:
    if section in SPEED_TITLES:
        title, tables = SPEED_TITLES[section], [speed_table(rows), floor_table(rows)]
    else:
        title, make_table = OTHER_SECTIONS[section]
        tables = [make_table([row for row in rows if "failure" not in row])]
    failures = [f"**Failed:** {row['name']}: {row['failure']}" for row in rows if "failure" in row]
    return "\n\n".join([f"## {title}", *(markdown(table) for table in tables if len(table) > 1), *failures]) + "\n"


def format_setup(setup: dict[str, Any]) -> str:
    versions = ", ".join(f"{LABELS[name]} {version}" for name, version in setup["versions"].items())
    return (
        f"{setup['processor']}, {setup['cores']} cores, `--cpu {setup['cpu']}`, {setup['compiler']}.\n"
        f"{versions}. Rounds: {setup['rounds']}, of {setup['seconds']:g} s a turn.\n"
        "Speed is the other's time divided by Ingot's, so above 1 Ingot is the faster.\n"
    )
