"""Train the sparse autoencoder on the unlabeled images."""

from pathlib import Path

from selftaught.autoencoder import diagnostics
from selftaught.autoencoder.checkpoint import Checkpoint
from selftaught.autoencoder.training import State, train
from selftaught.compute.dask_cluster import available_workers
from selftaught.config import paths
from selftaught.config.params import Params
from selftaught.core.errors import warn
from selftaught.core.progress import progress
from selftaught.core.storage import save_arrays, save_csv, save_json
from selftaught.pipeline.autoencoder import training_settings
from selftaught.pipeline.outputs import load_inputs, load_pool, load_source
from selftaught.pipeline.stage import checkpoint_path, run_stage


def main(params: Params) -> None:
    inputs = load_inputs(load_source(), load_pool())
    settings = training_settings(params, inputs.need_linear_decoder)
    data = [paths.IMAGES, paths.UNLABELED, paths.SOURCE, paths.PREPROCESSING]
    checkpoint = Checkpoint(checkpoint_path(), settings, data, code=[Path(__file__)])

    steps = params.warmup_steps + params.max_iter
    with available_workers() as workers, progress("training", steps) as report:

        def on_step(state: State) -> None:
            report(len(state.curve), f"J = {state.curve[-1]:.4f}")
            checkpoint.save_if_due(state)

        result = train(
            inputs.rows, settings, workers=workers, resume=checkpoint.load(), on_step=on_step
        )

    metrics = diagnostics.metrics(result, inputs.rows, settings)
    if metrics["dead_units"] == params.hidden_size:
        warn("No unit responds to its input. Lower weight_decay, or train for longer.")
    save_arrays(paths.AUTOENCODER, result.weights.arrays())
    save_json(paths.TRAINING, metrics)
    save_json(
        paths.METRICS / "autoencoder.json", {key: metrics[key] for key in diagnostics.HEADLINE}
    )
    curve = [(step, round(J, 4)) for step, J in enumerate(result.curve, 1)]
    save_csv(paths.PLOTS / "training_curve.csv", ("step", "J"), curve)
    histogram = diagnostics.activation_histogram(result.cost.rho_hat)
    save_csv(paths.PLOTS / "mean_activations.csv", ("mean_activation", "units"), histogram)
    checkpoint.remove()
    print(diagnostics.summary(result))


if __name__ == "__main__":
    run_stage(main)
