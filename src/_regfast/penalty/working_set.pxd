from _regfast.base.memory cimport Owner

cdef enum:
    DEPTH = 3  # earlier solutions kept, to forecast the next

# One coefficient of the working set, in standardised units. Its coordinate is
# column * n_outputs + output. The slots of a block are adjacent, and come and go together.
ctypedef struct Slot:
    double coef
    double pull  # minus the loss's gradient, where the quadratic model is anchored
    double curvature  # the Hessian's diagonal
    double padding  # what the Cholesky factor adds to that
    double l1, l2, lower, upper  # the penalty's factors and the bounds
    bint custom  # whether the `Penalty` handles the block by methods of its own
    int width  # the number of slots in the block at its first slot, and 0 at the others
    int position, output  # where the design holds its column, and which predictor it adds to
    int seat  # its row in the Cholesky factor, or -1
    int coordinate
    double[DEPTH] past_coef, past_pull  # at the latest solutions, newest first


cdef class WorkingSet(Owner):
    cdef Slot* slots
    cdef int size, widest, n_past

    cdef Slot* grow(self, int width) except NULL nogil
    cdef void keep(self, const int* kept, int count) noexcept nogil
    cdef void remember(self) noexcept nogil
    cdef int n_nonzero(self) noexcept nogil
    cdef double norm(self) noexcept nogil
