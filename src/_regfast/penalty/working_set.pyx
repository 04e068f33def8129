"""The coefficients that the solver works on. All others are zero."""

from libc.math cimport fabs
from libc.string cimport memset


cdef class WorkingSet(Owner):
    cdef Slot* grow(self, int width) except NULL nogil:
        """Appends a block of slots that are, and always were, zero."""
        cdef int k
        self.reserve(&self.slots, max(self.size + width, 64) * sizeof(Slot))
        cdef Slot* block = self.slots + self.size
        memset(block, 0, width * sizeof(Slot))
        for k in range(width):
            block[k].seat = -1
        block.width = width
        self.size += width
        self.widest = max(self.widest, width)
        return block

    cdef void keep(self, const int* kept, int count) noexcept nogil:
        cdef int k
        for k in range(count):
            self.slots[k] = self.slots[kept[k]]
        self.size = count

    cdef void remember(self) noexcept nogil:
        cdef Slot* slot
        cdef int i, age
        for i in range(self.size):
            slot = self.slots + i
            for age in range(DEPTH - 1, 0, -1):
                slot.past_coef[age] = slot.past_coef[age - 1]
                slot.past_pull[age] = slot.past_pull[age - 1]
            slot.past_coef[0], slot.past_pull[0] = slot.coef, slot.pull
        self.n_past = min(self.n_past + 1, DEPTH)

    cdef int n_nonzero(self) noexcept nogil:
        cdef int i, count = 0
        for i in range(self.size):
            count += self.slots[i].coef != 0
        return count

    cdef double norm(self) noexcept nogil:
        """The L1 norm of the coefficients."""
        cdef double total = 0
        cdef int i
        for i in range(self.size):
            total += fabs(self.slots[i].coef)
        return total
