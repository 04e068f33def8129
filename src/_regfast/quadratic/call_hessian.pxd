from _regfast.base.table cimport Visit
from _regfast.base.team cimport MOST_THREADS
from _regfast.design.design cimport Design
from _regfast.penalty.working_set cimport WorkingSet
from _regfast.quadratic.float32_hessian cimport Float32Hessian


cdef class CallHessian(Float32Hessian):
    cdef Design design
    cdef WorkingSet working
    cdef int* places  # of the rows in `v`
    cdef unsigned short* halves  # of the weights, for the kernel
    cdef float* weights  # the same by row
    cdef double unit  # of those
    cdef Visit visit  # its `added` is a move that has yet to be made
    cdef double[MOST_THREADS * 8] products  # a cache line apart

    cdef double run(self) noexcept nogil
    cdef void settle(self) noexcept nogil
