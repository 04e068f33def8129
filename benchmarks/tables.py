"""Ten-fold cross-validation of the Seattle building energy table, against scikit-learn.

    python benchmarks/tables.py FOLDER

FOLDER holds seattle_building_energy_2016.csv. All three contenders get the same folds and grid.
"""

import argparse
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from peers.meters import timed
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, LassoCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import regfast

TARGET = "SiteEnergyUse(kBtu)"
CODES = ["ZipCode", "CouncilDistrictCode"]


def seattle(folder: Path) -> tuple[pd.DataFrame, pd.Series]:
    """The columns after the floor areas are other measures of energy, which leak the target."""
    table = pd.read_csv(folder / "seattle_building_energy_2016.csv")
    table = table[table[TARGET] > 0]
    X = table.loc[:, :"ThirdLargestPropertyUseTypeGFA"].drop(columns="ListOfAllPropertyUseTypes")
    return X.astype(dict.fromkeys(CODES, "category")), np.log(table[TARGET])


def pipeline(X: pd.DataFrame, model: Any) -> Pipeline:
    numeric = list(X.select_dtypes("number"))
    encode = make_column_transformer(
        (SimpleImputer(strategy="median", add_indicator=True), numeric),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return make_pipeline(encode, StandardScaler(), model)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--alphas", type=int, default=100, help="the length of the grid")
    parser.add_argument("--no-grid-search", action="store_true", help="it takes minutes")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "column .* differ only in case")
    warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn")
    X, y = seattle(arguments.folder)
    folds = KFold(10, shuffle=True, random_state=0)

    ours, cv = timed(lambda: regfast.cv_path(X, y, cv=folds, alphas=arguments.alphas), 5)
    print(f"{len(X)} rows, {X.shape[1]} columns, {cv.path.n_features} features")
    print(f"{'':26}{'seconds':>9}{'ratio':>8}{'alpha':>10}{'loss':>8}")

    def report(name: str, seconds: float, alpha: float, loss: float) -> None:
        print(f"{name:26}{seconds:9.3f}{seconds / ours:8.1f}{alpha:10.5f}{loss:8.4f}", flush=True)

    report("regfast", ours, cv.alpha_min, cv.mean_loss.min())
    leaky = pipeline(X, LassoCV(alphas=cv.alphas, cv=folds, n_jobs=-1))
    seconds, _ = timed(lambda: leaky.fit(X, y), 2)
    report("LassoCV, encoded once", seconds, leaky[-1].alpha_, leaky[-1].mse_path_.mean(1).min())
    if not arguments.no_grid_search:
        search = GridSearchCV(
            pipeline(X, Lasso(precompute=True)),
            {"lasso__alpha": cv.alphas},
            scoring="neg_mean_squared_error",
            cv=folds,
            n_jobs=-1,
        )
        seconds, _ = timed(lambda: search.fit(X, y), 1)
        report("GridSearchCV", seconds, search.best_params_["lasso__alpha"], -search.best_score_)


if __name__ == "__main__":
    main()
