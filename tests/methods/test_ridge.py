import numpy as np
import pytest
from sklearn.linear_model import Ridge

from patchyard.methods import ridge


@pytest.mark.parametrize(
    ("rows", "width", "size"), [(30, 5, 1), (20, 40, 1), (30, 8, 3), (36, 3, 12)]
)
def test_cross_fitting_equals_refitting_without_each_group(rows, width, size):
    rng = np.random.default_rng(rows + size)
    x = rng.normal(3, 1, (rows + 4, width))
    y = x[:, :2] + rng.normal(0, 0.7, (rows + 4, 2))
    weights = np.append(rng.uniform(0.2, 1, rows), np.zeros(4))
    groups = np.append(rng.permutation(rows) // size, np.full(4, -1))
    groups[0] = rows  # groups of several sizes
    centred = (x - np.average(x, 0, weights)) * np.sqrt(weights)[:, None]
    eigenvalue = np.square(centred).sum() / np.linalg.matrix_rank(centred)

    def refitted(penalty):
        predicted = np.empty(y.shape)
        for group in np.unique(groups):
            kept = (groups != group) & (weights > 0)
            model = Ridge(penalty * eigenvalue).fit(x[kept], y[kept], weights[kept])
            predicted[groups == group] = model.predict(x[groups == group])
        return predicted

    best = min(map(refitted, ridge.PENALTIES), key=lambda p: weights @ np.square(p - y).sum(axis=1))
    hidden = np.where(weights[:, None] > 0, y, np.nan)
    found, _ = ridge.cross_fitted(x, weights, groups, [hidden, rng.normal(size=(rows + 4, 1))])
    np.testing.assert_allclose(found, best, atol=1e-7)


def test_constant_features_predict_the_mean_of_the_others():
    y = np.arange(5.0)[:, None]
    (found,) = ridge.cross_fitted(np.full((5, 3), 0.1), np.ones(5), np.arange(5), [y])
    np.testing.assert_allclose(found, (y.sum() - y) / 4)
