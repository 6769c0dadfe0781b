"""ingot_add_model(... TARGET cuda), and a generated folder for CUDA, in C-only projects."""

import os
import re

import pytest

NO_GPU = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
FIND = "find_package(Ingot REQUIRED)\n"


def test_the_sample(project, prefix, root, cuda_toolkit):
    project.copy_sample("cuda")
    project.configure(f"-DCMAKE_PREFIX_PATH={prefix}")
    log = project.build("--verbose")
    assert re.findall(r",code=(\w+)", log) == ["sm_75", "sm_80", "sm_90", "compute_90"]
    assert "--fmad=false" in log
    assert "no work to do" in project.build()

    program = project.binary / "classify"
    assert "stdc++" not in project.run("readelf", "-d", program)
    assert re.search("error: .*GPU", project.run(program, root / "samples/digits/held_out.txt", fails=True, env=NO_GPU))


def test_a_generated_folder_makes_a_shared_library(project, ingot, cuda_toolkit):
    model = project.write("m.ingot", "graph f(x: f32[9]) -> (y) { y = x + 1 }\n")
    ingot("compile", model, "-o", project.source / "models", "--emit=source", "--target=cuda", "--cuda-arch=86")
    project.write("main.c", '#include "m.h"\nint main(void) { m_model* m; return m_create(0, &m) != m_no_device; }\n')
    project.lists("add_subdirectory(models)\nadd_executable(app main.c)\ntarget_link_libraries(app PRIVATE m)\n")
    project.configure("-DBUILD_SHARED_LIBS=ON", generator="Unix Makefiles")
    assert re.findall(r",code=(\w+)", project.build("--verbose")) == ["sm_86", "compute_86"]
    project.run(project.binary / "app", env=NO_GPU)


@pytest.mark.parametrize(
    ("keywords", "said"),
    [
        ("TARGET gpu", "TARGET is 'gpu', which is not one of cpu, cuda"),
        ("CUDA_ARCH 80", "CUDA_ARCH needs TARGET cuda"),
        ("TARGET cuda CPU native", "CPU does not go with TARGET cuda"),
        ("TARGET cuda CUDA_ARCH sm_80,8.6", "was given '8.6'"),
        ("TARGET cuda", "needs the CUDA Toolkit"),
    ],
)
def test_refusals(project, prefix, keywords, said):
    project.write("m.ingot", "")
    project.lists(f"{FIND}ingot_add_model(m m.ingot {keywords})\n")
    hidden = "-DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON"
    assert said in project.configure(f"-DCMAKE_PREFIX_PATH={prefix}", hidden, fails=True)
