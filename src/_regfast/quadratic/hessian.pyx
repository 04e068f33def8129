"""The loss's Hessian H on the working set, stored or implicit.

An *image* is a vector, linear in a move d, from which H @ d can be read. If H is stored, the image
is H @ d itself, output by output. Otherwise H = Z' diag(h) Z is applied through the columns
z = stored - shift: for each output the image holds v = stored @ d, then t = shift @ d and h @ v,
so that Z @ d = v - t is never formed. With a sparse Gram matrix G = stored' diag(h) stored, it
holds G @ d in place of v. `read` and `add` are inlined from hessian.pxd.
"""

from libc.math cimport sqrt
from libc.string cimport memset

from _regfast.base.table cimport Variant
from _regfast.base.team cimport part_start
from _regfast.penalty.working_set cimport Coordinate
from _regfast.quadratic.call_hessian cimport CallHessian

cdef enum:
    MANY = 64  # coordinates from which a product is worth sharing among threads
    POWER_STEPS = 8  # of the power method, for the largest eigenvalue of a block

cdef double UNEVEN = 1.25  # diagonals within this factor of a block's largest count as equal to it
cdef double LEAST_SHARE = 1e-30  # of that largest, within the range of a float


cdef class Hessian(Owner):
    def __init__(self, Loss loss, Team team):
        self.loss, self.working, self.team = loss, loss.working, team
        self.repeat = loss.repeat
        if loss.design is not None:
            self.design, self.family = loss.design, loss.family
            self.reserve(&self.total_curvature, self.family.n_outputs * sizeof(double))
            if self.family.probs:
                self.softmax = SoftmaxHessian(self.family, self.working)
            elif self.design.has_calls:
                self.float32 = CallHessian(self.family, self.repeat, self.design, self.working)
            elif not self.design.sparse:
                self.float32 = Float32Hessian(self.family, self.repeat)

    cdef bint is_bound(self) noexcept nogil:
        """Whether `read` knows only a bound on the family's Hessian. `read_all` is exact."""
        return not (self.stored or self.family.separable)

    cdef bint reads_rows(self) noexcept nogil:
        """Whether each read of H is a pass over a column, beside which a new H is cheap."""
        return not (self.stored or self.by_class) and self.sparse_gram is None

    cdef int extend(self, int start) except -1 nogil:
        """Takes in the coordinates from `start` on, and sets their curvature."""
        cdef double diagonal
        cdef int i
        if not (start or self.loss.quadratic):
            self.is_gram_current = False
        if self.stored:
            self.length, self.n_rows = self.working.size, self.working.size // self.repeat
            self.square(&self.gram, &self.ld, start // self.repeat, self.n_rows)
            self.loss.hessian_rows(start // self.repeat, self.gram, self.ld)
            for i in range(start, self.length):
                diagonal = self.gram[i // self.repeat * (self.ld + 1)]
                self.working.coords[i].curvature = max(diagonal, FLATTEST)
        elif self.sparse_gram is not None:
            self.extend_sparse_gram(start)
        else:
            self.extend_implicit(start)
        return self.bound_blocks(start) if self.working.widest > 1 else 0

    cdef int bound_blocks(self, int start) except -1 nogil:
        """Raises the curvature in each block to about the largest eigenvalue of its Hessian.

        A proximal step on the block descends so long as that is more than half the true value.
        The Hessian is first scaled to an even diagonal, so that a coordinate of little curvature,
        such as a rare class's, takes steps of its own size.
        """
        cdef Coordinate* coords = self.working.coords
        cdef double bound
        cdef int head, stop, i
        self.zeros(&self.spare_image, (self.length + 2 * self.working.widest) * sizeof(double))
        for head in range(start, self.working.size):
            stop, bound = head + coords[head].width, FLATTEST
            if stop - head <= self.repeat:
                continue
            for i in range(head, stop):
                bound = max(bound, coords[i].curvature)
            for i in range(head, stop):
                coords[i].relative = min(max(UNEVEN * coords[i].curvature / bound, LEAST_SHARE), 1)
                if coords[i].curvature == FLATTEST:  # scaling it up would only magnify rounding
                    coords[i].relative = 1
            if coords[head].index // self.loss.n_outputs == (
                coords[stop - 1].index // self.loss.n_outputs
            ):
                bound *= 2  # for one column: diag(p) - outer(p, p) is below twice its diagonal
            else:
                bound = max(bound, 1.05 * self.largest_eigenvalue(head, stop - head))
            for i in range(head, stop):
                coords[i].curvature = bound
        return 0

    cdef double largest_eigenvalue(self, int head, int width) except -1 nogil:
        """By the power method, from an irregular start."""
        cdef double* image = self.spare_image
        cdef double* vector = image + self.length
        cdef const Coordinate* block = self.working.coords + head
        cdef double norm = 0
        cdef int k, _step
        for k in range(width):
            vector[k] = (k * 0.6180339887498949) % 1 - 0.3
        for _step in range(POWER_STEPS):
            norm = sqrt(kernel.dot(vector, vector, width))
            if not norm > FLATTEST:
                break
            memset(image, 0, self.length * sizeof(double))
            for k in range(width):
                add(self, head + k, vector[k] / (norm * sqrt(block[k].relative)), image)
            for k in range(width):
                vector[k] = read(self, head + k, image) / sqrt(block[k].relative)
            self.team.poll()
        return sqrt(kernel.dot(vector, vector, width))

    cdef int extend_implicit(self, int start) except -1 nogil:
        cdef int i, k
        self.design.pack()
        self.tail = self.family.n
        self.length = (self.family.n_outputs + (self.softmax is not None)) * self.family.ld
        if self.softmax is not None:
            self.softmax.extend(self.design, start)
        elif self.float32 is not None and not start:
            self.float32.renew()
        self.reserve(&self.footprints, self.working.size * sizeof(Footprint))
        for k in range(self.family.n_outputs):
            self.total_curvature[k] = kernel.sum(
                self.family.curvature + k * self.family.ld, self.family.n
            )
        for i in range(self.working.size):  # all columns move as the design grows
            self.footprints[i].column = self.design.column(self.working.coords[i].position)
        for i in range(start, self.working.size):
            self.weigh_coord(i)
        return 0

    cdef int extend_sparse_gram(self, int start) except -1 nogil:
        cdef Column column
        cdef double mass, centred_mass
        cdef int i, position
        if not self.is_gram_current:
            self.sparse_gram.renew(self.family.curvature)
            self.total_curvature[0] = kernel.sum(self.family.curvature, self.family.n)
        self.is_gram_current = True
        self.tail, self.length = self.sparse_gram.size, self.sparse_gram.size + 2
        self.reserve(&self.footprints, self.working.size * sizeof(Footprint))
        for i in range(start, self.working.size):
            position = self.working.coords[i].position
            column, mass = self.sparse_gram.column(position), self.sparse_gram.masses[position]
            centred_mass = mass - column.shift * self.total_curvature[0]
            self.footprints[i] = Footprint(column, mass, centred_mass, position)
            self.working.coords[i].curvature = max(
                self.sparse_gram.diagonal[position] - column.shift * (mass + centred_mass), FLATTEST
            )
        return 0

    cdef int weigh_coord(self, int i) except -1 nogil:
        cdef Coordinate* coord = self.working.coords + i
        cdef Footprint* footprint = self.footprints + i
        cdef const Column* column = &footprint.column
        cdef const double* curvature = self.family.curvature + coord.output * self.family.ld
        cdef double squares
        if coord.output and self.repeat > 1:
            footprint[0] = self.footprints[i - 1]
            coord.curvature = self.working.coords[i - 1].curvature
            footprint.first += self.family.ld
            return 0
        if self.float32 is not None:
            self.float32.append(i // self.repeat, column.values)
        squares = square_sum(column, curvature)
        footprint.mass = column_dot(column, NULL, curvature) if self.design.sparse else 0
        footprint.first = coord.output * self.family.ld
        footprint.centred_mass = footprint.mass - column.shift * self.total_curvature[coord.output]
        squares -= column.shift * (footprint.mass + footprint.centred_mass)
        coord.curvature = max(squares, FLATTEST)
        return 0

    cdef int keep(self, const int* kept, int count) except -1 nogil:
        cdef const double* row
        cdef int i, k, first = 0
        if not self.stored:
            for i in range(count):
                self.footprints[i] = self.footprints[kept[i]]
            if self.softmax is not None:
                self.softmax.keep(kept, count)
            elif self.float32 is not None:
                self.float32.keep(kept, count)
            return 0
        self.length, self.n_rows = count, count // self.repeat
        self.reserve(&self.kept_rows, self.n_rows * sizeof(int))
        for i in range(self.n_rows):
            self.kept_rows[i] = kept[i * self.repeat] // self.repeat
            first += self.kept_rows[i] == i
        for i in range(self.n_rows):
            row = self.gram + self.kept_rows[i] * self.ld
            for k in range(first if i < first else 0, self.n_rows):
                self.gram[i * self.ld + k] = row[self.kept_rows[k]]
        return 0

    cdef bint list_positions(self, Indices coords) except -1 nogil:
        """Lists these coordinates' positions, if the design's threads should take them."""
        cdef int k
        if not self.reads_rows() or self.family.n_outputs > 1:
            return False
        if coords.count < MANY and not self.is_bound():
            return False
        self.reserve(&self.lines, coords.count * sizeof(int))
        self.reserve(&self.spare_image, 2 * self.length * sizeof(double))
        for k in range(coords.count):
            self.lines[k] = self.working.coords[coords.at[k]].position
        return True

    cdef int image_of(self, Indices coords, const double* moves, double* image) except -1 nogil:
        cdef int k
        memset(image, 0, self.length * sizeof(double))
        if self.stored and self.repeat == 1:
            self.job_coords, self.job_moves, self.job_image = coords, moves, image
            return self.team.run(add_task, <void*> self, 0.08 * coords.count * self.length)
        if self.list_positions(coords):  # this v is centred already, so t stays 0
            self.design.multiply(
                ColumnValues(Indices(self.lines, coords.count), <double*> moves), image
            )
            image[self.family.n + 1] = kernel.dot(image, self.family.curvature, self.family.n)
            return 0
        for k in range(coords.count):
            add(self, coords.at[k], moves[k], image)
        return 0

    cdef int complete_image(
        self, Indices coords, const double* moves, double* image
    ) except -1 nogil:
        """`image_of` for a stored Hessian, but only in the rows outside the rising `coords`."""
        cdef int i, k = 0, n_others = 0
        self.reserve(&self.lines, self.length * sizeof(int))
        self.zeros(&self.spare_image, 2 * self.length * sizeof(double))
        for i in range(self.length):
            if k < coords.count and coords.at[k] == i:
                self.spare_image[i], k = moves[k], k + 1
            else:
                self.lines[n_others], n_others = i, n_others + 1
        self.job_coords = Indices(self.lines, n_others)
        self.team.run(rows_task, <void*> self, 0.08 * n_others * self.length)
        for k in range(n_others):
            image[self.lines[k]] = self.spare_image[self.length + k]
        return 0

    cdef void rows_part(self, int part, int parts) noexcept nogil:
        cdef int start = part_start(self.job_coords.count, part, parts)
        cdef int count = part_start(self.job_coords.count, part + 1, parts) - start
        kernel.cross(
            Lines(self.gram, self.ld, self.length, Indices(self.job_coords.at + start, count)),
            self.spare_image, 0, 1, self.spare_image + self.length + start, 0,
        )

    cdef int read_all(self, Indices coords, const double* image, double* out) except -1 nogil:
        cdef double* weighted
        cdef int k
        if self.list_positions(coords):
            for k in range(self.family.n):
                self.spare_image[k] = image[k] - image[self.family.n]
            weighted = self.spare_image + self.length
            self.family.weigh(0, 0, self.spare_image, weighted)
            return self.design.correlate(Indices(self.lines, coords.count), weighted, 1, out)
        for k in range(coords.count):
            out[k] = read(self, coords.at[k], image)
        return 0

    cdef void add_part(self, int part, int parts) noexcept nogil:
        cdef int start = part_start(self.length, part, parts)
        cdef int count = part_start(self.length, part + 1, parts) - start
        kernel.combine(Lines(self.gram + start, self.ld, count, self.job_coords), self.job_moves,
                       self.job_image + start)

    cdef double energy(self, const double* moves, const double* image) noexcept nogil:
        """d @ H @ d, given both d and its image."""
        cdef const double* v
        cdef double t, total = 0
        cdef int k
        if not self.reads_rows():
            for k in range(self.working.size):
                total += moves[k] * read(self, k, image)
            return total
        if self.softmax is not None:
            return self.softmax.energy(image)
        cdef int n = self.family.n
        for k in range(self.family.n_outputs):
            v = image + k * self.family.ld
            t = v[n]
            total += kernel.weighted_dot(v, v, self.family.curvature + k * self.family.ld, n)
            total += t * (t * self.total_curvature[k] - 2 * v[n + 1])
        return total


cdef double square_sum(const Column* column, const double* weights) noexcept nogil:
    cdef double total = 0
    cdef Variant squares
    cdef int i
    if column.variant:
        squares = column.variant[0]
        for i in range(4):
            squares.values[i] *= squares.values[i]
        return kernel.call_dot(&squares, NULL, weights, column.count)
    if not column.rows:
        return kernel.weighted_dot(column.values, column.values, weights, column.count)
    for i in range(column.count):
        total += column.values[i] * column.values[i] * weights[column.rows[i]]
    return total


cdef void add_task(void* hessian, int part, int parts) noexcept nogil:
    (<Hessian> hessian).add_part(part, parts)


cdef void rows_task(void* hessian, int part, int parts) noexcept nogil:
    (<Hessian> hessian).rows_part(part, parts)
