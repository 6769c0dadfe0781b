"""The build cache of `ingot run`."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

MODEL = 'const w: f32[2] = load("w.npy")\ngraph f(x: f32[n, 2]) -> (y) {\n  y = x * w\n}\n'


@pytest.fixture(autouse=True)
def model(ingot):
    ingot.write("m.ingot", MODEL)
    np.save(ingot.folder / "w.npy", np.float32([2, 3]))


def run(ingot, *words):
    return ingot("run", "m.ingot", "--input", "x=[[1, 1]]", *words).stdout.split(" = ")[1].strip()


def entries(ingot):
    return sorted(path.name for path in ingot.cache.iterdir())


def test_builds_again_only_after_a_change(ingot):
    log = ingot.folder / "log"
    wrapper = f'case "$*" in *" -shared "*) echo built >> "{log}" ;; esac\nexec c++ "$@"'
    ingot.environment["CXX"] = str(ingot.script("cxx", wrapper))

    def builds(expected, *words):
        log.write_text("")
        assert run(ingot, *words) == expected
        return log.read_text() != ""

    assert builds("[[2, 3]]")
    assert not builds("[[2, 3]]")
    assert not builds("[[2, 3]]", "--threads", 2)
    np.save(ingot.folder / "w.npy", np.float32([4, 5]))
    assert builds("[[4, 5]]")
    ingot.write("m.ingot", MODEL.replace("*", "+"))
    assert builds("[[5, 6]]")
    assert builds("[[5, 6]]", "--dim", "n=1")
    assert builds("[[5, 6]]", "--cxxflags", "-O1")
    assert builds("[[5, 6]]", "--no-cache")
    assert not builds("[[5, 6]]")
    ingot.script("cxx", f"# A new release.\n{wrapper}")
    assert builds("[[5, 6]]")
    ingot.executable = shutil.copy(ingot.executable, ingot.folder / "another-build")
    assert builds("[[5, 6]]")


def test_parallel_runs(ingot):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: run(ingot), range(4))) == ["[[2, 3]]"] * 4
    assert len(entries(ingot)) == 1


def test_damaged_entry_is_built_again(ingot):
    run(ingot)
    (entry,) = ingot.cache.iterdir()
    size = entry.stat().st_size
    entry.write_bytes(entry.read_bytes()[: size // 3])
    assert run(ingot) == "[[2, 3]]"
    assert entry.stat().st_size > size // 2


def test_entries_used_longest_ago_are_evicted(ingot):
    ingot.environment["INGOT_CACHE_MEGABYTES"] = "1"
    ingot.cache.mkdir()
    ingot.write("cache/notes.txt", "not Ingot's")
    ingot.write("big.ingot", MODEL.replace("2]", "100000]"))

    def use(value):
        np.save(ingot.folder / "w.npy", np.arange(100_000, dtype=np.float32) + value)
        before = set(entries(ingot))
        ingot("run", "big.ingot", "--dim", "n=1", "--input", "x=1")
        return set(entries(ingot)) - before

    first, second = use(1), use(2)
    assert len(first) == len(second) == 1
    assert not use(1)
    third = use(3)
    assert set(entries(ingot)) == first | third | {"notes.txt"}


def test_default_and_unusable_folders(ingot):
    del ingot.environment["INGOT_CACHE_DIR"]
    ingot.environment["XDG_CACHE_HOME"] = str(ingot.folder / "xdg")
    run(ingot)
    assert len(list((ingot.folder / "xdg/ingot").iterdir())) == 1
    ingot.environment["INGOT_CACHE_DIR"] = str(ingot.folder / "m.ingot/cache")
    assert run(ingot) == "[[2, 3]]"
