"""Minimises a ridge objective for all outputs at once, by preconditioned L-BFGS.

Steps are taken in single precision, as changes to a point that was evaluated in double precision.
A point is (columns + 1) x outputs, with the intercepts last.
"""

from functools import partial

import numpy as np
from scipy.linalg.blas import saxpy

from _regfast.base.products import product
from _regfast.base.team import Team
from _regfast.family.family import Family as CoreFamily
from _regfast.family.softmax_walk import SoftmaxWalk
from regfast._data.operator import Array, column_sums
from regfast._solvers.preconditioners import Inverse, Preconditioners
from regfast._solvers.walks import AnyWalk, QuadraticWalk, Walk, search
from regfast._types import Floats

MEMORY, SHORT_MEMORY = 8, 4  # steps; the second is for wide data, whose steps are long vectors
BOLD = 1.5  # the usual scaling makes steps too short under a diagonal preconditioner
USUAL_STEPS = 8  # for one penalty; any more are blamed on the preconditioner
SINGLE_GAIN = 1e-9  # the most that single precision can shrink the gap by, in one run
BALANCED = 1e-14  # an intercept's gradient below this is rounding


class History:
    """The last steps S and the changes Y in the gradient, each in the slot of the oldest.

    The two loops of L-BFGS are solves with R, the part of SY' whose step is not after its change.
    """

    def __init__(self, capacity: int, shape: tuple[int, ...], team: Team) -> None:
        self.steps, self.bends = np.empty((2, capacity, *shape), np.float32)
        self.S, self.Y = self.steps.reshape(capacity, -1), self.bends.reshape(capacity, -1)
        self.team = team
        self.clear()

    def clear(self) -> None:
        self.count, self.curvatures = 0, np.zeros(len(self.S))
        self.inverse = np.zeros((len(self.S),) * 2)  # of R

    def _dots(self, stack: Array, vector: Array) -> Array:
        return product(stack[: self.count], vector.reshape(-1, 1), self.team)[:, 0]

    def _add(self, factors: Floats, stack: Array, vector: Array) -> Array:
        product(factors[None].astype("f"), stack[: self.count], self.team, vector.reshape(1, -1))
        return vector

    def next(self) -> tuple[Array, Array]:
        """Room for a step and its change, which `enter` then takes in."""
        return self.steps[self.count % len(self.S)], self.bends[self.count % len(self.S)]

    def enter(self) -> None:
        slot, self.count = self.count % len(self.S), self.count + 1
        dots = self._dots(self.S, self.Y[slot])
        if not dots[slot] > 0:
            return self.clear()
        inverse = self.inverse[: len(dots), : len(dots)]
        inverse[slot] = inverse[:, slot] = 0
        inverse[:, slot] = inverse @ dots / -dots[slot]
        inverse[slot, slot], self.curvatures[slot] = 1 / float(dots[slot]), dots[slot]

    def stiffen(self, change: float) -> None:
        """For another penalty. The past steps still tell of the loss, and point along the path."""
        used = min(self.count, len(self.S))
        self.bends[:used, :-1] += np.float32(change) * self.steps[:used, :-1]
        dots, ages = (
            self.S[:used] @ self.Y[:used].T,
            (self.count - 1 - np.arange(used)) % len(self.S),
        )
        if not np.all(dots.diagonal() > 0):
            return self.clear()
        self.curvatures[:used] = dots.diagonal()
        self.inverse[:used, :used] = np.linalg.inv(
            np.where(ages[:, None] >= ages, dots, 0).astype(float)
        )

    def direction(self, gradient: Array, guess: Inverse, boldness: float) -> Array:
        if not self.count:
            return guess(-gradient)
        dots, last = self._dots(self.S, gradient), (self.count - 1) % len(self.S)
        inverse, bend = self.inverse[: len(dots), : len(dots)], self.bends[last]
        scale = boldness * self.curvatures[last] / float(np.vdot(bend, guess(bend)))
        weights = inverse @ dots
        step = guess(self._add(scale * weights, self.Y, gradient * np.float32(-scale)))
        lacking = self.curvatures[: len(dots)] * weights + self._dots(self.Y, step)
        return self._add(-lacking @ inverse, self.S, step)


