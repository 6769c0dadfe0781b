"""Print the text of a sound file, 30 seconds at a time."""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

import soundfile
import soxr
from tokenizers import Tokenizer

import ingot

RATE, WINDOW = 16000, 30 * 16000


def read_sound(path: Path) -> Any:
    channels, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return soxr.resample(channels.mean(axis=1), rate, RATE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where export_whisper.py wrote, with a copy of whisper.ingot")
    parser.add_argument("sound", type=Path)
    parser.add_argument("--precision", choices=["int8", "int4"])
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    try:
        sound = read_sound(arguments.sound)
    except soundfile.SoundFileError as error:
        sys.exit(f"error: {error}")
    tokenizer = Tokenizer.from_file(str(arguments.folder / "tokenizer.json"))
    model = ingot.compile(arguments.folder / "whisper.ingot", precision=arguments.precision, threads=arguments.threads)

    start = time.perf_counter()
    for first in range(0, len(sound), WINDOW):
        print(tokenizer.decode(model(sound[first : first + WINDOW]).tolist()).strip(), flush=True)
    print(f"{len(sound) / RATE:.1f} s of sound took {time.perf_counter() - start:.2f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
