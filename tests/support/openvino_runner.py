"""A second runtime for exported models."""

import sys


def openvino_runner(path):
    sys.modules["openvino_telemetry"] = None  # it would report its import to its makers
    import openvino

    compiled = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda image: compiled.create_infer_request().infer([image]).to_tuple()
