"""Each fold's coefficients along the grid, for `LogisticRegressionCV.coefs_paths_`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from regfast import _checks as check
from regfast._cv.folds import Fold, weights_on
from regfast._data import Given
from regfast._estimators.base import shape_of
from regfast._estimators.tuned import places
from regfast._families.classes import read_classes
from regfast._fit import solve_path
from regfast._results import Model, Path
from regfast._settings import Settings
from regfast._types import Floats, Ints


@dataclass
class FoldPaths:
    """Keeps the paths that a search hands over. On Dask it hands over none; they are refitted."""

    given: Given
    folds: Sequence[Fold]
    choices: list[Settings]  # one for each l1_ratio
    kept: dict[tuple[int, float], Path] = field(default_factory=dict)

    def keep(self, k: int, path: Path) -> None:
        self.kept[k, path.l1_ratio] = path

    def gathered(self, alphas: Floats, model: Model) -> tuple[Floats, Ints]:
        """folds x ratios x alphas x outputs x (features, then any intercept), and the steps taken.

        The features are those of `model`. A fold whose training rows lack a class has NaN.
        """
        given, p = self.given, model.n_features
        weights = check.as_weights(given.sample_weight, shape_of(given.y, "y")[0])
        codes = read_classes(given.y, weights)[1]
        steps = np.zeros((len(self.folds), len(self.choices), len(alphas)), int)
        paths = np.zeros((*steps.shape, np.size(model.intercept), p + 1))
        place = {name: j for j, name in enumerate(model.feature_names)}
        for k, fold in enumerate(self.folds):
            training = replace(given, sample_weight=weights_on(fold.train, weights))
            if not np.bincount(codes, training.sample_weight).all():
                paths[k] = np.nan
                continue
            for i, settings in enumerate(self.choices):
                path = self.kept.get((k, settings.l1_ratio)) or solve_path(training, settings)
                stored, order = path._solutions, places(alphas, path.alphas)
                # A fold of a data frame may not have the features of the whole.
                names = map(path._context.feature_name, stored.columns)
                columns = np.array([place.get(name, p) for name in names], int)
                paths[k, i][:, :, columns] = stored.coefs[order]
                paths[k, i, :, :, p] = stored.intercepts[order]
                steps[k, i] = np.maximum(stored.steps[order], 1)
        return paths[..., : p + model._context.fit_intercept], steps
