"""What a practitioner writes today: DINOv2-S in Transformers, and logistic regression on its class
token. `python -m benchmarks.peer FOLDER OUT.npz` saves the features of a folder's pictures."""

import os
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.linear_model import LogisticRegression

NAME = "facebook/dinov2-small"
BATCH = 16


def network():
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import torch
    from transformers import AutoModel

    model = AutoModel.from_pretrained(NAME).eval()

    @torch.inference_mode()
    def tokens(images):
        values = (np.array(images) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
        pixels = torch.from_numpy(values.astype(np.float32)).permute(0, 3, 1, 2)
        return model(pixel_values=pixels).last_hidden_state.numpy()

    return tokens


def opened(path):
    return np.asarray(Image.open(path).convert("RGB").resize((224, 224), Image.Resampling.BICUBIC))


def classifier(features, labels):
    return LogisticRegression(class_weight="balanced", max_iter=1000).fit(features, labels)


if __name__ == "__main__":
    folder, tokens = Path(sys.argv[1]), network()
    files = sorted(folder.glob("*/*/*"))
    batches = (files[start : start + BATCH] for start in range(0, len(files), BATCH))
    features = np.concatenate([tokens(list(map(opened, batch)))[:, 0].copy() for batch in batches])
    np.savez(sys.argv[2], files=[str(file) for file in files], features=features)
