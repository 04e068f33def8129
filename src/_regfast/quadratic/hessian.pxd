from _regfast.base.kernels cimport kernel
from _regfast.base.memory cimport Owner
from _regfast.base.table cimport Indices, Lines
from _regfast.base.team cimport Team
from _regfast.design.design cimport Column, ColumnValues, Design, column_add, column_dot
from _regfast.family.family cimport Family
from _regfast.loss.loss cimport Loss
from _regfast.penalty.working_set cimport WorkingSet
from _regfast.quadratic.float32_hessian cimport Float32Hessian
from _regfast.quadratic.softmax_hessian cimport SoftmaxHessian
from _regfast.quadratic.sparse_gram cimport SparseGram

cdef extern from *:
    const double FLATTEST "1e-100"  # the least curvature of a coordinate, as updates divide by it

ctypedef struct Footprint:  # how a coordinate meets the implicit Hessian
    Column column
    double mass  # h @ stored
    double centred_mass  # h @ z
    Py_ssize_t first  # where its output starts, in an image and in the curvature
    # With a sparse Gram matrix, `column` is of that matrix and `first` is its row.


cdef class Hessian(Owner):
    cdef Loss loss
    cdef WorkingSet working
    cdef Team team
    cdef int length, repeat, n_rows
    cdef bint stored
    cdef bint splits, by_class, rough  # see class_hessian.pyx
    cdef int* ranks  # each coordinate's entry in a row of its class

    cdef double* gram
    cdef Py_ssize_t ld
    cdef int* kept_rows
    cdef Indices job_coords
    cdef const double* job_moves
    cdef double* job_image

    cdef Design design
    cdef Family family
    cdef Footprint* footprints
    cdef double* total_curvature
    cdef double* spare_image
    cdef int* lines
    cdef SoftmaxHessian softmax
    cdef Float32Hessian float32
    cdef SparseGram sparse_gram
    cdef int tail  # where an image of the implicit Hessian has t, and then h @ v
    cdef bint is_gram_current

    cdef bint is_bound(self) noexcept nogil
    cdef bint reads_rows(self) noexcept nogil
    cdef int extend(self, int start) except -1 nogil
    cdef int keep(self, const int* kept, int count) except -1 nogil
    cdef int image_of(self, Indices coords, const double* moves, double* image) except -1 nogil
    cdef int complete_image(
        self, Indices coords, const double* moves, double* image
    ) except -1 nogil
    cdef int read_all(self, Indices coords, const double* image, double* out) except -1 nogil
    cdef double energy(self, const double* moves, const double* image) noexcept nogil

    cdef int extend_implicit(self, int start) except -1 nogil
    cdef int extend_sparse_gram(self, int start) except -1 nogil
    cdef int weigh_coord(self, int i) except -1 nogil
    cdef bint list_positions(self, Indices coords) except -1 nogil
    cdef int bound_blocks(self, int start) except -1 nogil
    cdef double largest_eigenvalue(self, int head, int width) except -1 nogil
    cdef void add_part(self, int part, int parts) noexcept nogil
    cdef void rows_part(self, int part, int parts) noexcept nogil


cdef inline double read(Hessian hessian, int i, const double* image) noexcept nogil:
    """(H @ d)[i]"""
    if hessian.stored:
        if hessian.repeat == 1:
            return image[i]
        return image[i % hessian.repeat * hessian.n_rows + i // hessian.repeat]
    if hessian.by_class:
        return image[i]
    cdef const Footprint* coord = hessian.footprints + i
    if hessian.softmax is not None:
        return hessian.softmax.read(i, &coord.column, image)
    cdef const double* v = image + coord.first
    cdef const double* ends = image + hessian.tail
    cdef double product = v[0]
    if hessian.sparse_gram is None:
        product = column_dot(&coord.column, hessian.family.curvature + coord.first, v)
        ends += coord.first
    return product - (ends[0] * coord.centred_mass + ends[1] * coord.column.shift)


cdef inline void add(Hessian hessian, int i, double move, double* image) noexcept nogil:
    """d[i] += move"""
    if hessian.stored:
        kernel.axpy(move, hessian.gram + i // hessian.repeat * hessian.ld,
                    image + i % hessian.repeat * hessian.n_rows, hessian.n_rows)
        return
    if hessian.by_class:
        image[i], hessian.rough = image[i] + move * hessian.working.coords[i].curvature, True
        return
    cdef const Footprint* coord = hessian.footprints + i
    cdef double* v = image + (coord.first if hessian.sparse_gram is None else 0)
    column_add(&coord.column, move, v)
    v[hessian.tail] += move * coord.column.shift
    if hessian.softmax is None:
        v[hessian.tail + 1] += move * coord.mass
    else:
        hessian.softmax.add(i, &coord.column, move, image)
