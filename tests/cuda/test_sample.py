"""The program of samples/cuda, with the emulator in place of the CUDA runtime."""


def test_it_classifies_from_the_host_and_on_a_stream(ingot, root):
    ingot("compile", root / "samples/digits/digits.onnx", "-o", ".", "--target", "cuda", "--emit", "source")
    includes = ["-I.", f"-I{root}/tools/emulator/include"]
    strict = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    ingot.shell("cc", *strict, *includes, "-c", root / "samples/cuda/main.c")
    emulator = ingot.executable.parents[1] / "tools/emulator/libingot_emulator.a"
    sources = ["-xc++", "digits.cpp", "digits.api.cpp", "digits.kernels.cu", "-xnone"]
    ingot.shell("c++", "-std=c++17", "-fno-strict-aliasing", *includes, *sources, "main.o", emulator, "-pthread")
    printed = ingot.shell("./a.out", root / "samples/digits/held_out.txt").splitlines()
    assert printed[:2] == ["from host memory: 10 of 10 right", "on a stream: 10 of 10 right"]
