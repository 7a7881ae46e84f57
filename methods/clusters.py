"""Images that must stay on one side of any test: copies of each other, and members of a group."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from patchyard.methods.arrays import Array, Integers


def first_alike(keys: Array) -> Integers:
    """For each key, the place of the first that equals it."""
    _, first, index = np.unique(keys, return_index=True, return_inverse=True)
    places: Integers = first[index]
    return places


def clusters_of(*keys: Array) -> Integers:
    """Numbers from 0, in the images' order, shared by all that any chain of equal keys links."""
    count = len(keys[0])
    links = np.tile(np.arange(count), len(keys)), np.concatenate([*map(first_alike, keys)])
    graph = coo_array((np.ones(len(links[0])), links), (count, count))
    clusters: Integers = connected_components(graph, directed=False)[1]
    return clusters
