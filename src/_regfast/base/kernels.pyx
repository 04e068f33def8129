"""Chooses the build of the leaf loops that this CPU runs best."""

from cpython.pycapsule cimport PyCapsule_GetPointer

from importlib import import_module

# __builtin_cpu_supports would do, but it needs a runtime library that clang omits on Windows.
cdef extern from *:
    """
    #if defined(__x86_64__)
    #include <cpuid.h>
    #define ALL(flags, wanted) (((flags) & (wanted)) == (wanted))
    static int usable_builds(void) {
        unsigned a, b, c, d, saved;  /* `saved` lists the registers that the system preserves */
        if (!__get_cpuid(1, &a, &b, &c, &d) || !ALL(c, bit_OSXSAVE | bit_AVX | bit_FMA)) return 1;
        __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
        if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !ALL(b, bit_AVX2) || !ALL(saved, 0x06))
            return 1;
        unsigned avx512 = bit_AVX512F | bit_AVX512VL | bit_AVX512BW | bit_AVX512DQ;
        return ALL(b, avx512) && ALL(saved, 0xe0) ? 3 : 2;
    }
    #else
    #define usable_builds() 1
    #endif
    """
    int usable_builds()


def available() -> list:
    """The builds this CPU can run, slowest first."""
    return ["baseline", "avx2", "avx512"][:usable_builds()]


def use(str name):
    """Switches every later fit to the named build."""
    global kernel
    if name not in available():
        raise ValueError(f"this CPU cannot run the {name} kernels")
    table = import_module(f"_regfast.base.vector_{name}").table
    kernel = (<Kernels*> PyCapsule_GetPointer(table, NULL))[0]


use(available().pop())
