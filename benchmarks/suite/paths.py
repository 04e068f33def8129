"""Gaussian paths: time, peak memory and the achieved gap, by shape and storage."""

from pathlib import Path

from peers.problems import SHAPES, arrange, restore, store

import regfast

from .common import problem

STORAGES = {
    "C": ("C", "float64"),
    "F": ("F", "float64"),
    "float32": ("C", "float32"),
    "csr": ("C", "float64"),
    "csc": ("F", "float64"),
}


class _LassoPath:
    """Data comes from files, so that the peak is not that of generating it."""

    params: tuple[list[str], list[str]]
    param_names = ("shape", "storage")

    def write(self) -> None:
        shapes, storages = self.params
        for shape in shapes:
            X, y = SHAPES[shape](0, "gaussian")
            for storage in storages:
                store(Path(f"{shape}-{storage}"), (arrange(X, *STORAGES[storage]), y))

    def setup(self, shape: str, storage: str) -> None:
        self.X, self.y = restore(Path(f"{shape}-{storage}"))

    def time_path(self, *_: str) -> None:
        regfast.fit_path(self.X, self.y)

    def peakmem_path(self, *_: str) -> None:
        regfast.fit_path(self.X, self.y)

    def track_gap(self, *_: str) -> float:
        return float(regfast.fit_path(self.X, self.y).gaps.max())

    track_gap.unit = "relative gap"


class Dense(_LassoPath):
    params = (
        ["tiny", "wide", "wide-correlated", "wide-large", "square", "tall"],
        ["C", "F", "float32"],
    )

    def setup_cache(self) -> None:  # not inherited: asv runs each definition only once
        self.write()


class Sparse(_LassoPath):
    params = (["sparse-small", "sparse"], ["csc", "csr"])

    def setup_cache(self) -> None:
        self.write()


class Mixes:
    """The elastic net and ridge."""

    params = (["tiny", "wide", "square", "sparse-small"], [0.5, 0.0])
    param_names = ("shape", "l1_ratio")

    def setup(self, shape: str, _l1_ratio: float) -> None:
        self.X, self.y = problem(shape)

    def time_path(self, _shape: str, l1_ratio: float) -> None:
        regfast.fit_path(self.X, self.y, l1_ratio=l1_ratio)
