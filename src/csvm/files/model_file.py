"""Model files: written by joblib, but holding only built-in values, and read without its loader.

`joblib.load` calls whatever function a file names. Here a pickle that names any is refused.
LIBSVM's and LIBLINEAR's text models are told apart by their first word, and read too.
"""

import codecs
import dataclasses
import io
import math
import pickle
import types
import typing
import zlib
from importlib import import_module
from typing import Any

import numpy as np
lazy import joblib

from csvm.base.errors import CsvmError
from csvm.base.stored import InconsistentModel, Stored, require
from csvm.files.parts import PARTS, tag_of
from csvm.files.streams import input_name, reading, writing
from csvm.model.model import Model
lazy from csvm.files.text.header import Header

FORMAT, VERSION = "csvm model", 2
PICKLE_START = b"\x80"
_TEXT_KEYWORDS = (b"svm_type", b"kernel_type", b"solver_type", b"nr_class")
_LONGEST_KEYWORD = 16
DTYPES = ("<f4", "<f8", "<i4", "<i8", "<u4", "<u8", "|u1", "|i1", "|b1")


def write_model(model: Model, path: str) -> None:
    body = _encode(model)
    content = {"format": FORMAT, "version": VERSION, "model": body, "checksum": _checksum(body)}
    with writing(path) as stream:
        joblib.dump(content, stream, protocol=4)


def read_model(path: str) -> Model:
    with reading(path) as stream:
        content = stream.read(_LONGEST_KEYWORD)
        plain = isinstance(stream, io.BufferedReader) and stream.seekable()
        if plain and content.startswith(PICKLE_START):
            stream.seek(-len(content), io.SEEK_CUR)  # So that the bytes are not held twice.
            return _from_pickle(stream, input_name(path))
        content = content.removeprefix(codecs.BOM_UTF8)
        keywords = content.split()[:1]
        is_text = bool(keywords) and keywords[0] in _TEXT_KEYWORDS
        if plain and is_text:
            stream.seek(-len(content), io.SEEK_CUR)
            return _from_text(stream, input_name(path))
        if is_text or content.startswith(PICKLE_START):
            content += stream.read()
    name = input_name(path)
    if not is_text and not content.startswith(PICKLE_START):
        raise CsvmError(f"{name} is not a model file. Check the order of the arguments.")
    return (_from_text if is_text else _from_pickle)(io.BytesIO(content), name)


def _from_text(stream: typing.BinaryIO, name: str) -> Model:
    header = Header(stream, name)
    dialect = "liblinear" if "solver_type" in header else "libsvm"
    model = import_module(f"csvm.files.text.{dialect}_model").read(header)
    try:
        model.check()
    except InconsistentModel as error:
        raise CsvmError(f"the model {name} is damaged: {error}") from None
    return model


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        raise CsvmError("it is a pickle that names code, which csvm never runs")


def _from_pickle(stream: typing.BinaryIO, name: str) -> Model:
    try:
        stored = _PlainUnpickler(stream).load()
        if not isinstance(stored, dict) or stored.get("format") != FORMAT:
            raise CsvmError("it is some other program's pickle")
        if stored["version"] > VERSION:
            raise CsvmError(f"its format, version {stored['version']:d}, needs a newer csvm")
        require(stored["version"] in range(1, VERSION + 1), "its version is unknown")
        intact = stored["checksum"] == _checksum(stored["model"]) and not stream.read(1)
        require(intact, "its checksum does not match")
        model = _decode(stored["model"], Model)
        model.check()
    except CsvmError as error:
        raise CsvmError(f"can't use {name} as a model: {error}") from None
    except InconsistentModel as error:
        raise CsvmError(f"the model {name} is damaged: {error}") from None
    except Exception:  # Arbitrary bytes can make unpickling raise nearly anything.
        raise CsvmError(f"the model {name} is damaged or cut short") from None
    return model


def _encode(value: Any) -> Any:
    """A part as a dict, a tuple of parts as a list, and an array as (dtype, shape, bytes)."""
    if isinstance(value, Stored):
        return _encode_part(value)
    if isinstance(value, np.ndarray | float | np.floating) and not np.isfinite(value).all():
        raise CsvmError("the numbers overflow in training. Scale the data (--scale) or lower -c.")
    if isinstance(value, np.ndarray):
        stored = value.astype(value.dtype.newbyteorder("<"), copy=False)
        return stored.dtype.str, stored.shape, stored.tobytes()
    if isinstance(value, tuple):
        return [_encode(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _encode_part(value: Any) -> dict:
    part = PARTS[tag := tag_of(type(value))]
    defaults = {field.name: field.default for field in dataclasses.fields(value)}
    stored = {"part": tag}
    for field, attribute in part.attributes().items():
        item = _encode(getattr(value, attribute))
        if not (part.is_added(field) and item == _encode(defaults[attribute])):
            stored[field] = item
    return stored


def _decode(value: Any, expected: Any) -> Any:
    """The inverse of `_encode`, which also holds every field to its annotated type."""
    kinds = typing.get_args(expected) if isinstance(expected, types.UnionType) else (expected,)
    if isinstance(value, list):
        require(typing.get_origin(expected) is tuple, "a field has the wrong type")
        return tuple(_decode(item, typing.get_args(expected)[0]) for item in value)
    if isinstance(value, dict):
        value = _decode_part(dict(value))
    elif isinstance(value, tuple):
        dtype, shape, content = value
        require(dtype in DTYPES and min(shape, default=0) >= 0, "an array has the wrong type")
        value = np.frombuffer(content, dtype).reshape(shape)
        require(np.isfinite(value).all(), "it holds a number that is not finite")
    elif type(value) is int and float in kinds:
        value = float(value)
    require(isinstance(value, kinds), "a field has the wrong type")
    require(not isinstance(value, float) or math.isfinite(value), "a number is not finite")
    return value


def _decode_part(fields: dict) -> Stored:
    tag = fields.pop("part")
    if tag not in PARTS:
        raise CsvmError(f"its part {tag!a:.40} needs a newer csvm")
    kind, attributes = PARTS[tag].load(), PARTS[tag].attributes()
    for field in fields.keys() - attributes.keys():
        raise CsvmError(f"the field {field!a:.40} of its part {tag} needs a newer csvm")
    annotations = typing.get_type_hints(kind)
    named = {attributes[field]: item for field, item in fields.items()}
    return kind(**{name: _decode(item, annotations[name]) for name, item in named.items()})


def _checksum(body: Any) -> int:
    """CRC-32 of the values in the order stored: bytes as they are, anything else by its repr."""
    checksum, seen, waiting = 0, set(), [body]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list | tuple):
            # A pickle can share one container many times over, or nest it in itself.
            require(not value or id(value) not in seen, "it refers to itself")
            seen.add(id(value))
            items = [*value, *value.values()] if isinstance(value, dict) else value
            waiting += reversed(items)
        else:
            checksum = zlib.crc32(value if type(value) is bytes else repr(value).encode(), checksum)
    return checksum
