from _regfast.base.kernels cimport kernel
from _regfast.base.memory cimport Owner
from _regfast.design.design cimport Column
from _regfast.family.family cimport Family

ctypedef struct Track:  # a slot's column, times the root of the curvature
    const float* values
    const int* rows  # NULL if it is dense
    int count, output
    float shift, mass, centred_mass


cdef class NarrowHessian(Owner):
    cdef Family family
    cdef Py_ssize_t ld, n_values
    cdef Track* tracks
    cdef Py_ssize_t* starts
    cdef float* values
    cdef double* roots
    cdef double* inverse_roots

    cdef float* v
    cdef double* ends
    cdef double t, q, lag, most_lag

    cdef int renew(self) except -1 nogil
    cdef double append(self, int i, const Column* column, int output, double* mass) except -1 nogil
    cdef int repeat(self, int i) except -1 nogil
    cdef void keep(self, const int* kept, int count) noexcept nogil
    cdef void open(self, const double* image) noexcept nogil
    cdef void close(self, double* image) noexcept nogil


cdef inline double narrow_read(NarrowHessian hessian, int i) noexcept nogil:
    cdef const Track* track = hessian.tracks + i
    cdef const float* v = hessian.v + track.output * hessian.ld
    cdef const double* ends = hessian.ends + 2 * track.output
    cdef float[4] sums = [0, 0, 0, 0]
    cdef Py_ssize_t entry, k
    if not track.rows:
        return kernel.narrow_dot(track.values, v, track.count)
    for entry in range(0, track.count, 4):
        for k in range(4):
            sums[k] += track.values[entry + k] * v[track.rows[entry + k]]
    return (sums[0] + sums[2]) + (sums[1] + sums[3]) - (
        ends[0] * track.centred_mass + ends[1] * track.shift
    )


cdef inline void narrow_add(NarrowHessian hessian, int i, double move) noexcept nogil:
    cdef const Track* track = hessian.tracks + i
    cdef const float* values = track.values
    cdef float* v = hessian.v + track.output * hessian.ld
    cdef float factor = move
    cdef float[4] terms
    cdef Py_ssize_t entry, k
    if not track.rows:
        kernel.narrow_axpy(factor, values, v, track.count)
        return
    for entry in range(0, track.count, 4):
        for k in range(4):
            terms[k] = factor * values[entry + k]
        for k in range(4):
            v[track.rows[entry + k]] += terms[k]
    hessian.t += move * track.shift
    hessian.q += move * track.mass
    hessian.lag += track.shift * track.shift
    if hessian.lag >= hessian.most_lag:
        catch_up(hessian, track.output)


cdef inline void catch_up(NarrowHessian hessian, int output) noexcept nogil:
    hessian.ends[2 * output] += hessian.t
    hessian.ends[2 * output + 1] += hessian.q
    hessian.t = hessian.q = hessian.lag = 0
