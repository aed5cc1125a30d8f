"""Encode the images: their features are `hidden_layer` of method/autoencoder.py."""

from selftaught.core.params import Params
from selftaught.pipeline.extracting import extract_features
from selftaught.pipeline.outputs import outputs
from selftaught.project.stages.running import run_stage


def main(params: Params) -> None:
    weights = outputs.load_weights()
    # A = sigmoid(X W1ᵀ + b1). The decoder, W2 and b2, is of no more use.
    # The same is done with random weights: the baseline that shows what training earns.
    extract_features(outputs, weights, params)


if __name__ == "__main__":
    run_stage(main)
