"""The groups `encoded/<name>/<features>`: features written straight into the results store."""

from functools import partial

import numpy as np

from patchyard.storage.cache import slices
from patchyard.storage.results.definitions import NOTES
from patchyard.storage.results.groups import Group, Layout
from patchyard.storage.results.variables import DONE
from patchyard.storage.schema.recognition import ENCODED
from patchyard.studies.recognition import Encode
from patchyard.tasks.features.encoding import Encoder
from patchyard.tasks.features.plan import plan_encoding
from patchyard.tasks.images.decoding import plan_images
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import Output, Unit, per_unit


def plan_encoded(planner: Planner, name: str, section: Encode) -> list[Output]:
    images, outputs = plan_images(planner, section.dataset), []
    known = {"image": images.collection.names}
    if images.collection.labels:
        known["label"] = images.collection.labels
    for features in planner.study.select(section.features):
        encoding = plan_encoding(planner, section.dataset, features)
        seconds = encoding.seconds + 2e-8 * encoding.width
        size = per_unit(seconds, 4 * encoding.width, most=min(8192, len(images)))
        units = [
            Unit(
                partial(_write, encoding.encode, rows),
                seconds * (rows.stop - rows.start),
                16 * size * encoding.width,
            )
            for rows in slices(len(images), size)
        ]
        attrs = {"dataset": images.name, "features": features}
        layout = Layout(
            f"encoded/{name}/{features}",
            ENCODED,
            {"dataset": images.definition, "features": encoding.definition, NOTES: [attrs, size]},
            known,
            {variable: {"image": size} for variable in ("encoding", "unconverged", "status")},
            sizes={"feature": encoding.width},
            attrs=attrs,
        )
        description = f"{len(images):,} images of {images.name} × {encoding.width:,} features"
        outputs.append(Output(layout, {"store features": units}, [encoding.stage], [description]))
    return outputs


def _write(encode: Encoder, rows: slice, group: Group) -> None:
    features, unconverged = encode(np.arange(rows.start, rows.stop), 1)
    group.write("encoding", features[:, 0], image=rows)
    group.write("unconverged", unconverged, image=rows)
    group.write("status", DONE, image=rows)
