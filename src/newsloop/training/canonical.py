"""One spelling for each ONNX graph, so that equal models are equal files and share a release id.

The converter names and orders nodes by where they happen to lie in memory.
"""

from typing import Any


def canonical(model: Any) -> bytes:
    """Values are numbered as a walk back from the outputs meets them. It must have no subgraph."""
    graph = model.graph
    makers = {name: node for node in graph.node for name in node.output}
    constants = {constant.name: constant for constant in graph.initializer}
    names: dict[str, str] = {"": "", **{value.name: value.name for value in graph.input}}
    nodes, used = [], []

    def renamed(name: str) -> str:
        if name in names:
            return names[name]
        if name in constants:
            used.append(constants[name])
            used[-1].name = names[name] = f"value {len(names)}"
        else:
            node = makers[name]
            node.input[:] = list(map(renamed, node.input))
            node.output[:] = [names.setdefault(own, f"value {len(names)}") for own in node.output]
            node.name = ""
            nodes.append(node)
        return names[name]

    for output in graph.output:
        output.name = renamed(output.name)
    for value in (*graph.input, *graph.output):
        for axis in value.type.tensor_type.shape.dim:
            axis.ClearField("dim_param")
    ordered = type(graph)(
        name="model", node=nodes, initializer=used, input=graph.input, output=graph.output
    )
    graph.CopyFrom(ordered)
    return bytes(model.SerializeToString(deterministic=True))
