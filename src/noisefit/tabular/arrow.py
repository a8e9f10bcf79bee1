"""Moving cells between Arrow, NumPy and text.

Arrow's own conversions import pandas, which takes longer than reading most files does.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from noisefit.arrays import Indices
from noisefit.errors import NoisefitError


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64()))


def plain(cells: pa.Array) -> pa.Array:
    """The cells in a type that Arrow's kernels all accept."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        entries = plain(cells.dictionary)
        same = entries.type == kind.value_type
        return cells if same else pa.DictionaryArray.from_arrays(cells.indices, entries)
    if pa.types.is_duration(kind):  # whose number would depend on the unit that it is stored in
        raise _unreadable(kind)
    if is_number(kind) or is_text(kind) or pa.types.is_temporal(kind):
        return cells
    if pa.types.is_boolean(kind) or pa.types.is_null(kind):
        return cells
    if pa.types.is_float16(kind):
        return cells.cast(pa.float32())
    if pa.types.is_decimal(kind):  # by way of text, since Arrow's direct cast rounds twice
        return as_text(cells).cast(pa.float64()) if kind.scale > 0 else as_text(cells)
    if pa.types.is_run_end_encoded(kind):
        return plain(pc.run_end_decode(cells))
    return as_text(cells)


def as_text(cells: pa.Array) -> pa.Array:
    """Each cell as a string, or a null for a null or NaN."""
    if pa.types.is_dictionary(cells.type):
        return as_text(cells.dictionary).take(cells.indices)
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), pa.nulls(len(cells), cells.type), cells)
    if isinstance(cells.type, pa.BaseExtensionType):
        return pa.array([None if c is None else str(c) for c in cells.to_pylist()], pa.string())
    try:
        return cells.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise _unreadable(cells.type) from None


def _unreadable(kind: pa.DataType) -> NoisefitError:
    return NoisefitError(f"Its cells are of type {kind}. Make them numbers, dates or UTF-8 text.")


def as_numpy(cells: pa.Array, null: float) -> NDArray[Any]:
    """Numbers, as a read-only view where there are no nulls to fill."""
    letter = "f" if pa.types.is_floating(cells.type) else str(cells.type)[0]
    dtype = np.dtype(f"{letter}{cells.type.byte_width}")
    if not len(cells):
        return np.empty(0, dtype)
    validity, data = cells.buffers()
    values = np.frombuffer(data, dtype, len(cells), cells.offset * dtype.itemsize)
    values.flags.writeable = False
    if not cells.null_count:
        return values
    bits = np.frombuffer(validity, np.uint8)[cells.offset // 8 :]
    skipped = cells.offset % 8
    valid = np.unpackbits(bits, count=skipped + len(cells), bitorder="little")[skipped:]
    return np.where(valid.view(np.bool_), values, null if letter != "u" else np.array(null))


def texts(words: Sequence[str]) -> pa.Array:
    encoded = [word.encode(errors="replace") for word in words]
    ends = np.fromiter(accumulate(map(len, encoded), initial=0), np.int32)
    return pa.StringArray.from_buffers(
        len(words), pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))
    )


def text_bytes(cells: pa.Array) -> bytes:
    """The bytes of an array of strings, end to end, for a quick search."""
    _, ends, text = cells.buffers()
    if text is None or not len(cells):
        return b""
    ends = np.frombuffer(
        ends, np.int32 if cells.type == pa.string() else np.int64, cells.offset + len(cells) + 1
    )
    return bytes(text[ends[cells.offset] : ends[-1]].to_pybytes())


def as_arrow(numbers: NDArray[Any]) -> pa.Array:
    """Numbers of a native type, copied only if they are not contiguous."""
    data = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, data])


def rows_where(condition: pa.Array) -> Indices:
    return as_numpy(pc.indices_nonzero(condition), null=0).astype(np.intp)
