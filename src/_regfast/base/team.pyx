"""The threads of one fit, and its way of noticing Ctrl-C.

Work is counted in rough nanoseconds on one core.
"""

from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport (
    NOWAIT_LOCK, WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock,
    PyThread_release_lock,
)
from cpython.time cimport monotonic

from threading import Thread

cdef double SMALLEST_PART = 6e3  # less than this is not worth handing over
cdef double WORTH_STARTING = 6e5  # work that could have been shared before threads are started
cdef double SPIN_SECONDS = 5e-4  # waking a sleeping thread takes longer than many tasks do
cdef double POLL_SECONDS = 0.05


cdef void wait_for(PyThread_type_lock lock) noexcept nogil:
    cdef double give_up = monotonic() + SPIN_SECONDS
    while not PyThread_acquire_lock(lock, NOWAIT_LOCK):
        if monotonic() > give_up:
            PyThread_acquire_lock(lock, WAIT_LOCK)
            return


cdef class Team:
    """Up to `size` threads, the caller's among them. Use it as a context manager.

    During long work `on_poll` is called now and then with the number of penalties solved since
    the last call. It may raise to end the work.
    """

    def __init__(self, int size, on_poll=None):
        self.size = min(size, MOST_THREADS)
        self.on_poll = on_poll
        self.threads = []
        self.next_poll = monotonic() + POLL_SECONDS

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.closing, self.started = True, False
        for part in range(1, len(self.threads) + 1):
            PyThread_release_lock(self.offered[part])
        while self.threads:
            self.threads.pop().join()

    def __dealloc__(self):
        for part in range(1, self.size):
            if self.offered[part]:
                PyThread_free_lock(self.offered[part])
                PyThread_free_lock(self.finished[part])

    def report(self):
        count, self.n_solved = self.n_solved, 0
        if self.on_poll is not None:
            self.on_poll(count)

    def _start(self):
        for part in range(1, self.size):
            self.offered[part] = PyThread_allocate_lock()
            self.finished[part] = PyThread_allocate_lock()
            PyThread_acquire_lock(self.offered[part], WAIT_LOCK)
            PyThread_acquire_lock(self.finished[part], WAIT_LOCK)
            thread = Thread(target=self._serve, args=(part,), name="regfast", daemon=True)
            thread.start()
            self.threads.append(thread)
        self.started = True

    def _serve(self, int part):
        with nogil:
            while True:
                wait_for(self.offered[part])
                if self.closing:
                    break
                self.task(self.context, part, self.n_parts)
                PyThread_release_lock(self.finished[part])

    cdef int parts(self, double work) noexcept nogil:
        return <int> max(1, min(self.size, work / SMALLEST_PART))

    cdef int run(self, Task task, void* context, double work) except -1 nogil:
        """Calls task(context, part, parts) for each of `self.parts(work)` parts, and waits."""
        cdef int parts = self.parts(work)
        if parts > 1 and not (self.started or self.closing):
            self.shared_work += work
            if self.shared_work > WORTH_STARTING:
                with gil:
                    self._start()
        self.share(task, context, parts)
        return self.poll() if work > SMALLEST_PART else 0

    cdef void share(self, Task task, void* context, int parts) noexcept nogil:
        """The same for up to `size` parts, on the threads that have been started, if any."""
        cdef int part
        self.task, self.context, self.n_parts = task, context, parts
        for part in range(1, parts if self.started else 1):
            PyThread_release_lock(self.offered[part])
        task(context, 0, parts)
        for part in range(1, parts):
            # A part that its thread has not picked up yet is taken back.
            if not self.started or PyThread_acquire_lock(self.offered[part], NOWAIT_LOCK):
                task(context, part, parts)
            else:
                wait_for(self.finished[part])

    cdef int poll(self) except -1 nogil:
        if monotonic() > self.next_poll:
            with gil:
                PyErr_CheckSignals()
                self.report()
            self.next_poll = monotonic() + POLL_SECONDS
        return 0
