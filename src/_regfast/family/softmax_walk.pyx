"""Follows the softmax's gradient from a family's last evaluation, in single precision."""

import numpy as np

from _regfast.base.kernels cimport kernel
from _regfast.base.memory cimport Owner
from _regfast.base.team cimport MOST_THREADS, Team
from _regfast.family.family cimport Family


cdef class SoftmaxWalk(Owner):
    """The logits are tiles x classes x rows, for tiles of one vector of rows."""

    cdef Team team
    cdef int n, k, lanes
    cdef float[:, :, ::1] logits, moved
    cdef float[:, ::1] weights, change
    cdef const float[:, ::1] move
    cdef float length
    cdef float* spare
    cdef double[MOST_THREADS] bends

    def __init__(self, Family family, Team team):
        self.team, self.n, self.k, self.lanes = team, family.n, family.n_outputs, kernel.n_lanes
        cdef int tile, i, k, count, n_tiles = (self.n - 1) // self.lanes + 1
        cdef const double* eta
        self.logits = np.zeros((n_tiles, self.k, self.lanes), np.float32)
        self.moved = np.empty_like(self.logits)
        self.weights = np.zeros((n_tiles, self.lanes), np.float32)
        self.change = np.empty((self.n, self.k), np.float32)
        self.weights.base.ravel()[:self.n] = family.weights
        self.zeros(&self.spare, team.size * 3 * self.k * self.lanes * sizeof(float))
        cdef const double[::1] top = family.rows(family.eta).max(axis=0)
        with nogil:
            for k in range(self.k):
                eta = family.eta + k * family.ld
                for tile in range(n_tiles):
                    count = tile * self.lanes
                    for i in range(min(self.lanes, self.n - count)):
                        self.logits[tile, k, i] = eta[count + i] - top[count + i]

    def bend(self, const float[:, ::1] move, double length):
        """How much the loss's slope along `move`, rows x classes, rises over this length."""
        cdef double work = 1.0 * self.n * self.k
        self.move, self.length = move, length
        with nogil:
            self.team.run(walk_part, <void*> self, work)
        return kernel.sum(self.bends, self.team.parts(work)) / length

    def accept(self):
        """Moves by the last `bend`. Returns the change in the gradient, which the next overwrites."""
        self.logits, self.moved = self.moved, self.logits
        return self.change.base

    def curvatures(self):
        """classes x rows"""
        p = np.maximum(self.logits.base.transpose(1, 0, 2), -40, order="C").reshape(self.k, -1)
        np.exp(p, out=p)
        p /= p.sum(axis=0)
        p *= 1 - p
        p *= self.weights.base.ravel()
        return p[:, :self.n]

    cdef void run(self, int part, int parts) noexcept nogil:
        cdef Py_ssize_t tile, n_tiles = self.logits.shape[0]
        cdef int i, k, count, lanes = self.lanes, width = self.k
        cdef float* cells = self.spare + part * 3 * width * lanes
        cdef float length = self.length
        cdef const float* move
        cdef float* change
        cdef double bend = 0
        for tile in range(n_tiles * part // parts, n_tiles * (part + 1) // parts):
            count = min(lanes, self.n - tile * lanes)
            move, change = &self.move[tile * lanes, 0], &self.change[tile * lanes, 0]
            for i in range(count):
                for k in range(width):
                    cells[k * lanes + i] = length * move[i * width + k]
            bend += kernel.softmax_move(&self.logits[tile, 0, 0], &self.weights[tile, 0], width,
                                        cells, &self.moved[tile, 0, 0], cells + width * lanes)
            for i in range(count):
                for k in range(width):
                    change[i * width + k] = cells[k * lanes + i]
        self.bends[part] = bend


cdef void walk_part(void* walk, int part, int parts) noexcept nogil:
    (<SoftmaxWalk> walk).run(part, parts)
