import pytest


@pytest.fixture(autouse=True)
def capture_tool(ingot):
    if not (ingot.executable.parent / "ingot-capture").exists():
        pytest.skip("needs ingot-capture, which is built only where Clang 19's libraries are installed")


@pytest.fixture
def build_eager(ingot):
    """Builds a C++ program against the library, as the program `eager`."""
    prefix = ingot.executable.parent.parent

    def build(source, *flags):
        library = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lingot"]
        ingot.shell("g++", "-std=c++20", "-isystem", prefix / "include", source, *flags, *library, "-o", "eager")

    return build
