"""The group `faces/<name>`: how well each face aligned, the average face and some round trips."""

from functools import partial
from typing import Any, cast

import numpy as np

from patchyard.methods.faces import shapes
from patchyard.methods.faces.alignment import poorly_aligned
from patchyard.methods.faces.correspondence import encode, rebuild
from patchyard.methods.faces.preparation import outline
from patchyard.methods.representations.texture_shape import TextureShape
from patchyard.storage.cache import Array
from patchyard.storage.results.definitions import NOTES
from patchyard.storage.results.groups import Group, Layout
from patchyard.storage.schema.faces import FACES
from patchyard.tasks.features.encoding import Encoding
from patchyard.tasks.features.states import Packed, unpack
from patchyard.tasks.images.decoding import Images
from patchyard.tasks.images.faces import Faces
from patchyard.tasks.images.preview import spread
from patchyard.tasks.planning.units import Output, Unit

_WORST, _ROUND_TRIPS = 8, 4


def plan_faces(images: Images, corresponded: Encoding | None) -> Output:
    """`corresponded` is these faces' texture and shape, if the study uses them."""
    assert images.faces
    assert images.alignment
    names, pixels = images.collection.names, images.shape[0] * images.shape[1]
    known: dict[str, Any] = {"image": names}
    pending = ["alignment", "poorly_aligned", "worst_index", "worst_pixels"]
    units, needs = (
        [Unit(partial(_write_alignment, images.faces), 0.2, 128 * pixels)],
        [images.stage],
    )
    if corresponded:
        rows = spread(len(images), _ROUND_TRIPS)
        known["example_image"] = [names[row] for row in rows]
        pending += ["average_face", "shape_weight", "prepared", "texture", "flow_x", "flow_y"]
        pending += ["rebuilt", "round_trip"]
        seconds = 5 * len(rows) * corresponded.seconds
        run = partial(_write_round_trips, images.faces, rows, corresponded.packed)
        units.append(Unit(run, seconds, 400 * pixels))
        needs.append(corresponded.stage)
    attrs = {"aligned_to": images.alignment.dataset, "landmarks": images.alignment.landmarks}
    layout = Layout(
        f"faces/{images.name}",
        FACES,
        {**images.definition, NOTES: [attrs, bool(corresponded)]},
        known,
        {variable: {} for variable in pending},
        sizes={"worst": min(_WORST, len(images)), "y": images.shape[0], "x": images.shape[1]},
        attrs=attrs,
    )
    way = (
        f"{count} landmarks"
        if (count := images.alignment.landmarks)
        else "search, with no landmarks"
    )
    description = f"aligned to the average face of {images.alignment.dataset} by {way}"
    return Output(layout, {"describe faces": units}, needs, [description])


def _write_alignment(faces: Faces, group: Group) -> None:
    scores = faces.scores.read()
    worst = np.argsort(scores, kind="stable")[:_WORST]
    group.write("alignment", scores)
    group.write("poorly_aligned", poorly_aligned(scores))
    group.write("worst_index", worst)
    group.write("worst_pixels", faces.images.take(worst))


def _write_round_trips(faces: Faces, rows: Array, packed: Packed, group: Group) -> None:
    average, (prepared, points) = cast(TextureShape, unpack(packed)).average, faces.take(rows)
    features = encode(prepared, points, average)
    rebuilt = np.array([rebuild(each, average) for each in features])
    texture, across, down = features.reshape(len(rows), 3, *prepared.shape[1:]).swapaxes(0, 1)
    masks = [shapes.coverage(outline(own), prepared.shape[1:]) > 0.5 for own in points]
    with np.errstate(invalid="ignore", divide="ignore"):  # a blank picture has no correlation
        pairs = zip(prepared, rebuilt, masks, strict=True)
        group.write("round_trip", [np.corrcoef(a[mask], b[mask])[0, 1] for a, b, mask in pairs])
    still = np.pad(average.texture[None], ((0, 2), (0, 0), (0, 0)))
    group.write("average_face", rebuild(still.ravel(), average))
    group.write("shape_weight", average.shape_weight)
    group.write("prepared", prepared)
    group.write("texture", texture)
    group.write("flow_x", across / average.shape_weight)
    group.write("flow_y", down / average.shape_weight)
    group.write("rebuilt", rebuilt)
