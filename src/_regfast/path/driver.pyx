"""The one path driver: fits the empty model, then goes down the penalties with warm starts."""

from libc.math cimport INFINITY

import numpy as np

from _regfast.base.team cimport Team
from _regfast.batch.batch cimport DECLINED, Batch
from _regfast.batch.choice cimport choose_batch
from _regfast.kinked.multipliers cimport MultiplierSolver
from _regfast.loss.loss cimport Loss
from _regfast.path.record cimport Record
from _regfast.penalty cimport elastic_net as net
from _regfast.penalty.penalty cimport Penalty, block_of, threshold_of
from _regfast.penalty.working_set cimport Coordinate, WorkingSet
from _regfast.point.admission cimport INTERCEPT, NEEDED_AT_ONCE, Admission, Kind
from _regfast.point.point cimport UNSCREENED, PointSolver
from _regfast.point.screening cimport ExactScreen, Screen
from _regfast.point.separation cimport Separation
from _regfast.quadratic.inner_solver cimport InnerSolver
from _regfast.quadratic.sparse_gram cimport SparseGram, sparse_gram

cdef enum:
    LONG_PATH = 3  # penalties; a lone one may need too few columns to pay for a sparse Gram matrix
    MOST_WAYPOINTS = 40  # rough solutions on the way to one distant penalty

cdef double WAYPOINT_RATIO = 0.5  # of each waypoint to the penalty before it
cdef double LOCAL_RATIO = 0.9  # the same, where the route decides which minimum is found
cdef double LAST_WAYPOINT = 1.2  # times the penalty; a waypoint any nearer would not pay
cdef double WAYPOINT_TOL = 0.1  # a waypoint need only find the support,
cdef double ROUTE_TOL = 1e-4  # unless the objective is concave or has kinks
cdef double TALL = 20  # rows for each coefficient, with which no support is too large to jump to

cdef double LONGEST_LOOK = 0.12  # the most that screening looks ahead, as a fraction of alpha
cdef double GRAM_RISE = 0.3  # the strong rule's slope of 1, where newcomers cost Gram matrix rows
cdef double HIGHEST_WATCH = 0.99  # of alpha; blocks that enter above this are always watched

cdef double TO_ROUNDING = 1e-24  # a tolerance for the unpenalised fit, as a Newton decrement
cdef double ZERO_LOSS = 1e-20  # a null loss below this is rounding, and no unit for the gap
cdef double LEAST_LEFT = 1e-6  # of the null loss; the tolerance follows the loss no further down
cdef double SEPARATED = 1e-4  # an unpenalised loss below this share of the null has no minimum


cdef SparseGram gram_of(Loss loss):
    if loss.design is None or loss.n_outputs > 1 or loss.family.kinked or not loss.family.separable:
        return None
    return sparse_gram(loss.design)


def has_sparse_gram(Loss loss, int n_alphas):
    """Whether a `PathSolver` would have one."""
    return n_alphas >= LONG_PATH and gram_of(loss) is not None


