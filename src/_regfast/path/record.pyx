"""The solutions of a path so far, kept sparse."""

import numpy as np


cdef class Record(Owner):
    cdef int add(self, WorkingSet working, double gap, double loss, long steps) except -1 nogil:
        cdef Py_ssize_t end = self.points[self.count - 1].end if self.count else 0
        cdef int i
        self.reserve(&self.entries, (end + working.size) * sizeof(Entry))
        self.reserve(&self.points, (self.count + 1) * sizeof(Point))
        for i in range(working.size):
            self.entries[end] = Entry(working.slots[i].coordinate, working.slots[i].coef)
            end += working.slots[i].coef != 0
        self.points[self.count] = Point(end, gap, loss, steps)
        self.count += 1
        return 0

    cdef tuple arrays(self, int n_features, int n_outputs):
        """The columns ever used, their coefficients, the intercepts, and the points' facts."""
        cdef Py_ssize_t e, start = 0, end = self.points[self.count - 1].end if self.count else 0
        cdef int k, column, output
        cdef Py_ssize_t[::1] place = np.zeros(n_features + 1, np.intp)
        for e in range(end):
            column = self.entries[e].coordinate
            place[column if n_outputs == 1 else column // n_outputs] = True
        columns = np.flatnonzero(place.base[:n_features])
        cdef const Py_ssize_t[::1] used = columns
        for k in range(used.shape[0]):
            place[used[k]] = k
        cdef double[:, :, ::1] coefs = np.zeros((self.count, n_outputs, len(columns)))
        cdef double[:, ::1] intercepts = np.zeros((self.count, n_outputs))
        cdef double[:, ::1] facts = np.empty((3, self.count))
        for k in range(self.count):
            for e in range(start, self.points[k].end):
                column, output = self.entries[e].coordinate, 0
                if n_outputs > 1:
                    column, output = column // n_outputs, column % n_outputs
                if column == n_features:
                    intercepts[k, output] = self.entries[e].coef
                else:
                    coefs[k, output, place[column]] = self.entries[e].coef
            start = self.points[k].end
            facts[0, k], facts[1, k] = self.points[k].gap, self.points[k].loss
            facts[2, k] = self.points[k].steps
        return columns, coefs.base, intercepts.base, *facts.base
