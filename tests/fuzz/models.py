"""Mutations of a model's structure. The checksum is made right, so only the checks stand guard."""

import pickle
import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from csvm.files.model_file import DTYPES, _checksum

INTEGERS = [-(2**63), -1, 0, 1, 2, 3, 31, 64, 1000, 2**31 - 1, 2**31, 2**40, 2**64]
FLOATS = [-1e308, -1.0, 0.0, 5e-324, 1e-30, 0.5, 1e30, 1e308]


def resealed(stored: dict) -> bytes:
    return pickle.dumps(stored | {"checksum": _checksum(stored["model"])}, protocol=4)


def slots(value: Any) -> Iterator[tuple[Any, Any]]:
    """Every (container, key) in a stored model."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def mutate_model(content: bytes, donor: bytes, rng: random.Random) -> tuple[bytes, str]:
    """The changed file, and what changed. Values and whole parts may come from the `donor`."""
    stored, changed = pickle.loads(content), []
    spare = [container[key] for container, key in slots(pickle.loads(donor)["model"])]
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        container, key = rng.choice([slot for slot in slots(stored["model"]) if slot[1] != "part"])
        value = container[key]
        alike = [other for other in spare if type(other) is type(value)]
        if rng.random() < 0.05:
            value = _unshared(rng.choice([None, *spare]))
        elif isinstance(value, tuple):
            value = _mutate_array(value, rng)
        elif isinstance(value, bool):
            value = not value
        elif isinstance(value, int):
            value = rng.choice([value - 1, value + 1, rng.choice(INTEGERS), rng.choice(INTEGERS)])
        elif isinstance(value, float):
            value = rng.choice(FLOATS)
        elif isinstance(value, list) and value and rng.random() < 0.7:
            value = [_unshared(rng.choice(value)) for _ in range(rng.randint(0, 3))]
        else:
            value = _unshared(rng.choice(alike or spare))
        container[key] = value
        owner = container["part"] if isinstance(container, dict) else "list"
        changed.append(f"{owner}.{key} = {value!r:.60}")
    return resealed(stored), "; ".join(changed)


def _unshared(value: Any) -> Any:
    """A copy with tuples of its own, unlike deepcopy's: the loader refuses shared containers."""
    if isinstance(value, dict):
        return {key: _unshared(item) for key, item in value.items()}
    return type(value)(map(_unshared, value)) if isinstance(value, list | tuple) else value


def _mutate_array(stored: tuple, rng: random.Random) -> tuple:
    array = np.frombuffer(stored[2], stored[0]).reshape(stored[1]).copy()
    choice = rng.randrange(8) if array.size and array.ndim else 0
    with np.errstate(all="ignore"):
        extreme = np.array(rng.choice(FLOATS if array.dtype.kind == "f" else INTEGERS[:-1]))
        if array.dtype.kind == "f":
            extreme = extreme.clip(np.finfo(array.dtype).min, np.finfo(array.dtype).max)
        extreme = extreme.astype(array.dtype)
        if choice == 0:
            array = np.zeros([rng.randint(0, 3) for _ in range(rng.randint(0, 3))], array.dtype)
        elif choice == 1:
            array = array.astype(rng.choice(DTYPES))
        elif choice in (2, 3):
            axis = rng.randrange(array.ndim)
            length = rng.choice([0, 1, array.shape[axis] - 1, array.shape[axis] + 1])
            array = array.take(np.arange(length), axis, mode="wrap")
        elif choice == 4:
            array = rng.choice([array.T, array[::-1], array.ravel(), array[None]])
        elif choice == 5:
            array[...] = extreme
        else:
            at = rng.choice([0, array.size - 1, rng.randrange(array.size)])
            array.flat[at] = rng.choice([extreme, array.flat[at] + 1, array.flat[at - 1]])
    return array.dtype.str, array.shape, array.tobytes()
