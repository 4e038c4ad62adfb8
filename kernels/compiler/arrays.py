"""Arrays that kernels make from a pointer and a shape."""

from typing import Any

from llvmlite import ir

_WORD = ir.IntType(64)


def array_at(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """A C-ordered array that owns no memory."""
    array, strides = context.make_array(kind)(context, builder), [_WORD(kind.dtype.bitwidth // 8)]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.bitcast(data, array.data.type)
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()
