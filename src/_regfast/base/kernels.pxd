from _regfast.base.table cimport Kernels

cdef Kernels kernel
