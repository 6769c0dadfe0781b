"""Each way for a CMake project to get Ingot: an installed prefix, a .deb, a .tar.gz and FetchContent."""

import json
import os
import re
import shutil

import pytest

# Stops the configuration if a variable that the project had set is any different after Ingot is added.
FETCH = """
include(FetchContent)
FetchContent_Declare(ingot GIT_REPOSITORY "${URL}" GIT_TAG main)
get_cmake_property(names VARIABLES)
list(FILTER names INCLUDE REGEX "^(CMAKE_|BUILD_)")
list(FILTER names EXCLUDE REGEX "^CMAKE_(PROJECT_|NUMBER_OF_MAKEFILES|MATCH_|.*_LIST_)")
list(APPEND names CMAKE_BUILD_TYPE CMAKE_CXX_STANDARD CMAKE_RUNTIME_OUTPUT_DIRECTORY CMAKE_INSTALL_LIBDIR)
foreach(name IN LISTS names)
  set(before_${name} "${${name}}")
endforeach()
FetchContent_MakeAvailable(ingot)
foreach(name IN LISTS names)
  if(NOT "${before_${name}}" STREQUAL "${${name}}")
    message(FATAL_ERROR "Ingot changed ${name}")
  endif()
endforeach()
"""


def fetch(project, root):
    """Makes the sample fetch Ingot from a repository that holds the working tree. Gives the option for its URL."""
    repository = project.folder / "ingot.git"
    for folder in ("codegen", "compiler", "frontend", "runtime", "tools"):
        shutil.copytree(root / folder, repository / folder)
    shutil.copy(root / "CMakeLists.txt", repository)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for words in (["init", "--initial-branch=main"], ["add", "."], ["commit", "--message=Ingot"]):
        project.run(*git, *words, cwd=repository)
    project.copy_sample("cmake")
    lists = (project.source / "CMakeLists.txt").read_text()
    project.write("CMakeLists.txt", lists.replace("find_package(Ingot REQUIRED)", FETCH))
    return f"-DURL=file://{repository}"


def test_moved_prefix(project, prefix, root):
    for file in (prefix / "lib/cmake/Ingot").iterdir():
        assert str(root) not in file.read_text()
    project.copy_sample("cmake")
    project.configure(f"-DCMAKE_PREFIX_PATH={prefix}", generator="Unix Makefiles")
    project.build()
    project.check_digits(project.binary / "classify")
    assert "++" not in (project.binary / "CMakeFiles/classify.dir/link.txt").read_text()


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="needs dpkg-dev")
def test_deb_and_archive(project, ingot):
    project.run("cpack", "--config", ingot.executable.parent.parent / "CPackConfig.cmake", "-B", "packages")
    (deb,) = project.folder.glob("packages/ingot_*.deb")
    (archive,) = project.folder.glob("packages/ingot-*.tar.gz")
    depends = project.run("dpkg-deb", "--field", deb, "Depends")
    for package in ("g++", "binutils", "libc6", "libstdc++6", "libfmt"):
        assert package in depends

    project.run("dpkg-deb", "--extract", deb, "unpacked")
    project.run("tar", "-xf", archive)
    usr, unpacked = project.folder / "unpacked/usr", project.folder / archive.name.removesuffix(".tar.gz")
    assert {path.relative_to(usr) for path in usr.rglob("*")} == {
        path.relative_to(unpacked) for path in unpacked.rglob("*")
    }
    assert project.run(unpacked / "bin/ingot", "--version") == ingot("--version").stdout.strip()

    project.copy_sample("cmake")
    project.configure(f"-DCMAKE_PREFIX_PATH={usr}")
    assert str(usr / "bin/ingot") in project.build("--verbose")
    project.check_digits(project.binary / "classify")


def test_fetch_content_builds_ingot(project, root, ingot, monkeypatch):
    hostile = "-O0 -ffast-math -fno-exceptions -fno-rtti -Wconversion -Werror"
    options = [fetch(project, root), f"-DCMAKE_CXX_FLAGS={hostile}", "-DCMAKE_UNITY_BUILD=ON"]
    if not os.environ.get("INGOT_TEST_WHOLE_BUILD"):
        monkeypatch.setenv("MAIN_BUILD", str(ingot.executable.parent.parent))
        options.append(f"-DCMAKE_CXX_COMPILER_LAUNCHER={root}/.ci/reuse-objects")
    project.configure(*options)
    project.build()
    project.check_digits(project.binary / "classify")
    assert "libstdc++" not in project.run("readelf", "--dynamic", project.binary / "classify")
    assert "no work to do" in project.build()
    project.run("cmake", "--install", project.binary, "--prefix", "installed")
    assert not (project.folder / "installed").exists()


def test_as_a_subproject_ingot_is_optimised_and_has_no_tests(project, root):
    project.configure(fetch(project, root), "-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    entries = json.loads((project.binary / "compile_commands.json").read_text())
    (entry,) = (entry for entry in entries if entry["file"].endswith("unity_passes_cxx.cxx"))
    assert re.findall(r" -O\S*", entry["command"]) == [" -O1"]
    assert not (project.binary / "_deps/ingot-build/tests").exists()

    absent = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("fmt", "CLI11")]
    assert "apt-get install libfmt-dev libcli11-dev" in project.configure(*absent, fails=True)


def test_fetch_content_with_a_host_program(project, root, ingot):
    options = [fetch(project, root), "-DCMAKE_SYSTEM_NAME=Linux"]
    assert "pass -DINGOT_EXECUTABLE=" in project.configure(*options, fails=True)
    project.configure(f"-DINGOT_EXECUTABLE={os.path.relpath(ingot.executable, project.folder)}")
    assert not re.search("CMAKE_CXX_COMPILER:|fmt_DIR", (project.binary / "CMakeCache.txt").read_text())
    project.build()
    project.check_digits(project.binary / "classify")
