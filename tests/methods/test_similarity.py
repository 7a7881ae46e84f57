"""The formulas of ratings and similarity, against references and in simulation."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import check_grad
from simulated_judgments import compared, judged, rated, rates

from patchyard.methods.behaviour.bootstrap import Resampling
from patchyard.methods.behaviour.correlation import pearson
from patchyard.methods.similarity.judgments import Judgments, deal, independent_units
from patchyard.methods.similarity.judgments import testing_folds as folds_of
from patchyard.methods.similarity.readouts import Training
from patchyard.methods.similarity.scores import Scoring, correlation_ceiling


def scoring(own, groups=None):
    subjects = int(own.subject.max()) + 1
    return Scoring(own, Resampling(subjects, np.zeros(own.stimuli, int), 20, (0,), groups))


@given(st.integers(4, 30), st.sampled_from([2, 3]), st.sampled_from([2, 3, 5, 7]))
def test_every_item_has_a_fold_that_holds_out_its_whole_groups(count, size, folds):
    groups = np.arange(count + 2) % count
    members = np.array([*combinations(range(len(groups)), size)])
    dealt = deal(groups, size, folds, np.random.default_rng(count))
    tested = folds_of(members, dealt)
    assert (dealt[tested[:, None] // folds, members] == tested[:, None]).all()
    assert (dealt[:, :2] == dealt[:, -2:]).all()


def test_triplets_with_images_of_their_own_are_held_out_whole():
    members = np.arange(90).reshape(30, 3)
    assert independent_units(members, np.arange(90)).tolist() == np.arange(30).repeat(3).tolist()
    assert len(set(independent_units(members[:4], np.arange(12)))) == 12


@pytest.mark.parametrize("kind", ["pairs", "reference", "odd"])
def test_the_loss_has_its_gradient(kind):
    rng = np.random.default_rng(0)
    training = Training.of(Judgments.of(kind, *judged(rng, kind, 7, 3, 15)[1:]), np.ones(7, bool))
    start = rng.random(len(training.places))
    assert check_grad(lambda x: training.loss(x)[0], lambda x: training.loss(x)[1], start) < 1e-5


@given(st.integers(0, 1000))
def test_weighted_r_is_that_of_repeated_values(seed):
    rng = np.random.default_rng(seed)
    (x, y), times = rng.normal(size=(2, 12)), rng.integers(1, 4, 12)
    expected = stats.pearsonr(x.repeat(times), y.repeat(times))[0]
    assert pearson(
        np.append(x, np.nan), np.append(y, 1), np.append(times, 1)[None]
    ) == pytest.approx(expected)


def test_a_resample_pairs_the_drawn_images_but_never_a_group_with_its_own_copy():
    rng, groups = np.random.default_rng(0), np.arange(12) // 2
    pairs, (x, y) = np.transpose(np.triu_indices(12, 1)), rng.normal(size=(2, 66))
    own = scoring(Judgments.of("pairs", np.zeros(66, int), pairs, y), groups)
    times = [*own.design][-1][1][-1].astype(int)
    drawn = [(image, copy) for image in range(12) for copy in range(times[image])]
    place = {tuple(pair): index for index, pair in enumerate(pairs)}
    kept = [
        place[a, b] for (a, i), (b, j) in combinations(drawn, 2) if groups[a] != groups[b] or i == j
    ]
    assert own.correlation(x, ranks=False).resampled[-1] == pytest.approx(
        stats.pearsonr(x[kept], y[kept])[0]
    )


def test_the_ceiling_of_sparse_pairs_is_what_the_truth_scores():
    rng, pairs = np.random.default_rng(0), np.transpose(np.triu_indices(80, 1))
    truth, subject = rng.normal(size=len(pairs)), np.arange(40).repeat(200)
    item = np.concatenate([rng.permutation(len(pairs))[:200] for _ in range(40)])
    value = subject + (1 + subject % 3) * (0.6 * truth[item] + 0.8 * rng.normal(size=len(item)))
    own = scoring(Judgments.of("pairs", subject, pairs[item], value))
    assert correlation_ceiling(own.reliability(ranks=False))[0] == pytest.approx(0.6, abs=0.02)
    assert own.correlation(truth[np.unique(item)], ranks=False).value == pytest.approx(
        0.6, abs=0.02
    )


@pytest.mark.parametrize("votes", [2, 5])
def test_the_ceilings_of_triplets_are_what_the_true_shares_score(votes):
    rng, members = np.random.default_rng(0), np.array([*combinations(range(35), 3)])
    shares = rng.dirichlet([0.7] * 3, len(members))
    shown = np.vstack([members[:, order] for order in ([1, 2, 0], [0, 2, 1], [0, 1, 2])])
    counts = rng.multinomial(votes, shares)
    given = counts.T.ravel() > 0
    own = scoring(
        Judgments.of("odd", np.zeros(given.sum(), int), shown[given], counts.T.ravel()[given])
    )
    accuracy, loss = own.choice_ceilings(own.agreement().value[None])
    untied = np.sort(counts)[:, -1] > np.sort(counts)[:, -2]
    right = np.mean((shares.argmax(axis=1) == counts.argmax(axis=1))[untied])
    assert own.accuracy(np.log(shares)).value == pytest.approx(right)
    assert own.log_loss(np.log(shares)).value == pytest.approx(
        -np.sum(counts * np.log(shares)) / counts.sum()
    )
    assert accuracy == pytest.approx(right, abs=0.02)
    assert loss == pytest.approx(stats.entropy(shares, axis=1).mean(), abs=0.02)


@pytest.mark.parametrize(("simulate", "runs"), [(rated, 10), (compared, 5)])
def test_noise_wins_nothing_and_intervals_cover(simulate, runs):
    found = rates(simulate, runs)
    assert found["noise beats the baseline"] <= 1 / runs
    assert min(found["covers noise"], found["covers signal"]) >= 0.8
