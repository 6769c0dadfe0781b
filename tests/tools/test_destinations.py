"""No command replaces a file that the user would miss, and a killed one leaves nothing for long."""

import os
import signal
import subprocess
import time

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

NET = """param w = uniform(-1, 1, [40, 40])
graph predict(x: f32[batch, 40]) -> (y) { y = x @ w }
graph step(x: f32[batch, 40]) -> (loss) {
  loss = mean((x @ w) ** 2)
  minimize(loss, sgd(rate=0.1))
}"""
QUICK = ["--engine", "interpreter"]
TRAIN = ["train", "net.ingot", "x.npy", "-o", "net.safetensors", *QUICK]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def trained(ingot):
    ingot.write("net.ingot", NET)
    np.save(ingot.folder / "x", np.ones((4, 40), np.float32))
    ingot(*TRAIN)
    return ingot


def test_convert_keeps_its_weights_apart_from_a_checkpoint(trained):
    before = contents(trained.folder)
    for _ in range(2):
        assert "net-2.safetensors" in trained("convert", "net.ingot", "net.json").stderr
    assert before.items() <= contents(trained.folder).items()
    assert trained("run", "net.json", "x.npy", *QUICK).stdout == trained("run", "net.ingot", "x.npy", *QUICK).stdout


def test_convert_keeps_the_weights_of_another_graph(ingot):
    for value, name in [(1, "net.json"), (2, "net.ingot")]:
        np.save(ingot.folder / "w", np.arange(2000.0) * value)
        ingot("convert", ingot.write("m.ingot", 'graph g(i: i64) -> (y) { y = load("w.npy")[i] }'), name)
    assert ingot("run", "net.json", "--input", "i=7", *QUICK).stdout == "y: f64 = 7\n"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (TRAIN, "--overwrite"),
        ([*TRAIN, "--checkpoint", "net.safetensors"], "--overwrite"),
        (["train", "net.ingot", "x.npy", "-o", "x.npy", "--overwrite"], "replace this input"),
        (["show", "net.ingot", "-o", "net.ingot"], "replace this input"),
        (["show", "net.ingot", "--format", "text", "-o", "link.ingot"], "replace this input"),
        (["show", "net.ingot", "-o", "net.safetensors"], "another kind"),
        (["convert", "net.ingot", "./net.ingot"], "replace this input"),
        (["run", "net.ingot", "x.npy", "--save", "net.safetensors"], "--overwrite"),
        (["run", "net.ingot", "x.npy", "--save", "mine.safetensors"], "--overwrite"),
        (["run", "net.ingot", "x.npy", "--save", "x.npy", "--overwrite"], "replace this input"),
        (["run", "net.ingot", "output_0.npy", "-o", "."], "replace this input"),
        (["compile", "net.ingot", "-o", ".", "--emit", "exe"], "Ingot did not write"),
        (["compile", "net.ingot", "-o", "."], "Ingot did not write"),
        (["compile", "net.ingot", "-o", "out", "--depfile", "Makefile"], "Ingot did not write"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_refusal_changes_nothing(trained, words, cause):
    (trained.folder / "link.ingot").symlink_to("net.ingot")
    np.save(trained.folder / "output_0", np.ones((1, 40), np.float32))
    save_file({"w": np.ones((40, 40), np.float32)}, trained.folder / "mine.safetensors")
    for name in ("net", "libnet.a", "Makefile"):
        trained.write(name, "all: mine\n")
    before = contents(trained.folder)
    assert cause in trained(*words, status=1).stderr
    assert contents(trained.folder) == before


def test_what_may_be_replaced(trained):
    first = load_file(trained.folder / "net.safetensors")["w"]
    trained(*TRAIN, "--overwrite", "--epochs", 2)
    assert (load_file(trained.folder / "net.safetensors")["w"] != first).any()
    for _ in range(2):
        trained("run", "net.ingot", "x.npy", "--save", "state.safetensors", "-o", "results", *QUICK)
        trained("show", "net.ingot", "--format", "text", "-o", "shown.ingot")
        trained("compile", "net.ingot", "-o", "out", "--emit", "source", "--depfile", "net.d")


def test_the_program_keeps_its_inputs(ingot):
    ingot(
        "compile",
        ingot.write("m.ingot", "graph g(x: f32) -> (y) { y = x + 1 }"),
        "-o",
        ".",
        "--emit",
        "exe",
        "--cpu",
        "native",
    )
    np.save(ingot.folder / "output_0", np.float32(1))
    done = subprocess.run(["./m", "output_0.npy", "-o", "."], cwd=ingot.folder, capture_output=True, text=True)
    assert (done.returncode, np.load(ingot.folder / "output_0.npy")) == (1, 1)


def test_the_program_keeps_a_training_run(trained):
    trained("compile", "net.ingot", "-o", "out", "--emit", "exe", "--cpu", "native")

    def save(*words):
        return subprocess.run(
            ["out/net", "x.npy", "--save", *words], cwd=trained.folder, capture_output=True
        ).returncode

    before = contents(trained.folder)
    assert [save("net.safetensors"), save("net.ingot")] == [1, 1]
    assert contents(trained.folder) == before
    assert [save("state.safetensors"), save("state.safetensors"), save("net.safetensors", "--overwrite")] == [0, 0, 0]


def test_a_compile_removes_what_a_killed_one_left_but_not_a_live_ones(ingot):
    model = ingot.write("m.ingot", "graph g(x: f32) -> (y) { y = x + 1 }")
    slow = ingot.script("slow", 'case "$*" in *-dM*) exec c++ "$@";; esac; touch "$0.started"; sleep 100')
    command = [ingot.executable, "compile", model, "-o", "out", "--cxx", slow]
    with subprocess.Popen(command, cwd=ingot.folder, start_new_session=True) as running:
        try:
            while not (ingot.folder / "slow.started").exists() and running.poll() is None:
                time.sleep(0.01)
            ingot("compile", model, "-o", "out", "--emit", "source")
            assert len(list(ingot.folder.glob("out/.ingot-*"))) == 1
        finally:
            os.killpg(running.pid, signal.SIGKILL)
    ingot.write("out/.ingot-1-0.tmp", "half of a file")
    ingot("compile", model, "-o", "out", "--emit", "source")
    assert not list(ingot.folder.glob("out/.ingot-*"))


def test_a_changed_value_in_a_checkpoint_is_noticed(trained):
    damaged = bytearray((trained.folder / "net.safetensors").read_bytes())
    damaged[-100] ^= 1
    (trained.folder / "bad.safetensors").write_bytes(damaged)
    assert "checksum" in trained("show", "net.ingot", "--checkpoint", "bad.safetensors", status=1).stderr
    body = """m_model* model;
      CHECK(m_create(NULL, &model) == m_ok && m_load(model, "net.safetensors") == m_ok);
      CHECK(m_load(model, "bad.safetensors") == m_damaged_file && m_save(model, "again.safetensors") == m_ok);"""
    trained.run_c(NET, body)
    trained("show", "net.ingot", "--checkpoint", "again.safetensors")
