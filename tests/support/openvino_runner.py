"""A second runtime for exported models."""

import sys
import threading


def openvino_runner(path, **settings):
    sys.modules["openvino_telemetry"] = None  # it would report its import to its makers
    import openvino

    settings["INFERENCE_PRECISION_HINT"] = "f32"
    compiled = openvino.Core().compile_model(path, "CPU", settings)
    own = threading.local()

    def run(image):
        if not hasattr(own, "request"):
            own.request = compiled.create_infer_request()
        return own.request.infer([image]).to_tuple()

    return run
