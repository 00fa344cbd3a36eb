"""Exchanges tensors between Tide's shared library and NumPy or PyTorch. usage: dlpack.py LIBRARY PACKAGE"""

import ctypes as c
import gc
import importlib
import sys

try:
    peer = importlib.import_module(sys.argv[2])
    import numpy as np
except ImportError:
    sys.exit(77)

tide, python = c.PyDLL(sys.argv[1]), c.pythonapi
python.PyCapsule_New.restype = c.py_object
python.PyCapsule_GetPointer.restype = tide.tide_data.restype = c.c_void_p
tide.tide_error.restype = tide.tide_dtype_name.restype = c.c_char_p
tide.tide_is_readonly.restype = c.c_bool
NAMES = {"": b"dltensor_versioned", "_unversioned": b"dltensor"}
USED = {form: b"used_" + name for form, name in NAMES.items()}
ctx = c.c_void_p()
assert tide.tide_open(c.byref(ctx)) == 0


def call(name, *arguments):
    out = c.c_void_p()
    assert getattr(tide, name)(ctx, *arguments, c.byref(out)) == 0, tide.tide_error(ctx)
    return out


def take(array, form):
    capsule = c.py_object(array.__dlpack__() if form else array.__dlpack__(max_version=(1, 0)))
    x = call("tide_from_dlpack" + form, c.c_void_p(python.PyCapsule_GetPointer(capsule, NAMES[form])))
    python.PyCapsule_SetName(capsule, USED[form])
    return x


def give(x, form):
    class Producer:
        def __dlpack__(self, **_):
            return python.PyCapsule_New(call("tide_to_dlpack" + form, x), NAMES[form], None)

        def __dlpack_device__(self):
            return (1, 0)

    return peer.from_dlpack(Producer())


def address(array):
    return array.ctypes.data if peer is np else array.data_ptr()


def exchange(array, dtype, form):
    x = take(array, form)
    assert tide.tide_dtype_name(tide.tide_dtype_of(x)).decode() == dtype
    assert 0 in array.shape or tide.tide_data(x) == address(array)
    copy = call("tide_clone", x)
    for source in (x, copy):
        back = give(source, form)
        tide.tide_release(ctx, source)
        assert back.dtype == array.dtype and back.shape == array.shape and bool((back == array).all())


has_versions = peer is not np or int(np.__version__.split(".")[0]) >= 2
dtypes = "bool uint8 int8 int16 int32 int64 float16 float32 float64".split()
dtypes = (dtypes if has_versions else dtypes[1:]) + ([] if peer is np else ["bfloat16"])
for form in NAMES if has_versions else ["_unversioned"]:
    for dtype in dtypes:
        whole = peer.asarray(np.arange(24).reshape(2, 3, 4) % 5, dtype=peer.__dict__.get(dtype, dtype))
        for array in (whole, whole.swapaxes(0, 2), whole[1:, :, ::2], whole[:, :0], whole[1, 2, 3, ...]):
            exchange(array, dtype, form)

if peer is np and has_versions:
    fixed = np.ones(3)
    fixed.flags.writeable = False
    references = sys.getrefcount(fixed)
    x = take(fixed, "")
    assert tide.tide_is_readonly(x) and not give(x, "").flags.writeable and sys.getrefcount(fixed) > references
    tide.tide_release(ctx, x)
    gc.collect()
    tide.tide_close(ctx)
    assert sys.getrefcount(fixed) == references
print("agreed")
