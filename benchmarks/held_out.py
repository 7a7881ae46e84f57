"""What it is worth that held-out images, without labels, shape what is learned from a dataset.

Each figure is computed as a study does, and again without the held-out images. Its noise is
its standard error over images. Run it with `python -m benchmarks.held_out`.
"""

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.development import read
from patchyard.methods.choices import space
from patchyard.methods.choices.cells import TrialCells
from patchyard.methods.choices.readouts import TrainingSet
from patchyard.methods.faces import correspondence
from patchyard.methods.faces.preparation import learn_template, prepare, sample_of
from patchyard.methods.images import resize
from patchyard.methods.recognition.classifiers import fit_classifier
from patchyard.methods.recognition.splits import draw_splits
from patchyard.methods.representations.combined import unit_scales
from patchyard.methods.representations.gabor import Gabor
from patchyard.storage.readers.builtin import fetch_builtin
from patchyard.storage.readers.images import open_collection
from patchyard.studies.datasets import Dataset


def wrong(x, classes, train):
    """For each image, whether ridge-cv misses it, or NaN if it is trained on."""
    x = x.astype(float)
    fitted = fit_classifier("ridge-cv", x[train] @ x[train].T, classes[train], classes.max() + 1)
    missed = 1.0 * (fitted.scores(x @ x[train].T).argmax(axis=1) != classes)
    missed[train] = np.nan
    return missed


def folds(count, number):
    fold = np.random.default_rng(0).permutation(count) % number
    return [np.flatnonzero(fold != each) for each in range(number)]


def mean_and_noise(values):
    """From (split, image)."""
    each = np.nanmean(values, axis=0)
    return np.nanmean(each), stats.sem(each, nan_policy="omit")


def average_face(landmarks):
    london = open_collection(Dataset(images="builtin:london", landmarks="builtin:london"))
    photographs = [resize(each, (270, 270)) for each in london.batch(0, len(london)).read()]
    points = (london.landmarks + 0.5) / 5 - 0.5 if landmarks else np.full(len(london), None)
    classes = np.unique(london.labels, return_inverse=True)[1]

    def features(seen):
        rows = seen[sample_of(len(seen))]
        sample = [photographs[row] for row in rows]
        template = learn_template(sample, points[rows] if landmarks else None)
        pairs = zip(photographs, points, strict=True)
        faces = [prepare(photograph, template, (64, 64), own) for photograph, own in pairs]
        images = np.array([face.image for face in faces], np.float32)
        marks = np.array([face.points if landmarks else [] for face in faces], complex)
        average = correspondence.learn_average(images[rows], marks[rows])
        return correspondence.encode(images, marks, average)

    # Each average aligns the faces a little differently, which would pass for an effect. So every
    # face is tested under the same averages: those that it helped to make, and the others.
    inside, outside, rng = [], [], np.random.default_rng(0)
    for _ in range(5):
        half = rng.permutation(len(classes)) % 2 == 0
        for seen in half, ~half:
            x = features(np.flatnonzero(seen))
            missed = np.nanmax([wrong(x, classes, train) for train in folds(len(x), 10)], axis=0)
            inside.append(np.where(seen, missed, np.nan))
            outside.append(np.where(seen, np.nan, missed))
    yield mean_and_noise(inside)
    yield mean_and_noise(outside)


def scales(source, count):
    images, classes = read(source, count)
    images = np.array([resize(each, (32, 32)) for each in images], np.float32)
    parts = [images.reshape(len(images), -1), Gabor(stride=2).encode(images)]

    def joined(seen):
        factors = unit_scales([[part[seen]] for part in parts])
        return np.hstack([factor * part for factor, part in zip(factors, parts, strict=True)])

    shared, splits = joined(slice(None)), draw_splits(classes, 2, 50, 0)
    yield mean_and_noise([wrong(shared, classes, train) for train in splits])
    yield mean_and_noise([wrong(joined(train), classes, train) for train in splits])


