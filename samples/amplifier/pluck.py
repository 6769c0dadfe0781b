"""Writes a second of a plucked string, as a WAV file at the path that is given."""

import math
import struct
import sys
import wave

RATE = 48000


def level(seconds: float) -> float:
    partials = (math.sin(2 * math.pi * 110 * k * seconds) * math.exp(-2 * k * seconds) / k for k in range(1, 9))
    return 0.4 * sum(partials)


if __name__ == "__main__":
    with wave.open(sys.argv[1], "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(struct.pack(f"<{RATE}h", *(round(32767 * level(i / RATE)) for i in range(RATE))))
