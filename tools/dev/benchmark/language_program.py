"""One contender of the section on language models. It answers each line, a list of tokens, with a line of JSON.

usage: language_program.py THREADS ingot|genai|llama|llama-flash MODEL PACKAGE_FOLDER
"""

import importlib
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

CAPACITY, STEPS = 2048, 32

# One function empties the cache. The other adds tokens to it, and gives the scores of the next.
Engine = tuple[Callable[[], object], Callable[[list[int]], Any]]


def start_ingot(threads: int, path: str) -> Engine:
    model = importlib.import_module("ingot").load(path, threads=threads)

    def clear() -> None:
        model.variables["past_sequence_length"] = 0

    return clear, lambda tokens: model(np.array([tokens]))


def start_genai(threads: int, path: str) -> Engine:
    genai = importlib.import_module("onnxruntime_genai")
    config = genai.Config(path)
    config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": threads}}}}))
    model = genai.Model(config)
    options = genai.GeneratorParams(model)
    options.set_search_options(max_length=CAPACITY)
    generators: list[Any] = []

    def clear() -> None:
        generators[:] = [genai.Generator(model, options)]

    def feed(tokens: list[int]) -> Any:
        generators[0].append_tokens(tokens)
        return generators[0].get_logits()

    return clear, feed


def start_llama(threads: int, path: str, flash: bool) -> Engine:
    llama = importlib.import_module("llama_cpp")
    model = llama.Llama(
        path, n_ctx=CAPACITY, n_threads=threads, n_threads_batch=threads, flash_attn=flash, verbose=False
    )

    def feed(tokens: list[int]) -> Any:
        model.eval(tokens)
        return np.ctypeslib.as_array(llama.llama_get_logits_ith(model.ctx, -1), [model.n_vocab()])

    return model.reset, feed


def timed(call: Callable[[list[int]], Any], tokens: list[int]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call(tokens)
    return time.perf_counter() - start, result


def main() -> None:
    threads, name, path, package_folder = sys.argv[1:]
    sys.path.insert(0, package_folder)
    # Whatever a peer prints must not be taken for a reply.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    if name.startswith("llama"):
        clear, feed = start_llama(int(threads), path, name.endswith("flash"))
    else:
        clear, feed = {"ingot": start_ingot, "genai": start_genai}[name](int(threads), path)
    for tokens in map(json.loads, sys.stdin):
        clear()
        prompt = timed(feed, tokens[:-STEPS])[0]
        steps, guesses = [], []
        for token in tokens[-STEPS:]:
            seconds, scores = timed(feed, [token])
            steps.append(seconds)
            guesses.append(int(np.argmax(scores)))
        print(json.dumps({"prompt": prompt, "step": statistics.median(steps), "guesses": guesses}), file=replies)


if __name__ == "__main__":
    main()
