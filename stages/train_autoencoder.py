"""Train the sparse autoencoder on the unlabeled images."""

from selftaught.core import paths
from selftaught.core.params import Params
from selftaught.core.storage import save_arrays
from selftaught.features.autoencoder_inputs import training_settings
from selftaught.method.autoencoder import Objective
from selftaught.method.autoencoder_training import train
from selftaught.pipeline.outputs import outputs
from selftaught.project.stages.autoencoder import report_training, supervised
from selftaught.project.stages.running import run_stage


def main(params: Params) -> None:
    inputs = outputs.load_inputs(outputs.load_source(), outputs.load_pool())
    X = inputs.rows  # a row for each unlabeled image
    # Objective.cost returns J and its gradient:
    # J = ‖X̂ − X‖² / 2m  +  λ/2 (‖W1‖² + ‖W2‖²)  +  β Σⱼ KL(ρ ‖ ρ̂ⱼ)
    settings = training_settings(params, inputs.need_linear_decoder, Objective)
    with supervised(settings, __file__) as options:
        result = train(X, settings, **options)  # checks J's gradient, then minimises J
        save_arrays(paths.AUTOENCODER, result.weights.arrays())  # W1, b1, W2 and b2

    report_training(result, X, settings)


if __name__ == "__main__":
    run_stage(main)
