"""Chat in a terminal with a language model that ONNX Runtime GenAI's builder has written. Ctrl-D ends it."""

import argparse
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import jinja2.sandbox
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import ingot


class Chat:
    def __init__(self, folder: Path, context: int, threads: int) -> None:
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.template = jinja2.sandbox.SandboxedEnvironment(trim_blocks=True, lstrip_blocks=True).from_string(
            (folder / "chat_template.jinja").read_text("utf-8")
        )
        settings = json.loads((folder / "tokenizer_config.json").read_text("utf-8"))
        self.special = {name: text for name, text in settings.items() if name.endswith("_token")}
        ends = json.loads((folder / "genai_config.json").read_text("utf-8"))["model"]["eos_token_id"]
        self.ends = ends if isinstance(ends, list) else [ends]
        self.model = ingot.compile(
            folder / "model.onnx",
            state={"past_key_values.*": "present.*"},
            bind={"attention_mask": 1},
            dim={"batch_size": 1, "past_sequence_length": (0, context)},
            output="logits[:,-1]",
            threads=threads,
        )
        self.context = context
        self.messages: list[dict[str, str]] = []
        self.cached: list[int] = []  # The tokens that the model's cache holds.

    def next_after(self, tokens: list[int]) -> int:
        """Feeds the model only the tokens that it has not seen. If they do not fit, it raises and forgets nothing."""
        kept = 0
        while kept < min(len(self.cached), len(tokens) - 1) and self.cached[kept] == tokens[kept]:
            kept += 1
        self.model.variables["past_sequence_length"] = kept
        scores = self.model([tokens[kept:]])
        self.cached = tokens
        return int(scores.argmax())

    def answer(self, question: str, most: int) -> Iterator[str]:
        """The text of each token, as it is made."""
        messages = [*self.messages, {"role": "user", "content": question}]
        prompt = self.template.render(messages=messages, add_generation_prompt=True, **self.special)
        tokens, stream, text = self.tokenizer.encode(prompt, add_special_tokens=False).ids, DecodeStream(), ""
        for _ in range(most):
            if (token := self.next_after(tokens)) in self.ends:
                break
            tokens = [*tokens, token]
            piece = stream.step(self.tokenizer, token) or ""
            text += piece
            yield piece
            if len(tokens) > self.context:
                break
        self.messages = [*messages, {"role": "assistant", "content": text}]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--context", type=int, default=4096, help="the tokens that a conversation may hold")
    parser.add_argument("--most", type=int, default=400, help="the tokens that an answer may have")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    chat = Chat(arguments.folder, arguments.context, arguments.threads)
    while True:
        try:
            question, start, count = input("> "), time.perf_counter(), 0
            for piece in chat.answer(question, arguments.most):
                print(piece, end="", flush=True)
                count += 1
            print(flush=True)
            print(f"({count} tokens in {time.perf_counter() - start:.2f} s)", file=sys.stderr)
        except ingot.Error as error:
            print(f"That does not fit in the conversation: {error}", file=sys.stderr)
        except (EOFError, KeyboardInterrupt):
            return print()


if __name__ == "__main__":
    main()