class QuasiNewton:
    """F(Z b + intercepts) + alpha |b|^2 / 2. `gap` holds after `descend`.

    With the intercepts at their best, the residual is a feasible dual point, and the duality gap is
    |gradient|^2 / (2 alpha).
    """

    def __init__(
        self, family: CoreFamily, preconditioners: Preconditioners, intercepts: bool, softmax: bool
    ) -> None:
        self.family, self.intercepts, self.softmax = family, intercepts, softmax
        self.preconditioners, self.Z = preconditioners, preconditioners.Z
        self.team, self.alpha = self.Z.team, 0.0
        self.point = np.zeros((len(preconditioners.squares), family.n_outputs))
        memory = MEMORY if len(self.point) < family.n else SHORT_MEMORY
        self.history = History(1 if family.quadratic else memory, self.point.shape, self.team)
        # In steps: the age of the preconditioner, its next review, and what slowness has cost.
        self.age, self.patience, self.spent, self.is_even = 0, 0.0, 0, True
        self.evaluate(rough=True)

    def evaluate(self, rough: bool = False) -> None:
        """Sets the loss and the gradient, after moving the intercepts to their best."""
        if rough:  # at the origin
            self.eta = np.zeros((self.family.n_outputs, self.family.n))
        else:
            self.eta[:] = self.Z.times(self.point).T
        self.loss = self.family.along(self.eta, self.eta, 0, self.team)[0]
        self.certifies = (not self.intercepts or self._balance()) and not rough
        slopes = np.negative(self.family.residuals().T, order="C", dtype="f" if rough else float)
        self.gradient = self.Z.transposed_times(slopes).astype(float, copy=False)
        self.gradient[-1] = 0
        if not rough:
            self.gradient[:-1] += self.alpha * self.point[:-1]

    def _balance(self) -> bool:
        """Newton's method, whose Hessian is kept while it does well."""
        worst, self.excess = 0.0, self.family.residuals().sum(axis=1)
        for _ in range(100):
            before, worst = worst, float(np.abs(self.excess).max())
            if worst <= BALANCED:
                return True
            if worst > before / 100:
                self.family.take_hessian()
                hessian = self.family.total_curvature()
                hessian[np.diag_indices(len(hessian))] *= 1 + 1e-9  # softmax ignores a common shift
            step = np.linalg.solve(hessian, self.excess)
            slope_at = partial(self._shifted, self.point[-1].copy(), step)
            if not search(slope_at, -self.excess @ step):
                slope_at(0)
                break
        return False

    def _shifted(self, start: Floats, step: Floats, length: float) -> float:
        """Moves the intercepts along a line, and returns the slope there."""
        self.eta += (start + length * step - self.point[-1])[:, None]
        self.point[-1] = start + length * step
        self.loss = self.family.along(self.eta, self.eta, 0, self.team)[0]
        self.excess = self.family.residuals().sum(axis=1)
        return float(-self.excess @ step)

    def gap(self) -> float:
        return self._gap(self.gradient) if self.certifies else np.inf

    def _gap(self, gradient: Array) -> float:
        return _square(gradient) / (2 * self.alpha)

    def begin_at(self, point: Floats, alpha: float) -> None:
        """Moves there, if that is nearer to the solution at alpha."""
        point = point - point.mean(axis=1, keepdims=True) * self.softmax
        point[-1] *= self.intercepts
        eta = np.ascontiguousarray(self.Z.times(point).T)
        if self.family.along(eta, eta, 0, self.team)[0] + alpha * _square(point) / 2 < self.loss:
            self.point = point
        self.evaluate()

    def turn_to(self, alpha: float) -> None:
        change, self.alpha = alpha - self.alpha, alpha
        self.patience *= not self.is_even
        self.gradient[:-1] += change * self.point[:-1]
        if self.history.count:
            self.history.stiffen(change)

    def _walk(self) -> Walk:
        if self.family.quadratic:
            return QuadraticWalk(self.family)
        if self.softmax:
            return SoftmaxWalk(self.family, self.team)
        return AnyWalk(self.family, self.eta, self.team)

    def descend(self, target: float, error: float, most_steps: int) -> int:
        """Until the gap seems within `target`, and a step is within this share of the point."""
        unit = max(self.gradient.max(), -self.gradient.min()) or 1.0  # keeps floats in their range
        gradient = np.divide(self.gradient, unit, out=np.empty(self.point.shape, np.float32))
        target = max(target / unit**2, SINGLE_GAIN * self._gap(gradient))
        walk, travelled, steps = self._walk(), np.zeros_like(gradient), 0
        while steps < most_steps:
            self._precondition(walk)
            step = self._direction(gradient)
            near = self._gap(gradient) <= target
            if near and self._size(step) * unit <= error * self._size(
                self.point + unit * travelled
            ):
                break
            if not (slope := float(np.vdot(gradient, step))) < 0:
                break
            if not (length := self._search(walk, step, slope, unit)):
                break
            taken, bend = self.history.next()
            np.multiply(step, np.float32(length), out=taken)
            np.multiply(self.Z.transposed_times(walk.accept()), np.float32(1 / unit), out=bend)
            saxpy(taken[:-1].ravel(), bend[:-1].ravel(), a=self.alpha)
            bend[-1] *= self.intercepts
            gradient += bend
            travelled += taken
            self.history.enter()
            steps += 1
            self.spent += steps > USUAL_STEPS
            self.team.report()
        del walk
        if steps or not (near and self.certifies):
            self.point += unit * travelled
            self.evaluate()
        return steps

    def _size(self, point: Array) -> float:
        """In standardised units."""
        squares = self.preconditioners.own_squares[:-1]
        return float(np.einsum("jk,jk->j", point[:-1], point[:-1]) @ squares) ** 0.5

    def _search(self, walk: Walk, step: Array, slope: float, unit: float) -> float:
        move, square = self.Z.times(step), self.alpha * _square(step)

        def slope_at(length: float) -> float:
            return slope + walk.bend(move, length * unit) / unit + length * square

        if self.family.quadratic:  # exact, so that the steps are those of conjugate gradients
            return search(slope_at, slope, slope / min(slope - slope_at(1), -1e-300))
        return search(slope_at, slope)

    def _precondition(self, walk: Walk) -> None:
        self.age += 1
        if self.age < self.patience:
            return
        curvature, choices = walk.curvatures(), self.preconditioners
        cost = max(choices.cost(curvature), USUAL_STEPS) if self.spent >= USUAL_STEPS else np.inf
        if self.spent >= cost:
            self.inverse, self.spent, self.patience = choices.own(curvature, self.alpha), 0, cost
            self.is_even = False
            self.history.clear()
        elif self.is_even:
            centres = self.intercepts and self.history.count and choices.basis is not None
            choice = choices.centred if centres else choices.even
            self.inverse, self.patience = choice(curvature, self.alpha), min(2 * self.age, 8)
        self.age = 0

    def _direction(self, gradient: Array) -> Array:
        boldness = BOLD if self.preconditioners.basis is None else 1.0
        step = self.history.direction(gradient, self._over_hessian, boldness)
        if self.softmax:  # a shift of all outputs only adds to the penalty
            share = np.full((1, step.shape[1]), -1 / step.shape[1], np.float32)
            product(column_sums(step.T, self.team)[:, None], share, self.team, step)
        return step

    def _over_hessian(self, gradient: Array) -> Array:
        out = self.inverse(gradient)
        out[-1] *= self.intercepts
        return out


def _square(point: Array) -> float:
    """Of the penalised part."""
    return float(np.vdot(point[:-1], point[:-1]))