def digits():
    """The stimuli's pixels, and each trial's stimulus, truth and answer."""
    trials = pd.read_csv(*fetch_builtin("builtin:rtnet", ".csv"))
    rows, stimulus = np.unique(trials["mnist_index"] - 1, return_inverse=True)
    images = np.array(read("builtin:mnist-test")[0])[rows]
    return images, stimulus, trials["stim"].values - 1, trials["response"].values - 1


def silhouettes():
    trials = pd.concat(map(pd.read_csv, fetch_builtin("builtin:silhouettes", ".csv")))
    trials = trials[trials["object_response"].isin(trials["category"])]
    shapes = open_collection(Dataset(images="builtin:silhouettes"))
    images = np.array([resize(each, (56, 56)) for each in shapes.batch(0, len(shapes)).read()])
    stimulus = pd.Index(shapes.names).get_indexer(trials["imagename"].str.split("_").str[-1])
    code = pd.Index(trials["category"].unique()).get_indexer
    return images, stimulus, code(trials["category"]), code(trials["object_response"])


def kernel(images, stimulus, truth, response):
    x, count = images.reshape(len(images), -1).astype(float), len(images)
    classes = pd.Series(truth).groupby(stimulus).first().values
    codes = stimulus, 0 * stimulus, truth, response
    cells = TrialCells.of(*codes, truth.max() + 1, classes, np.arange(count))
    distances = space.squared_distances(x, x)

    def losses(train, seen):
        learned = space.learn_space(distances[np.ix_(seen, seen)])
        coordinates = space.coordinates(distances[:, seen], *learned)
        inside = np.isin(np.arange(count), train)
        training = TrainingSet(cells.only(inside), inside, x[:, :0], np.zeros(0, bool))
        log_p = training.people(*training.read(coordinates)).log_p[cells.of_trial, response]
        return np.where(inside, np.nan, np.bincount(stimulus, -log_p) / np.bincount(stimulus))

    yield mean_and_noise([losses(train, np.arange(count)) for train in folds(count, 10)])
    yield mean_and_noise([losses(train, train) for train in folds(count, 10)])


def centring(images, stimulus, truth, response):
    """The r of an SVM's distance with people's error, averaged over the 28 pairs of digits."""
    x = images.reshape(len(images), -1).astype(float)
    table = pd.DataFrame({"class": truth, "error": truth != response}).groupby(stimulus).mean()
    for clean in False, True:
        found = []
        for pair in zip(*np.triu_indices(truth.max() + 1, 1), strict=True):
            own = table[table["class"].isin(pair)]
            distance = np.empty(len(own))
            for train in folds(len(own), 10):
                centred = x[own.index] - x[own.index[train] if clean else own.index].mean(axis=0)
                units = centred / np.linalg.norm(centred, axis=1, keepdims=True)
                svm = SVC(kernel="linear").fit(units[train], own["class"].values[train])
                test = np.setdiff1d(np.arange(len(own)), train)
                distance[test] = svm.decision_function(units[test]) / np.linalg.norm(svm.coef_)
            found.append(stats.spearmanr(abs(distance), own["error"]).statistic)
        yield np.mean(found), (len(table) - 3) ** -0.5


def main():
    measured = {
        "The average face | error on London's gender, with landmarks": average_face(True),
        "The average face | the same, without": average_face(False),
        "`combined`'s scales | error on Yale at 2 shots": scales("builtin:yale-64", None),
        "`combined`'s scales | the same on 300 digits": scales("builtin:mnist-test", 300),
        "The kernel's landmarks | log loss on digits": kernel(*digits()),
        "The kernel's landmarks | the same on silhouettes": kernel(*silhouettes()),
        "The centring | r with people's error on digits": centring(*digits()),
    }
    print("| Learned | Figure | As in a study | Without them | Noise |\n" + "|---" * 5 + "|")
    for name, ((shared, noise), (clean, _)) in measured.items():
        print(f"| {name} | {shared:.3f} | {clean:.3f} | {noise:.3f} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
