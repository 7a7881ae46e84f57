"""Running an ONNX file, and reading any of its nodes' outputs."""

import json
from collections.abc import Callable, Collection
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from patchyard.methods.arrays import Array, Floats
from patchyard.methods.networks.checkpoints import PREPROCESSOR, NetworkError, first_line
from patchyard.methods.networks.layers import LAST, LOGITS, Layer
from patchyard.methods.networks.preprocessing import Preprocessing, own_preprocessing

_MAIN = {"Relu", "MaxPool", "AveragePool", "GlobalAveragePool", "LayerNormalization"}
_PRODUCTS = {"Conv", "Gemm", "MatMul"}
_PROVIDERS = ("CUDAExecutionProvider", "CPUExecutionProvider")


def external_files(path: Path) -> list[str]:
    """The files in which a graph keeps its weights, if it does not hold them itself."""
    tensors = filter(uses_external_data, _read(path).graph.initializer)
    return sorted({ExternalDataInfo(tensor).location for tensor in tensors})


def _read(path: Path) -> Any:
    try:
        return onnx.load(path, format="protobuf", load_external_data=False)
    except Exception as error:  # protobuf's own classes
        raise NetworkError(f"{path} is not ONNX ({first_line(error)}). Export it again.") from None


class OnnxModel:
    """A graph whose one input is a batch of images. It runs on one thread, or on a GPU."""

    def __init__(self, path: Path) -> None:
        self._path, self._model = path, _read(path)
        graph = self._model.graph
        self._weights = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
        self.nbytes = 4 * sum(map(prod, self._weights.values()))
        inputs = [each for each in graph.input if each.name not in self._weights]
        tensor = inputs[0].type.tensor_type if len(inputs) == 1 else None
        if (
            tensor is None
            or len(tensor.shape.dim) != 4
            or tensor.elem_type != onnx.TensorProto.FLOAT
        ):
            raise NetworkError(
                f"{path.name} takes {', '.join(each.name for each in inputs) or 'nothing'}. Export "
                "a vision model whose one input is float32 (image, channel, height, width)."
            )
        self._input = inputs[0].name
        self.batch, *sides = (
            each.dim_value if each.dim_value > 0 else None for each in tensor.shape.dim
        )
        self._channels_last = sides[2] in (1, 3) and sides[0] not in (1, 3)
        self._sides = [sides[2], *sides[:2]] if self._channels_last else sides
        self._outputs = [each.name for each in graph.output]
        first = self._outputs[0]
        self._ends = {end: end if end in self._outputs else first for end in (LAST, LOGITS)}
        self._sessions: dict[tuple[str, ...], Any] = {}

    def preprocessing(self) -> Preprocessing:
        settings, (channels, height, width) = self._path.with_name(PREPROCESSOR), self._sides
        keys = json.loads(settings.read_bytes()) if settings.is_file() else {}
        own = own_preprocessing(keys, channels=channels or 3)
        return replace(own, size=(height, width)) if height and width else own

    def layers(self, inputs: Floats) -> list[Layer]:
        """Every node that gives a tensor for each image, in the graph's order."""
        nodes, reached = {}, {self._input}
        for node in self._model.graph.node:
            if reached.intersection(node.input):
                reached.update(node.output)
                nodes[node.output[0]] = node
        found: dict[str, Layer] = {}

        def note(name: str, values: Array) -> None:
            if values.ndim < 2 or len(values) != len(inputs) or values.dtype.kind != "f":
                return
            node, operations = nodes[name], 0.0
            if node.op_type in _PRODUCTS and (weight := self._weights.get(node.input[1])):
                channels = values.shape[1 if node.op_type == "Conv" else -1]
                operations = 2 * values[0].size * prod(weight) / channels
            main = node.op_type in _MAIN or name in self._outputs
            found[name] = Layer(name, values.shape[1:], main, operations)

        self._fetch(self._session(nodes), inputs, {name: name for name in nodes}, note)
        ends = [
            Layer(end, found[name].shape, True)
            for end, name in self._ends.items()
            if name in found and (end == LAST or len(found[name].shape) == 1)
        ]
        return list((found | {end.name: found.get(end.name, end) for end in ends}).values())

    def run(
        self, inputs: Floats, layers: Collection[str], keep: Callable[[str, Array], None]
    ) -> None:
        tensors = {name: self._ends.get(name, name) for name in layers}
        if (wanted := tuple(tensors.values())) not in self._sessions:
            self._sessions = {wanted: self._session(wanted)}
        self._fetch(self._sessions[wanted], inputs, tensors, keep)

    def _fetch(
        self,
        session: Any,
        inputs: Floats,
        tensors: dict[str, str],
        keep: Callable[[str, Array], None],
    ) -> None:
        laid_out = (
            np.ascontiguousarray(np.moveaxis(inputs, 1, 3)) if self._channels_last else inputs
        )
        names = list(dict.fromkeys(tensors.values()))
        outputs = dict(zip(names, session.run(names, {self._input: laid_out}), strict=True))
        for layer, name in tensors.items():
            if isinstance(outputs[name], np.ndarray):
                keep(layer, outputs[name])

    def _session(self, tensors: Collection[str]) -> Any:
        """Only a graph's outputs can be read, so these are added to them."""
        model = onnx.load(self._path, format="protobuf")
        for name in sorted(set(tensors) - set(self._outputs)):
            model.graph.output.add().name = name
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        providers = [each for each in _PROVIDERS if each in onnxruntime.get_available_providers()]
        return onnxruntime.InferenceSession(model.SerializeToString(), options, providers)