cdef class PathSolver:
    """Solves loss + penalty at falling values of alpha, each to a gap of tol * `loss_left`.

    That is the loss once the unpenalised columns are fitted, so that a strong one cannot loosen
    the test for the others. Gaps are reported as fractions of `null_loss`.

    `alpha_max` is the smallest alpha at which no penalised coefficient has moved. `n_abreast`
    counts the penalties that a batch solved.
    """

    cdef Loss loss
    cdef Penalty penalty
    cdef WorkingSet working
    cdef Team team
    cdef Admission admission
    cdef PointSolver point
    cdef str form
    cdef Record record
    cdef Separation separation
    cdef double tol
    cdef readonly double null_loss, loss_left, alpha_max
    cdef readonly int n_abreast

    def __init__(self, Loss loss, Penalty penalty, Team team, *, double tol, long long max_iter,
                 int most_stored, str form, int n_alphas):
        self.assemble(loss, penalty, team, tol, max_iter, most_stored, form, n_alphas)
        with nogil:
            self.start()

    cdef int assemble(self, Loss loss, Penalty penalty, Team team, double tol, long long max_iter,
                      int most_stored, str form, int n_alphas) except -1:
        cdef InnerSolver inner = InnerSolver(loss, penalty, team, form, most_stored)
        if form == "auto" and n_alphas >= LONG_PATH:
            inner.model.hessian.sparse_gram = gram_of(loss)
        loss.screened &= inner.model.hessian.sparse_gram is None  # which has every column already
        screen = None
        if loss.screened:
            screen = (ExactScreen if loss.design is None else Screen)(loss, penalty)
        self.loss, self.penalty, self.working, self.team = loss, penalty, loss.working, team
        self.admission = Admission(inner, screen)
        kinked = loss.family is not None and loss.family.kinked
        self.point = (MultiplierSolver if kinked else PointSolver)(self.admission, max_iter)
        self.record, self.tol, self.form = Record(), tol, form
        self.separation = Separation(self.point.stepper)
        return 0

    def solve(self, const double[::1] alphas, int max_nonzero):
        """Goes down these penalties, and stops before a model with too many non-zeros."""
        cdef double gap
        cdef int k, count = alphas.shape[0]
        cdef Batch batch = choose_batch(self.point, alphas, self.tol, self.form)
        with nogil:
            for k in range(count):
                gap = DECLINED if batch is None else batch.solve(k)
                if gap == DECLINED:
                    gap = self.reach(alphas[k], alphas[min(k + 1, count - 1)])
                else:
                    self.n_abreast += 1
                if self.working.size > max_nonzero and self.n_nonzero() > max_nonzero:
                    break
                self.keep(gap)
                if alphas[k] == 0 and not self.loss.quadratic:
                    self.separation.look(self.null_loss)

    def begin_at(self, const double[::1] coefs, double alpha):
        """Moves to a value for every coordinate, if that is nearer to the solution at alpha."""
        cdef Coordinate* coord
        cdef int i
        blocks = {block_of(self.penalty, i) for i in np.flatnonzero(coefs)}
        for i in range(self.working.size):
            blocks.discard(block_of(self.penalty, self.working.coords[i].index))
        for i in sorted(blocks):
            if threshold_of(self.penalty, i) == INFINITY:
                blocks.remove(i)
            elif self.admission.screen is not None:
                self.admission.screen.enter(i)
        cdef const int[::1] listed = np.array([*sorted(blocks), 0], np.intc)
        self.admission.admit(&listed[0], len(blocks))
        cdef double cold_alpha = self.penalty.alpha
        self.penalty.alpha = alpha
        self.point.stepper.accept()
        for i in range(self.working.size):
            coord = self.working.coords + i
            coord.coef = net.clip(coefs[coord.index], coord.lower, coord.upper)
        with nogil:
            self.loss.evaluate()
            if not (
                self.loss.value + self.point.inner.model.penalty_value()
                < self.point.stepper.objective
            ):
                self.point.stepper.retreat(0)
                self.penalty.alpha = cold_alpha
            self.point.stepper.renew()

    def refit(self, const double[:, ::1] solutions):
        """Solves without a penalty on the support of each row, a value for every coordinate.

        Stops before a support on which the classes or events are separated.
        """
        cdef double gap
        cdef Coordinate* coord
        cdef int k, i
        with nogil:
            for k in range(solutions.shape[0]):
                for i in range(self.working.size):
                    coord = self.working.coords + i
                    coord.coef = solutions[k, coord.index]
                    self.penalty.describe(coord)
                    if coord.coef == 0 and coord.index < self.admission.first_intercept:
                        coord.lower = coord.upper = 0
                gap = self.fit_unpenalised(self.tol)
                if not self.loss.quadratic and not (
                    gap <= self.tol and self.loss.value > SEPARATED * self.null_loss
                ):
                    break
                self.keep(gap)

    def solutions(self):
        """Columns, coefficients, intercepts, gaps, losses and steps of all penalties so far."""
        if self.loss.family is not None:
            self.loss.family.checked(None)
        return self.record.arrays(self.loss.n_features, self.loss.n_outputs)

    def separating(self):
        """features x outputs: a direction in which the loss falls forever, if one was found."""
        if not self.separation.sizes:
            return None
        return np.array(<double[:self.loss.n_features, :self.loss.n_outputs]> self.separation.sizes)

    cdef int start(self) except -1 nogil:
        self.loss.evaluate()
        self.point.stepper.renew()
        if not self.admit_and_fit(INTERCEPT) and self.loss.family is not None:
            if self.loss.family.kinked:  # only a solve turns the minorant into the loss itself
                self.fit_unpenalised(TO_ROUNDING)
        self.null_loss = self.loss.value
        self.point.gap_unit = self.null_loss if self.null_loss > ZERO_LOSS else 1
        self.loss_left = self.null_loss
        if self.admit_and_fit(NEEDED_AT_ONCE) and self.null_loss > ZERO_LOSS:
            self.loss_left = min(self.loss.value, self.null_loss)
            self.point.gap_unit = max(self.loss_left, LEAST_LEFT * self.null_loss)
        self.penalty.alpha = self.alpha_max = self.admission.find_alpha_max()
        return 0

    cdef int admit_and_fit(self, Kind kind) except -1 nogil:
        """Fits the newcomers that have no penalty, with the others pinned where they start.

        Returns whether there were any.
        """
        cdef int i, first = self.working.size
        cdef bint moves = False
        cdef Coordinate* coord
        self.admission.admit_all(kind)
        for i in range(first, self.working.size):
            coord = self.working.coords + i
            moves |= net.strength(coord) == 0 or coord.coef != 0
            if net.strength(coord) > 0:
                coord.lower = coord.upper = coord.coef
        if moves:
            self.fit_unpenalised(TO_ROUNDING)
            if kind == NEEDED_AT_ONCE and not self.loss.quadratic:
                self.separation.look(self.null_loss)
        for i in range(first, self.working.size):
            self.penalty.describe(self.working.coords + i)
        return moves

    cdef double fit_unpenalised(self, double tol) except -1 nogil:
        """Starts afresh from the coordinates' coefficients."""
        self.loss.evaluate()
        self.point.inner.model.anchor()
        return self.point.solve(0, UNSCREENED, tol)

    cdef double reach(self, double alpha, double following) except -1 nogil:
        """Solves at alpha. If it is distant, rough solutions on the way keep the support small."""
        cdef double ratio = WAYPOINT_RATIO if self.penalty.convex else LOCAL_RATIO
        cdef double waypoint = min(self.penalty.alpha, self.alpha_max) * ratio
        cdef int _k, most = MOST_WAYPOINTS if self.penalty.convex else 3 * MOST_WAYPOINTS
        cdef bint is_easy = self.penalty.convex and not (
            self.loss.family is not None and self.loss.family.kinked
        )
        if alpha == 0 or is_easy and self.loss.n_rows >= TALL * self.penalty.n_coordinates:
            most = 0
        for _k in range(most):
            if waypoint <= alpha * LAST_WAYPOINT:
                break
            self.fit(waypoint, waypoint, max(self.tol, WAYPOINT_TOL if is_easy else ROUTE_TOL))
            waypoint *= ratio
        return self.fit(alpha, following, self.tol)

    cdef double fit(self, double alpha, double following, double tol) except -1 nogil:
        """Solves at alpha, and admits the blocks that the following penalty will likely need.

        The strong rule expects an entry penalty to rise as fast as alpha falls. Where each newcomer
        costs a row of the Gram matrix, it pays to expect less, and to follow each block's trend.

        Tibshirani, Bien, Friedman, Hastie, Simon, Taylor and Tibshirani (2012), "Strong rules for
        discarding predictors in lasso-type problems", J. R. Stat. Soc. B 74(2).
        """
        cdef double stride = min(alpha - following, LONGEST_LOOK * alpha)
        cdef double rise = (GRAM_RISE if self.point.inner.model.hessian.stored else 1) * stride
        cdef double watch = min(alpha - stride - rise, HIGHEST_WATCH * alpha)
        cdef bint screened = self.admission.screen is not None
        if screened:
            self.admission.screen.following = (alpha - stride) * (not self.admission.in_bulk())
        cdef double gap = self.point.solve(alpha, watch if screened else UNSCREENED, tol)
        self.point.stepper.finish(self.point.steps())
        if screened:
            self.admission.drop_idle(watch)
        return gap

    cdef int keep(self, double gap) except -1 nogil:
        self.team.n_solved += 1
        if self.null_loss > ZERO_LOSS:
            gap *= self.point.gap_unit / self.null_loss
        return self.record.add(self.working, gap, self.loss.value, self.point.steps())

    cdef int n_nonzero(self) noexcept nogil:
        cdef const Coordinate* coord
        cdef int i, count = 0
        for i in range(self.working.size):
            coord = self.working.coords + i
            count += coord.coef != 0 and coord.index < self.admission.first_intercept
        return count


