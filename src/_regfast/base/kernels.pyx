"""Chooses the build of the leaf loops that this CPU runs best."""

from cpython.pycapsule cimport PyCapsule_GetPointer

from importlib import import_module

cdef extern from *:
    """
    #if defined(__x86_64__)
    #define HAS(feature) __builtin_cpu_supports(feature)
    #else
    #define HAS(feature) 0
    #endif
    #define HAS_AVX2 (HAS("avx2") && HAS("fma"))
    #define HAS_AVX512 (HAS("avx512f") && HAS("avx512vl") && HAS("avx512bw") && HAS("avx512dq"))
    """
    bint HAS_AVX2, HAS_AVX512


def available() -> list:
    """The builds this CPU can run, slowest first."""
    return ["baseline"] + ["avx2"] * bool(HAS_AVX2) + ["avx512"] * bool(HAS_AVX512)


def use(str name):
    """Switches every later fit to the named build."""
    global kernel
    if name not in available():
        raise ValueError(f"this CPU cannot run the {name} kernels")
    table = import_module(f"_regfast.base.vector_{name}").table
    kernel = (<Kernels*> PyCapsule_GetPointer(table, NULL))[0]


use(available().pop())
