"""What can be known of the tensor-core kernels' speed without a GPU: their instructions and their memory traffic."""

import re
from importlib.metadata import files

import pytest

PRODUCT = "graph product(x: f16[2048, 2048], w: f16[2048, 2048]) -> (y) { y = x @ w }\n"
ATTENTION = """graph attending(q: f16[1, 8, n, 64], k: f16[1, 2, n, 64], v: f16[1, 2, n, 64]) -> (y) {
  y = attention(q, k, v, causal=true)
}"""


def main_loop(listing):
    """The instructions of the shortest loop that has an HMMA."""
    instructions, labels, loops = [], {}, []
    for label, instruction in re.findall(r"^(\.L\w+):|^\s+/\*\w+\*/\s+(.*);", listing, re.MULTILINE):
        if label:
            labels[label] = len(instructions)
            continue
        instructions.append(instruction)
        if (jump := re.search(r"BRA.*(\.L\w+)", instruction)) and jump[1] in labels:
            loops.append(instructions[labels[jump[1]] :])
    return min((loop for loop in loops if any("HMMA" in each for each in loop)), key=len)


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("graph", [PRODUCT, ATTENTION], ids=["product", "attention"])
def test_instructions(ingot, cuda_toolkit, graph, architecture):
    ingot("compile", ingot.write("m.ingot", graph), "-o", ".", "--target=cuda", "--emit=source")
    build = f"nvcc -std=c++17 --fmad=false -arch={architecture} -cubin --keep -Xptxas=-v -Werror=all-warnings"
    log = ingot.shell("sh", "-c", f"{build} m.kernels.cu -o m.cubin 2>&1")
    assert set(re.findall(r"(\d+) bytes spill", log)) == {"0"}
    ptx = (ingot.folder / "m.kernels.ptx").read_text()
    assert "cp.async.cg" in ptx and "ldmatrix" in ptx and "mma.sync.aligned.m16n8k16" in ptx
    if graph == PRODUCT:
        (program,) = [each.locate() for each in files("nvidia-cuda-nvdisasm") if each.name == "nvdisasm"]
        loop = main_loop(ingot.shell(program, "-c", "m.cubin"))
        products = sum("HMMA" in each for each in loop)
        assert products == 32 and len(loop) - products <= 3 * products


def test_older_gpus_keep_a_path(ingot, cuda_toolkit):
    graph = """graph g(x: f16[64, 64], z: bf16[1, 1, 64, 64], w: f32[64, 64]) -> (a, b, c) {
      a = x @ x; b = attention(z, z, z); c = w @ w
    }"""
    ingot("compile", ingot.write("m.ingot", graph), "-o", ".", "--target=cuda", "--emit=source", "--precision=tf32")
    ingot.shell(
        "nvcc", "-std=c++17", "--fmad=false", "-arch=sm_75", "-cubin", "--keep", "m.kernels.cu", "-o", "m.cubin"
    )
    ptx = (ingot.folder / "m.kernels.ptx").read_text()
    assert set(re.findall(r"mma\.sync\.aligned\.(\S+)", ptx)) == {"m16n8k8.row.col.f32.f16.f16.f32"}
    assert "cp.async" not in ptx


# Each way in which an operand can lie, for each size of element.
TRAFFIC = """
const w = f16(normal(0, 1, [128, 256]))
graph g(x: f16[256, 128], z: f16[128, 256], s: f32[128, 128]) -> (a, b, c, d, e, f) {
  a = x @ z
  b = transpose(z) @ transpose(x)
  c = x @ w
  d = s @ s
  e = transpose(s) @ transpose(s[::-1])
  f = attention(x[None, None], x[None, None], x[None, None])
}
"""


def count_traffic(ingot, emulated, graph, *options):
    body = """
      static char tensors[9][1 << 23];
      const void* inputs[] = {tensors[0], tensors[1], tensors[2]};
      void* outputs[] = {tensors[3], tensors[4], tensors[5], tensors[6], tensors[7], tensors[8]};
      m_model* model;
      CHECK(m_create(NULL, &model) == 0 && m_call(model, 0, NULL, inputs, outputs) == 0);
      printf("%lld %lld %lld %lld", COUNTERS.shared_requests, COUNTERS.bank_conflicts, COUNTERS.global_bytes,
             COUNTERS.global_sectors);
    """
    emulated(graph, body, options=options, flags=["-DINGOT_EMULATOR_COUNTS"])
    return [int(word) for word in ingot.shell("./a.out").split()]


def test_no_bank_conflicts_and_only_whole_sectors(ingot, emulated):
    requests, conflicts, used, sectors = count_traffic(ingot, emulated, TRAFFIC, "--precision=tf32")
    assert requests > 10_000 and conflicts == 0 and used == 32 * sectors
