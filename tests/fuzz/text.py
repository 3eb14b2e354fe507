"""Mutations of a file's bytes."""

import random
import re

TOKENS = [
    *(bytes([code]) for code in b" \t\r\n:#.-+eE0\0\xff"),
    *b"qid: nan inf 1e308 -1e308 1e999 1e-320 -1 0 1 2 0.5 65536 2147483647 2147483648".split(),
    *b"18446744073709551616 x y w SV label rho nr_sv probA precomputed one_class".split(),
    b"9" * 5000,
    b"",
]


def mutate_bytes(content: bytes, rng: random.Random) -> bytes:
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        # Half the changes fall near the start, where headers are.
        at = rng.randint(0, min(len(content), rng.choice([200, len(content)])))
        before, after, length = content[:at], content[at:], rng.randint(1, 20)
        lines = content.splitlines(keepends=True) or [b""]
        line = rng.randrange(min(len(lines), rng.choice([10, len(lines)])))
        match rng.randrange(10):
            case 0:
                content = before + rng.randbytes(1) + after[1:]
            case 1:
                content = before + after[length:]
            case 2:
                content = before + after[:length] + after
            case 3:
                content = before + rng.choice([b"", b"\n"])
            case 4:
                content = before + rng.choice(TOKENS) + after
            case 5:
                content = b"".join(lines[:line] + lines[line + 1 :])
            case 6:
                content = b"".join([*lines[:line], rng.choice(lines), *lines[line:]])
            case _:  # Swap a whole word, which keeps most files well-formed.
                content = before + re.sub(rb"(?<=[\s:])[^\s:]+", rng.choice(TOKENS), after, count=1)
    return content
