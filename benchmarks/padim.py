"""PaDiM (Defard et al., 2021) on ResNet-18, at anomalib's settings, in OpenVINO and float32.

Each position of the first three stages' maps has a Gaussian over 100 random channels. A picture's
score is the peak of its smoothed map of Mahalanobis distances.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.numpy import load_file

from selftaught.core.cpu import CORES
from selftaught.core.onnx_graph import Graph
from selftaught.core.onnx_tensor import Tensor, concatenated
from selftaught.features.backbone.dinov2 import DEVIATION, MEAN
from tests.support.openvino_runner import openvino_runner

SIDE, GRID, CHANNELS, BLUR = 256, 64, 100, 4


def embedding(image):
    """(positions, channels), of a tensor of bytes (1, SIDE, SIDE, 3)."""
    weights = load_file(hf_hub_download("timm/resnet18.tv_in1k", "model.safetensors"))

    def layer(x, conv, norm, stride=1):
        W, gain = weights[f"{conv}.weight"], weights[f"{norm}.weight"]
        gain = gain / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        b = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
        pads = [W.shape[2] // 2] * 4
        return x("Conv", W * gain[:, None, None, None], b, strides=[stride] * 2, pads=pads)

    x = ((image.floats() / 255 - MEAN) / DEVIATION).transpose(0, 3, 1, 2)
    x = layer(x, "conv1", "bn1", 2)("Relu")
    x = x("MaxPool", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    maps = []
    for stage in 1, 2, 3:
        for block in 0, 1:
            name, stride = f"layer{stage}.{block}", 2 if stage > 1 and not block else 1
            y = layer(x, f"{name}.conv1", f"{name}.bn1", stride)("Relu")
            if stride > 1:
                x = layer(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
            x = (x + layer(y, f"{name}.conv2", f"{name}.bn2"))("Relu")
        maps.append(x("Resize", "", np.array([1, 1, *[2.0 ** (stage - 1)] * 2])))
    chosen = np.random.default_rng(0).choice(64 + 128 + 256, CHANNELS, replace=False)
    return concatenated(maps, axis=1)("Gather", chosen, axis=1).reshape(CHANNELS, -1).T


def score(x, mean, inverse):
    gaps = (x - mean)[:, None]
    distances = (gaps @ inverse * gaps).sum(axis=(1, 2)).clip(min=0)("Sqrt")
    large = distances.reshape(1, 1, GRID, GRID)(
        "Resize", "", np.array([1, 1, *[SIDE / GRID] * 2]), mode="linear"
    )
    bell = np.exp(-0.5 * (np.arange(-4 * BLUR, 4 * BLUR + 1) / BLUR) ** 2)
    padded = large("Pad", [0, 0, 4 * BLUR, 4 * BLUR] * 2, mode="reflect")
    for shape in (1, 1, -1, 1), (1, 1, 1, -1):
        padded = padded("Conv", (bell / bell.sum()).reshape(shape))
    return padded.max(axis=(1, 2, 3))


def compiled(formula, shape, path):
    """A function of files, with a picture at a time on each core."""
    output = formula(Tensor(Graph(), "image"))
    signature = {"image": (np.uint8, (1, SIDE, SIDE, 3))}, {output.name: (np.float32, shape)}
    path.write_bytes(output.graph.saved(*signature))
    run = openvino_runner(path, NUM_STREAMS=CORES)
    run(np.zeros((1, SIDE, SIDE, 3), np.uint8))  # two first calls at once can deadlock OpenVINO

    def one(file):
        picture = Image.open(file).convert("RGB").resize((SIDE, SIDE), Image.Resampling.BILINEAR)
        return run(np.asarray(picture)[None])[0]

    def each(files):
        with ThreadPoolExecutor(CORES) as pool:
            return np.array(list(pool.map(one, files)))

    return each


def fit(good_files, scratch):
    """Returns the function from files to scores."""
    X = compiled(embedding, (GRID**2, CHANNELS), scratch / "embedding.onnx")(good_files)
    mean = X.mean(axis=0)
    centred = (X - mean).transpose(1, 0, 2)
    covariance = centred.swapaxes(1, 2) @ centred / (len(X) - 1) + 0.01 * np.eye(CHANNELS)
    inverse = np.linalg.inv(covariance)
    scores = compiled(lambda x: score(embedding(x), mean, inverse), (1,), scratch / "padim.onnx")
    return lambda files: scores(files).ravel()
