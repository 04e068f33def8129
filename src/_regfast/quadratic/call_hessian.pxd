from _regfast.base.table cimport Variant
from _regfast.design.design cimport Design
from _regfast.penalty.working_set cimport WorkingSet
from _regfast.quadratic.float32_hessian cimport Float32Hessian


cdef class CallHessian(Float32Hessian):
    cdef Design design
    cdef WorkingSet working
    cdef int* places  # of the rows, in `v` and `weights`
    cdef float* weights
    cdef double unit  # of those
    cdef Variant move  # which is yet to be added to `waiting`, unless that is NULL
    cdef float* waiting

    cdef void settle(self) noexcept nogil
