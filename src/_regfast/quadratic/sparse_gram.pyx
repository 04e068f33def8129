"""G = stored' diag(h) stored for all the columns of a sparse design, where G is far sparser still.

That is so for a tall table of factors: no row has two levels of one factor, so a factor's block of
G is diagonal. A sweep then reads G in place of the rows, whatever their number.

Rows and columns of G go by the design's positions. A *full* column has an entry in every row, and
meets all others by dot products. The *thin* ones meet row by row.
"""

cimport cython
from libc.limits cimport INT_MAX
from libc.string cimport memset

from _regfast.base.kernels cimport kernel
from _regfast.base.memory cimport padded
from _regfast.design.design cimport column_dot

cdef enum:
    FEWEST_COLUMNS = 100  # with fewer, a dense Gram matrix and its factor are cheap
    MOST_IN_A_ROW = 24  # entries, on average; each pair of them is a product in G

cdef double LARGEST_SHARE = 0.5  # the entries of G over those of the design


cdef SparseGram sparse_gram(Design design):
    """None unless G is small and quick to make."""
    cdef double n_entries = design.n_bytes / 12 * design.n / design.n_stored
    cdef double in_a_row = n_entries / design.n
    if not design.sparse or design.p < FEWEST_COLUMNS or n_entries > INT_MAX / 4:
        return None
    if in_a_row > MOST_IN_A_ROW or design.p * (in_a_row + 4) > LARGEST_SHARE * n_entries:
        return None
    cdef SparseGram gram = SparseGram.__new__(SparseGram)
    cdef bint pays
    gram.design, gram.size = design, design.p + 1
    with nogil:
        gram.sort_columns()
        pays = gram.transpose() and gram.find_pattern()
    return gram if pays else None


