"""Measure the model beside its baselines, and write the results."""

from selftaught.autoencoder.weights import Weights
from selftaught.core.storage import load_arrays, save_json
from selftaught.evaluation.report import Examiner, baselines
from selftaught.evaluation.results import save_tables, summary
from selftaught.evaluation.scores import Predictions
from selftaught.labels.sets import LabeledSet
from selftaught.model import load_softmax
from selftaught.plots.report import plot_autoencoder, plot_report
from selftaught.project import paths
from selftaught.project.outputs import load_inputs, load_pool, load_source, load_store
from selftaught.project.params import Params
from selftaught.project.stage import run_stage, stored_images
from selftaught.workflow.classifier import trainer_for


def main(params: Params) -> None:
    train, test = (LabeledSet(**load_arrays(path)) for path in (paths.TRAIN, paths.TEST))
    held_out, softmax = load_arrays(paths.HELD_OUT), load_softmax(load_arrays(paths.MODEL))
    source, pool, images = load_source(), load_pool(), stored_images()
    learned, untrained = (load_store(source, files) for files in (paths.LEARNED, paths.UNTRAINED))

    trainer = trainer_for(params, len(train.classes))
    examiner = Examiner(images, learned.of, baselines(learned, untrained), trainer, params.seed)
    cross_validated = Predictions(train.part(held_out["places"]), held_out["probabilities"])
    report = examiner.report(softmax, train, test, cross_validated)

    counts = {"n_train": len(train), "n_test": len(test), "n_unlabeled": len(pool.rows)}
    metrics = {name: round(share, 6) for name, share in report.metrics.items()} | counts
    save_json(paths.EVALUATION, metrics)
    save_tables(report, paths.PREDICTIONS, paths.PLOTS)
    plot_report(paths.PLOTS, report, images, params.spread_labels)
    inputs, weights = load_inputs(source, pool), Weights.of(**load_arrays(paths.AUTOENCODER))
    plot_autoencoder(paths.PLOTS, weights, inputs, learned, pool, softmax, train.classes)
    print(summary(metrics))


if __name__ == "__main__":
    run_stage(main)
