import pytest

BEFORE = """
#include <ingot_emulator_control.h>
#define COUNTERS ingot_emulator_read_counters()
__attribute__((unused)) static void* upload(const void* data, size_t bytes) {
  char* memory = NULL;
  cudaMalloc((void**)&memory, bytes + 4);
  cudaMemcpy(memory + 4, data, bytes, cudaMemcpyHostToDevice); /* Not aligned for a quad. */
  cudaDeviceSynchronize();
  return memory + 4;
}
"""


@pytest.fixture
def emulated(ingot, root):
    """Makes a.out from a graph and the body of a main function, with the emulator in place of the CUDA runtime."""

    def link(graph, body, edit=None, before="", options=(), flags=()):
        ingot("compile", ingot.write("m.ingot", graph), "-o", "out", "--target=cuda", "--emit=source", *options)
        if edit:
            edit(ingot.folder / "out")
        headers = f"-I{root}/tools/emulator/include"
        strict = ["-std=c++17", "-O1", "-Wall", "-Wextra", "-Werror", "-fno-strict-aliasing", "-Iout", headers, "-c"]
        ingot.shell("c++", *strict, *flags, "out/m.cpp", "out/m.api.cpp", "-xc++", "out/m.kernels.cu")
        ingot.shell("ar", "rcs", "out/libm.a", "m.o", "m.api.o", "m.kernels.o")
        emulator = ingot.executable.parents[1] / "tools/emulator/libingot_emulator.a"
        ingot.link_c(body, headers, emulator, "-lstdc++", before=BEFORE + before)

    return link
