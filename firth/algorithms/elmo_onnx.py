"""ELMo's network in ONNX Runtime. It must match its definition in `firth_trainer.pytorch.elmo`.

The graph is built here from plain arrays, because a stored graph could read other files or loop forever.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from firth.algorithms.elmo_characters import ROW_LENGTH, SPECIAL_ID_COUNT

Floats = NDArray[np.float32]

CHARACTER_DIM, KERNEL_WIDTH = 16, 4  # the dimension of a character embedding, and the characters in a filter
LAYER_COUNT = 3  # the character layer and two LSTM layers
DIRECTIONS = ("forwards", "backwards")
_OPSET, _IR_VERSION = 18, 8


def get_weight_shapes(alphabet_size: int, dim: int, hidden: int) -> dict[str, tuple[int, ...]]:
    """Return the shape of each weight array, with PyTorch's names and layout.

    Args:
        alphabet_size: The number of known characters.
        dim: The dimension of a contextual vector. Each direction contributes half.
        hidden: The size of an LSTM's hidden state.
    """
    width = dim // 2
    shapes: dict[str, tuple[int, ...]] = {"characters.weight": (SPECIAL_ID_COUNT + alphabet_size, CHARACTER_DIM)}
    layers = {"convolution": (dim, CHARACTER_DIM, 1, KERNEL_WIDTH), "projection": (width, dim), "highway": (dim, width)}
    for name in (f"{direction}.{layer}" for direction in DIRECTIONS for layer in range(LAYER_COUNT - 1)):
        for source, size in (("ih", width), ("hh", hidden)):
            shapes[f"{name}.lstm.weight_{source}_l0"] = (4 * hidden, size)
            shapes[f"{name}.lstm.bias_{source}_l0"] = (4 * hidden,)
        if hidden != width:
            layers[f"{name}.projection"] = (width, hidden)
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return shapes


class ElmoSession:
    """An ONNX Runtime session for the network with the given weights, named as in `get_weight_shapes`."""

    def __init__(self, weights: Mapping[str, Floats]) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # in case it was imported before Firth set ORT_DISABLE_TELEMETRY
        options = onnxruntime.SessionOptions()
        # Run in the calling thread: a sentence is too small to parallelise, and a server has its own threads.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = False  # The arena would never release the memory of the longest text.
        self._session = onnxruntime.InferenceSession(_GraphBuilder(weights).build(), options, ["CPUExecutionProvider"])

    def __call__(self, characters: NDArray[np.int32]) -> Floats:
        """Map character ids (steps, batch, ROW_LENGTH) to activations (steps, batch, LAYER_COUNT, dim).

        The first half of each vector comes from the forward direction.
        """
        return np.asarray(self._session.run(None, {"characters": characters})[0])


class _GraphBuilder:
    """Builds the ONNX graph. Each `_add_*` method returns the name of its output."""

    def __init__(self, weights: Mapping[str, Floats]) -> None:
        self._weights = weights
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def build(self) -> bytes:
        """Return the serialised model."""
        from onnx import TensorProto, helper

        node, tokens, halves = self._add_node, self._add_token_encoder(), []
        for direction in DIRECTIONS:
            first = self._add_lstm(f"{direction}.0", tokens)
            second = node("Add", first, self._add_lstm(f"{direction}.1", first))
            halves.append(node("Reshape", node("Concat", tokens, first, second, axis=2), [0, 0, LAYER_COUNT, -1]))
        layers = helper.make_tensor_value_info(node("Concat", *halves, axis=3), TensorProto.FLOAT, None)
        characters = helper.make_tensor_value_info("characters", TensorProto.INT32, ["steps", "rows", ROW_LENGTH])
        graph = helper.make_graph(self._nodes, "elmo", [characters], [layers], self._constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION)
        return bytes(model.SerializeToString())

    def _add_token_encoder(self) -> str:
        """Add the character CNN and its highway layer.

        The convolution is one matrix product over all windows of characters, which is faster than ONNX's Conv.
        """
        node, weights = self._add_node, self._weights
        indices = np.arange(ROW_LENGTH - KERNEL_WIDTH + 1)[:, None] + np.arange(KERNEL_WIDTH)
        windows = node("Gather", weights["characters.weight"], node("Gather", "characters", indices, axis=2))
        filters = weights["convolution.weight"].T.reshape(KERNEL_WIDTH * CHARACTER_DIM, -1)
        pooled = node("ReduceMax", node("MatMul", node("Reshape", windows, [0, 0, 0, -1]), filters), [2], keepdims=0)
        carry = self._add_linear("projection", node("Relu", node("Add", pooled, weights["convolution.bias"])))
        highway, width = self._add_linear("highway", carry), len(weights["projection.bias"])
        transform, gate = (node("Slice", highway, [start], [start + width], [2]) for start in (0, width))
        return node("Add", carry, node("Mul", node("Sigmoid", gate), node("Sub", node("Relu", transform), carry)))

    def _add_lstm(self, name: str, inputs: str) -> str:
        def reorder_gates(parameter: str) -> Floats:
            """Convert from PyTorch's gate order to ONNX's."""
            input_gate, forget_gate, cell_gate, output_gate = np.split(self._weights[f"{name}.lstm.{parameter}_l0"], 4)
            return np.concatenate([input_gate, output_gate, forget_gate, cell_gate])[None]

        weights, recurrent, *biases = map(reorder_gates, ("weight_ih", "weight_hh", "bias_ih", "bias_hh"))
        options = {"hidden_size": recurrent.shape[2], "direction": "forward" if DIRECTIONS[0] in name else "reverse"}
        lstm = self._add_node("LSTM", inputs, weights, recurrent, np.hstack(biases), **options)
        states = self._add_node("Squeeze", lstm, [1])
        return self._add_linear(f"{name}.projection", states) if f"{name}.projection.bias" in self._weights else states

    def _add_linear(self, name: str, inputs: str) -> str:
        product = self._add_node("MatMul", inputs, self._weights[f"{name}.weight"].T)
        return self._add_node("Add", product, self._weights[f"{name}.bias"])

    def _add_node(self, operator: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """Add an operator. Each input is the name of another node's output, or a constant."""
        from onnx import helper, numpy_helper

        output = f"{operator}{len(self._nodes)}"
        names = [value if isinstance(value, str) else f"{output}.{index}" for index, value in enumerate(inputs)]
        for name, value in zip(names, inputs, strict=True):
            if not isinstance(value, str):
                self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output