def solve_each(list losses, list penalties, const double[::1] alphas, Team team, *, double tol,
               long long max_iter):
    """Solves small problems, each at its own penalty, without taking the GIL between them.

    They have one output, no intercept, and as many features. Returns their coefficients, and then
    their gaps, losses and steps.
    """
    cdef int k, count = alphas.shape[0], p = (<Loss> losses[0]).n_features
    cdef double[:, ::1] coefs = np.zeros((count, p)), facts = np.empty((3, count))
    cdef Py_ssize_t[::1] addresses = np.empty(count, np.intp)
    cdef PathSolver solver
    solvers = [PathSolver.__new__(PathSolver) for _ in range(count)]
    for k, solver in enumerate(solvers):
        solver.assemble(losses[k], penalties[k], team, tol, max_iter, p, "auto", 1)
        addresses[k] = <Py_ssize_t> <void*> solver
    with nogil:
        for k in range(count):
            solve_alone(<PathSolver> <void*> addresses[k], alphas[k], &coefs[k, 0])
    for k, solver in enumerate(solvers):
        facts[0, k], facts[1, k] = solver.record.points.gap, solver.record.points.loss
        facts[2, k] = solver.record.points.steps
    return coefs.base, facts.base


cdef int solve_alone(PathSolver solver, double alpha, double* coefs) except -1 nogil:
    cdef int i
    solver.start()
    solver.keep(solver.reach(alpha, alpha))
    for i in range(solver.working.size):
        coefs[solver.working.coords[i].index] += solver.working.coords[i].coef
    return 0
