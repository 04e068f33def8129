"""What the solver asks of a storage."""

from libc.math cimport NAN
from libc.string cimport memset

from _regfast.base.memory cimport spacing
from _regfast.base.required cimport require
from _regfast.base.team cimport part_start


cdef class Design(Owner):
    """The standardised columns z_j = (x_j - mean_j) * factor_j on the `rows` of one fit.

    `weights` belong to those rows and sum to 1, and each z_j has a weighted norm of 1. Column p
    is all ones. The working set's columns are *held*, and are then addressed by position.
    Vectors have one entry per row of the fit; several of them lie `ld` apart.
    """

    def __init__(self, shape, rows, weights, mean, factor, bint centred, Team team):
        """A sparse design declares itself first, by setting `sparse`."""
        require(self, "hold", <void*> self.hold, <void*> Design.hold)
        require(self, "read_cost", <void*> self.read_cost, <void*> Design.read_cost)
        require(self, "expand", <void*> self.expand, <void*> Design.expand)
        require(self, "multiply", <void*> self.multiply, <void*> Design.multiply)
        require(self, "correlate", <void*> self.correlate, <void*> Design.correlate)
        require(self, "products", <void*> self.products, <void*> Design.products)
        require(self, "column", <void*> self.column, <void*> Design.column)
        require(self, "observe", <void*> self.observe, <void*> Design.observe)
        require(self, "estimate", <void*> self.estimate, <void*> Design.estimate)
        if self.sparse:
            require(self, "bound_lanes", <void*> self.bound_lanes, <void*> Design.bound_lanes)
        self.n_stored, self.p = shape
        self.n = len(rows)
        self.ld = spacing(self.n + 2)
        self.rows, self.weights, self.mean, self.factor = rows, weights, mean, factor
        self.centred, self.team, self.packs_freely, self.batches = centred, team, True, True
        self.reserve(&self.position_of, (self.p + 1) * sizeof(int))
        memset(self.position_of, -1, (self.p + 1) * sizeof(int))

    # Held columns

    cdef int hold(self, const int* columns, int count, int* positions) except -1 nogil:
        """Holds the columns that are not held yet, and gives the position of each."""
        raise NotImplementedError

    cdef int keep_only(self, const int* positions, int count) except -1 nogil:
        """Allows the other positions to be reused."""
        return 0

    cdef double read_cost(self) noexcept nogil:
        """The mean cost of reading a held column, in rough nanoseconds."""
        return NAN

    cdef double visit_cost(self) noexcept nogil:
        """The same for a sweep's visit, which reads and adds it."""
        return 8 + 0.6 * self.read_cost()

    cdef double product_cost(self) noexcept nogil:
        """The same for each product, when a column meets many vectors at once."""
        return self.read_cost()

    cdef double pass_cost(self, int n_coefs, int n_outputs) noexcept nogil:
        """The cost of a `Pass`, but for its link."""
        return 1.5 * n_coefs * self.read_cost()

    cdef void expand(self, int position, double* out) noexcept nogil:
        """out = z"""
        pass

    cdef int multiply(self, ColumnValues coefs, double* out) except -1 nogil:
        """out = Z @ coefs"""
        raise NotImplementedError

    cdef int correlate(
        self, Indices positions, const double* vectors, int count, double* out
    ) except -1 nogil:
        """out[b, a] = z[positions[a]] @ vectors[b]"""
        raise NotImplementedError

    cdef int products(
        self, Indices positions, Indices others, int diagonal, const double* weights, double* out
    ) except -1 nogil:
        """out[b, a] = sum(z[positions[a]] * weights * z[others[b]]), where a <= diagonal + b."""
        raise NotImplementedError

    cdef double run(self, Pass* job) except? -1 nogil:
        """Carries out the pass, and returns the loss."""
        cdef int k
        for k in range(job.n_outputs):
            self.multiply(job.coefs[k], job.eta + k * job.ld)
        cdef double loss = self.link(job) if job.link else 0
        for k in range(job.n_outputs if job.neg_grads else 0):
            self.correlate(job.neg_grads[k].positions, job.residual + k * job.ld, 1,
                           job.neg_grads[k].values)
        return loss

    cdef double link(self, Pass* job) except? -1 nogil:
        cdef double work = 2.0 * self.n * job.n_outputs * job.n_vectors * job.by_rows
        self.job = job
        self.team.run(link_task, <void*> self, work)
        return kernel.sum(self.losses, self.team.parts(work))

    cdef int pack(self) except -1 nogil:
        """Makes `column` usable from now on."""
        return 0

    cdef Column column(self, int position) noexcept nogil:
        """A view, valid until the next `hold`."""
        return Column(NULL, NULL, 0, 0, NULL)

    # Any column, for screening

    cdef double mean_magnitude(self, int column) noexcept nogil:
        """A number m with |z @ r| <= m * max|r / weights| for every r that `observe` takes."""
        return 1

    cdef int observe(self, const double* residual) except -1 nogil:
        """Sets the vector r of later estimates. If the columns are centred, it must sum to 0."""
        raise NotImplementedError

    cdef int estimate(
        self, Indices columns, bint fine, double* values, double* errors
    ) except -1 nogil:
        """Gives |z_j @ r - values| <= errors, with smaller errors at more cost if `fine`."""
        raise NotImplementedError

    cdef int bound_lanes(
        self, Vectors residuals, const double* scales, LaneScan scan
    ) except -1 nogil:
        """For sparse designs: completes the scan with these scaled residuals, and runs it."""
        raise NotImplementedError


cdef void link_task(void* design, int part, int parts) noexcept nogil:
    cdef Pass* job = (<Design> design).job
    cdef int n = (<Design> design).n
    (<Design> design).losses[part] = job.link(
        job.context, part_start(n, part, parts), part_start(n, part + 1, parts), part
    )