@cython.final
cdef class SparseGram(Owner):
    cdef int sort_columns(self) except -1 nogil:
        """Holds every column, the intercept's too."""
        cdef int j, i, n = self.design.n, n_thin = 0
        cdef Column column
        self.count_up(&self.rows, self.size)
        self.reserve(&self.order, self.size * sizeof(int))
        self.reserve(&self.place_of, self.size * sizeof(int))
        self.design.hold(self.rows, self.size, self.place_of)
        for j in range(self.size):
            column, i = self.design.column(self.place_of[j]), 0
            while i < n <= column.count and column.rows[i] == i:
                i += 1
            self.order[self.n_full if i == n else self.size - 1 - n_thin] = self.place_of[j]
            self.n_full, n_thin = self.n_full + (i == n), n_thin + (i < n)
        for j in range(self.size):
            self.place_of[self.order[j]] = j
        return 0

    cdef int transpose(self) except -1 nogil:
        """Lists the thin columns' entries by row. Returns False if the rows are too long."""
        cdef int place, k, i, entry, n = self.design.n
        cdef double pairs = 0
        cdef Column column
        self.zeros(&self.row_starts, (n + 1) * sizeof(int))
        for place in range(self.n_full, self.size):
            column = self.design.column(self.order[place])
            for k in range(column.count):
                self.row_starts[column.rows[k]] += column.values[k] != 0
        for i in range(n):  # for now, each start is the row's end
            pairs += <double> self.row_starts[i] * self.row_starts[i]
            self.row_starts[i] += self.row_starts[i - 1] if i else 0
        cdef int count = self.row_starts[n - 1]
        if pairs > <double> MOST_IN_A_ROW * count:
            return False
        self.row_starts[n] = count
        self.cost = 2 * pairs + 6.0 * count + self.n_full * (count + 0.25 * self.n_full * n)
        self.reserve(&self.row_positions, count * sizeof(int))
        self.reserve(&self.row_values, count * sizeof(double))
        for place in range(self.n_full, self.size):
            column = self.design.column(self.order[place])
            for k in range(column.count):
                if column.values[k] != 0:
                    entry = self.row_starts[column.rows[k]] - 1
                    self.row_starts[column.rows[k]] = entry
                    self.row_positions[entry] = self.order[place]
                    self.row_values[entry] = column.values[k]
        return True

    cdef int find_pattern(self) except -1 nogil:
        """A thin column of G lists the full columns, those that it meets, and then padding.

        Returns False as soon as G has too many entries.
        """
        cdef double most = LARGEST_SHARE * (
            self.row_starts[self.design.n] + <double> self.n_full * self.design.n
        )
        cdef Py_ssize_t end = 0, in_full = <Py_ssize_t> self.n_full * self.size
        cdef int place, k, entry, other
        cdef Column column
        self.zeros(&self.starts, (self.size + 1) * sizeof(Py_ssize_t))
        self.zeros(&self.sums, self.size * sizeof(double))  # the last place to meet each, plus 1
        for place in range(self.n_full, self.size):
            self.reserve(&self.rows, (end + self.size + 3) * sizeof(int))
            for k in range(self.n_full):
                self.rows[end], end = self.order[k], end + 1
            column = self.design.column(self.order[place])
            for k in range(column.count):
                if column.values[k] == 0:
                    continue
                for entry in range(
                    self.row_starts[column.rows[k]], self.row_starts[column.rows[k] + 1]
                ):
                    other = self.row_positions[entry]
                    if self.sums[other] <= place:
                        self.sums[other], self.rows[end], end = place + 1, other, end + 1
            self.starts[place + 1] = padded(end, 4)
            while end % 4:
                self.rows[end], end = 0, end + 1
            if end + in_full > most:
                return False
            self.design.team.poll()
        self.n_entries = end + in_full
        self.reserve(&self.values, end * sizeof(double))
        self.reserve(&self.full, in_full * sizeof(double))
        self.reserve(&self.diagonal, self.size * sizeof(double))
        self.reserve(&self.masses, self.size * sizeof(double))
        self.reserve(&self.weighted, self.design.n * sizeof(double))
        return True

    cdef int renew(self, const double* weights) except -1 nogil:
        """Works out G for h = weights."""
        cdef int place, j, i, n = self.design.n
        cdef double* products
        cdef Column column
        for place in range(self.n_full):
            column = self.design.column(self.order[place])
            products = self.full + <Py_ssize_t> place * self.size
            for i in range(n):
                self.weighted[i] = weights[i] * column.values[i]
            self.masses[self.order[place]] = kernel.sum(self.weighted, n)
            for j in range(self.size):
                column = self.design.column(j)
                if self.place_of[j] >= self.n_full:
                    products[j] = column_dot(&column, NULL, self.weighted)
                elif self.place_of[j] >= place:
                    products[j] = kernel.dot(column.values, self.weighted, n)
                else:
                    products[j] = self.column(j).values[self.order[place]]
            self.diagonal[self.order[place]] = products[self.order[place]]
            self.design.team.poll()
        memset(self.sums, 0, self.size * sizeof(double))
        for place in range(self.n_full, self.size):
            self.renew_thin(place, weights)
        return 0

    cdef void renew_thin(self, int place, const double* weights) noexcept nogil:
        """`sums` is all zeros before and after, so the padding gets zeros."""
        cdef int k, row, position = self.order[place]
        cdef Column column = self.design.column(position)
        cdef Py_ssize_t entry
        cdef double weighted, mass = 0
        for k in range(column.count):
            if column.values[k] != 0:
                row = column.rows[k]
                weighted = column.values[k] * weights[row]
                mass += weighted
                for entry in range(self.row_starts[row], self.row_starts[row + 1]):
                    self.sums[self.row_positions[entry]] += weighted * self.row_values[entry]
        for k in range(self.n_full):
            self.sums[self.order[k]] = self.full[<Py_ssize_t> k * self.size + position]
        self.diagonal[position], self.masses[position] = self.sums[position], mass
        for entry in range(self.starts[place], self.starts[place + 1]):
            self.values[entry] = self.sums[self.rows[entry]]
            self.sums[self.rows[entry]] = 0

    cdef Column column(self, int position) noexcept nogil:
        """Of G, with the shift of the design's column."""
        cdef Py_ssize_t place = self.place_of[position], start = self.starts[place]
        cdef double shift = self.design.column(position).shift
        if place < self.n_full:
            return Column(self.full + place * self.size, NULL, self.size, shift, NULL)
        return Column(self.values + start, self.rows + start, self.starts[place + 1] - start, shift,
                      NULL)
