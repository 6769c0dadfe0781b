"""Continue a prompt with the compiled program and with transformers, and fail unless the tokens are the same."""

import argparse
import subprocess
import sys
import time

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "distilbert/distilgpt2"
COUNT = 32


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("prompt", nargs="?", default="The best way to learn a new programming language is")
    arguments = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    prompt = tokenizer.encode(arguments.prompt)

    done = subprocess.run([arguments.program, *map(str, prompt)], stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        return 1
    tokens = [int(word) for word in done.stdout.split()]
    print(f"Ingot:        {tokenizer.decode(prompt + tokens)!r}")

    torch.set_num_threads(1)
    model = AutoModelForCausalLM.from_pretrained(MODEL)
    start = time.perf_counter()
    text = model.generate(
        torch.tensor([prompt]), max_new_tokens=COUNT, do_sample=False, pad_token_id=tokenizer.eos_token_id
    )[0].tolist()
    print(f"transformers took {time.perf_counter() - start:.2f} s", file=sys.stderr)
    print(f"transformers: {tokenizer.decode(text)!r}")

    same = prompt + tokens == text
    print(f"All {len(tokens)} tokens are the same." if same else "error: the tokens differ")
    return 0 if same else 1


if __name__ == "__main__":
    sys.exit(main())
