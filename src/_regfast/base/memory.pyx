"""Aligned arrays that grow without the GIL and are freed with the object that holds them."""

from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc, PyMem_RawRealloc
from libc.string cimport memmove, memset

cdef extern from *:
    """
    #if defined(__linux__)
    #include <sys/mman.h>
    /* Advising only part of a mapping would split it, and it could no longer be remapped. */
    #define prefer_huge_pages(p, size) \\
        madvise((void *)((size_t)(p) & ~4095), (size) + ((size_t)(p) & 4095), MADV_HUGEPAGE)
    #else
    #define prefer_huge_pages(p, size)
    #endif
    #if defined(__SANITIZE_ADDRESS__)
    #include <sanitizer/asan_interface.h>
    #else
    #define ASAN_POISON_MEMORY_REGION(p, size)
    #endif
    """
    void prefer_huge_pages(void* p, size_t size) nogil
    void forbid "ASAN_POISON_MEMORY_REGION"(void* p, size_t size) nogil

cdef enum:
    ALIGNMENT = 64
    HUGE = 4 << 20  # bytes from which page faults cost more than huge pages waste

ctypedef struct Header:  # stands just before each array
    void* allocation
    size_t size

# glibc hands freed memory back at once until it has seen a large block freed, and each fit or fold
# would then spend up to half its time on fresh pages. This block is the largest that counts.
PyMem_RawFree(PyMem_RawMalloc(31 << 20))


cdef inline Header* header(void* array) noexcept nogil:
    return <Header*> array - 1


cdef void* resize(void* array, size_t size, bint patchy) except NULL nogil:
    """Large arrays are remapped, not copied, so growing touches no more memory than it adds."""
    cdef Header old = header(array)[0] if array else Header(NULL, 0)
    cdef size_t old_start = <char*> array - <char*> old.allocation
    cdef size_t whole = size + sizeof(Header) + ALIGNMENT
    cdef char* allocation = <char*> PyMem_RawRealloc(old.allocation, whole)
    if not allocation:
        with gil:
            raise MemoryError(f"regfast could not allocate {size / 1e6:,.0f} MB")
    if size >= HUGE and not patchy:
        prefer_huge_pages(allocation, whole)
    cdef char* start = allocation + sizeof(Header)
    start += -<size_t> start % ALIGNMENT
    if start != allocation + old_start:
        memmove(start, allocation + old_start, old.size)
    header(start)[0] = Header(allocation, size)
    forbid(start + size, allocation + whole - (start + size))  # or the slack would hide overruns
    return start


cdef class Owner:
    """A base for objects with arrays. `field` is the address of one of the object's pointers."""

    def __dealloc__(self):
        for k in range(self.n_fields):
            self.release(self.fields[k])

    cdef int reserve(self, void* field, size_t size) except -1 nogil:
        """Makes the array hold at least `size` bytes, keeping its contents."""
        cdef void* old = (<void**> field)[0]
        cdef int k = 0
        if old and header(old).size >= size:
            return 0
        while k < self.n_fields and self.fields[k] != field:
            k += 1
        assert k < MOST_ARRAYS
        self.fields[k] = <void**> field
        self.n_fields = max(self.n_fields, k + 1)
        size = max(size, header(old).size * 3 // 2) if old else size
        self.fields[k][0] = resize(old, size, field == self.patchy_field)
        return 0

    cdef int scratch(self, void* field, size_t size) except -1 nogil:
        """`reserve` without keeping the contents, so that old memory can be used again."""
        cdef void* old = (<void**> field)[0]
        if old and header(old).size < size:
            size = max(size, header(old).size * 3 // 2)
            self.release(field)
        return self.reserve(field, size)

    cdef int zeros(self, void* field, size_t size) except -1 nogil:
        self.scratch(field, size)
        memset((<void**> field)[0], 0, size)
        return 0

    cdef int count_up(self, int** field, int count) except -1 nogil:
        """Makes the array start with 0, 1, ..., count - 1."""
        cdef int k
        if not field[0] or header(field[0]).size < count * sizeof(int):
            self.reserve(field, count * sizeof(int))
            for k in range(<int> (header(field[0]).size // sizeof(int))):
                field[0][k] = k
        return 0

    cdef int square(self, double** field, Py_ssize_t* ld, int used, int size) except -1 nogil:
        """Makes a square matrix hold `size` rows, keeping its leading `used` rows and columns."""
        if size <= ld[0]:
            return 0
        cdef Py_ssize_t k, new_ld = spacing(max(size, min(2 * ld[0], ld[0] * 9 // 8 + 96)))
        self.reserve(field, new_ld * new_ld * sizeof(double))
        for k in range(used - 1, 0, -1):
            memmove(field[0] + k * new_ld, field[0] + k * ld[0], used * sizeof(double))
        ld[0] = new_ld
        return 0

    cdef void release(self, void* field) noexcept nogil:
        cdef void** array = <void**> field
        if array[0]:
            PyMem_RawFree(header(array[0]).allocation)
            array[0] = NULL
