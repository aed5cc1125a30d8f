"""A small DINOv2 with random weights, and the network written out plainly as the tests' oracle."""

import json

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy.special import erf, expit, softmax

WIDTH, HEADS, PATCH, BLOCKS = 16, 2, 28, 4


def save_tiny_backbone(folder, gated=False):
    shapes = {
        "embeddings.cls_token": (1, 1, WIDTH),
        "embeddings.position_embeddings": (1, 1 + (224 // PATCH) ** 2, WIDTH),
        "embeddings.patch_embeddings.projection.weight": (WIDTH, 3, PATCH, PATCH),
        "embeddings.patch_embeddings.projection.bias": (WIDTH,),
    }
    layers = {f"attention.attention.{name}": (WIDTH, WIDTH) for name in ("query", "key", "value")}
    layers |= {"attention.output.dense": (WIDTH, WIDTH), "norm1": (WIDTH,), "norm2": (WIDTH,)}
    if gated:
        layers |= {"mlp.weights_in": (48, WIDTH), "mlp.weights_out": (WIDTH, 24)}
    else:
        layers |= {"mlp.fc1": (32, WIDTH), "mlp.fc2": (WIDTH, 32)}
    named = {f"encoder.layer.{i}.{n}": shape for i in range(BLOCKS) for n, shape in layers.items()}
    for name, shape in (named | {"layernorm": (WIDTH,)}).items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    for block, scale in np.ndindex(BLOCKS, 2):
        shapes[f"encoder.layer.{block}.layer_scale{scale + 1}.lambda1"] = (WIDTH,)

    rng, tensors = np.random.default_rng(0), {}
    for name, shape in shapes.items():
        values = rng.normal(size=shape) / (np.prod(shape[1:]) ** 0.5 if shape[1:] else 5)
        tensors[name] = (values + ("norm" in name and "weight" in name)).astype(np.float32)
    save_file(tensors, folder / "model.safetensors")
    config = {"model_type": "dinov2", "num_hidden_layers": BLOCKS, "num_attention_heads": HEADS}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def plain_tokens(folder, image):
    """After the last block, normalised without gain or bias."""
    tensors = load_file(folder / "model.safetensors")

    def norm(x):
        return (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-6)

    def layer(x, name):
        W, b = tensors[f"{name}.weight"], tensors[f"{name}.bias"]
        return (norm(x) * W if W.ndim == 1 else x @ W.reshape(len(W), -1).T) + b

    values = (image / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    patches = values.reshape(8, PATCH, 8, PATCH, 3).transpose(0, 2, 4, 1, 3).reshape(64, -1)
    x = layer(patches, "embeddings.patch_embeddings.projection")
    x = (
        np.vstack([tensors["embeddings.cls_token"][0], x])
        + tensors["embeddings.position_embeddings"][0]
    )
    for at in (f"encoder.layer.{block}." for block in range(BLOCKS)):
        q, k, v = (
            layer(layer(x, at + "norm1"), f"{at}attention.attention.{name}").reshape(65, HEADS, -1)
            for name in ("query", "key", "value")
        )
        attention = softmax(np.einsum("qhd,khd->hqk", q, k) / q.shape[2] ** 0.5, axis=2)
        mixed = np.einsum("hqk,khd->qhd", attention, v).reshape(65, -1)
        x = x + tensors[at + "layer_scale1.lambda1"] * layer(mixed, at + "attention.output.dense")
        if at + "mlp.fc1.bias" in tensors:
            h = layer(layer(x, at + "norm2"), at + "mlp.fc1")
            h = layer(h * (1 + erf(h / 2**0.5)) / 2, at + "mlp.fc2")
        else:
            gate, value = np.hsplit(layer(layer(x, at + "norm2"), at + "mlp.weights_in"), 2)
            h = layer(gate * expit(gate) * value, at + "mlp.weights_out")
        x = x + tensors[at + "layer_scale2.lambda1"] * h
    return norm(x)
