"""`selftaught.fit`: the steps of the seven stages, with no project."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from traceback import clear_frames
from typing import Any

from selftaught.core import paths
from selftaught.core.dask_cluster import available_workers
from selftaught.core.errors import UserError, itemised, warn
from selftaught.core.params import Params
from selftaught.core.progress import progress
from selftaught.core.storage import save_arrays, save_blocks, save_json, save_text
from selftaught.core.user_cache import pile_folder
from selftaught.dataset.catalog import Catalog, Collection
from selftaught.dataset.collector import Collector
from selftaught.dataset.sets import Pool
from selftaught.dataset.sources import view_for
from selftaught.dataset.split import Split
from selftaught.dataset.user_rows import split_images, training_keys
from selftaught.features.autoencoder_inputs import fit_inputs, training_settings
from selftaught.features.encoder import Encoder
from selftaught.features.sources import saved_source
from selftaught.inference.model import Model, open_model, save_model
from selftaught.inference.python_inputs import Images, listed
from selftaught.inference.training import trained_model
from selftaught.io.images.view import View
from selftaught.method import autoencoder_training
from selftaught.pipeline.autoencoder import training_metrics
from selftaught.pipeline.classifier import model_view, report_fit
from selftaught.pipeline.evaluating import TrainedRun, with_baselines
from selftaught.pipeline.extracting import extract_features
from selftaught.pipeline.imported_rows import imported_rows
from selftaught.pipeline.kept_outputs import (
    discard_the_rest,
    has_features,
    has_images,
    images_key,
    keep_features,
    keep_images,
)
from selftaught.pipeline.outputs import Outputs
from selftaught.pipeline.python_data import Labels, pile_name, surveyed
from selftaught.pipeline.python_wording import python_wording, reworded
from selftaught.pipeline.survey import Survey
from selftaught.tasks import task_for


def fit(images: Images, labels: Labels | None = None, **parameters: Any) -> Model:
    """Train a model to sort, inspect, count or outline, and test it on images it has not seen.

    The model is the one that `selftaught init` and `dvc repro` would make. Features are kept in
    the user's cache, so another fit on the same images is quick.

    Args:
        images: A folder, in which folders may name the classes, or a file of arrays. Or an array
            (n, height, width) or (n, height, width, channels). Or a list of paths, arrays, Pillow
            images, open files or their bytes. Images without a label help to learn features.
        labels: The path of anything that `selftaught labels import` reads, or a list of paths. Or
            a data frame with such a table's columns. Or a mapping from file name to label. Or a
            sequence in the images' order. A label is a class, a list of classes, or None.
        **parameters: Those of params.yaml, such as `count=True`, `normal_class="good"` or
            `test_fraction=0`, which replace the choices that `init` would make. Also the answers
            to an import's questions: `several_labels`, `file_column`, `label_column`, `na` and
            `skip_unmatched`.

    Returns:
        The model. Printing it tells what it does and how well, and `figures` has the numbers.

    Raises:
        ValueError: For bad input, or a question. The message names the argument that answers it.
    """
    with _workplace(images) as (images, outputs), python_wording():
        survey, params = surveyed(images, labels, parameters)
        survey.propose_task(params)
        task = task_for(params)

        split = _split(survey, _fetch(outputs, survey, params), params)
        train, test = split.labeled_sets()
        pool = _save_pool(outputs, split)
        if lack := task.missing_labels(train, params):
            raise UserError(f"labels: a model {lack}.")

        _learn_features(outputs, params)

        data = task.data(outputs.load_feature_data(params), train)
        view = model_view(outputs, train, params)
        model, fitted = trained_model(task, data, view, training_keys(split, pool, params))
        report_fit(outputs, fitted)

        return _with_figures(model, TrainedRun(model.predictor, data, test, outputs))


def fit_encoder(images: Images, **parameters: Any) -> tuple[View, Encoder, dict[str, Any]]:
    """Run the first five stages, which need no label. Return how the encoder sees an image, the
    encoder, and the autoencoder's metrics."""
    with _workplace(images) as (images, outputs), python_wording():
        survey, params = surveyed(images, None, parameters)
        _save_pool(outputs, _split(survey, _fetch(outputs, survey, params), params))
        _learn_features(outputs, params)
        source = saved_source(outputs.load_arrays(paths.SOURCE), None)  # it adds to no cache
        encoder = outputs.load_store(source, paths.LEARNED).encoder
        return View.from_arrays(outputs.load_arrays(paths.VIEW)), encoder, _metrics(outputs)


@contextmanager
def _workplace(images: Images) -> Iterator[tuple[Images, Outputs]]:
    """Yield the images in a form that can be read twice, and a place in the user's cache."""
    items = listed(images)
    is_single = len(items) == 1 and items[0] is images
    with pile_folder(pile_name(items)) as folder, paths.lasting_in(folder):
        outputs = Outputs(folder / "run")
        try:
            yield images if is_single else items, outputs
        except KeyboardInterrupt as interrupt:
            # A notebook keeps the traceback, whose variables would keep BLAS at one thread.
            clear_frames(interrupt.__traceback__)
            raise
        finally:
            discard_the_rest(outputs)


def _fetch(outputs: Outputs, survey: Survey, params: Params) -> Collection:
    """Stage 1: decode the images into one array on disk, unless an earlier fit has left that."""
    key = images_key(survey.sources, view_for(params))
    if not has_images(outputs, key):
        collector = Collector(survey.sources, view_for(params), paths.cache())
        with closing(collector.blocks()) as blocks:  # an interrupt ends its processes at once
            save_blocks(outputs / paths.IMAGES, blocks)
        save_arrays(outputs / paths.CATALOG, vars(collector.catalog()))
        save_blocks(outputs / paths.IDS, [collector.ids])
        save_arrays(outputs / paths.VIEW, collector.view.arrays())
        save_text(outputs / paths.SKIPPED, "\n".join(collector.skipped))
        keep_images(outputs, key)
    if skipped := (outputs / paths.SKIPPED).read_text("utf-8").splitlines():
        warn(itemised(f"Skipped {len(skipped):,} unreadable files:", skipped))
    return Collection(Catalog(**outputs.load_arrays(paths.CATALOG)), outputs.load_images().ids)


def _split(survey: Survey, collection: Collection, params: Params) -> Split:
    """Stage 2: choose the unlabeled, the training and the test images."""
    rows = imported_rows(survey, collection, params.several_labels)
    split = split_images(collection, rows, params)
    split.labels.require_one_spelling()
    return split


def _save_pool(outputs: Outputs, split: Split) -> Pool:
    pool = split.pool()
    save_arrays(outputs / paths.UNLABELED, vars(pool))
    for note in split.remarks():
        warn(reworded(note))
    return pool


def _learn_features(outputs: Outputs, params: Params) -> None:
    """Stages 3 to 5, unless an earlier fit has left their results."""
    if not has_features(outputs, params):
        _fit_preprocessing(outputs, params)
        _train_autoencoder(outputs, params)
        extract_features(outputs, outputs.load_weights(), params)
        keep_features(outputs, params)


def _fit_preprocessing(outputs: Outputs, params: Params) -> None:
    pool = outputs.load_pool()
    images, tiles = outputs.load_pixels(pool.rows), outputs.load_pixels(pool.patch_rows)
    outputs.save_inputs(fit_inputs(images, tiles, params, paths.cache()))


def _train_autoencoder(outputs: Outputs, params: Params) -> None:
    inputs = outputs.load_inputs(outputs.load_source(), outputs.load_pool())
    settings = training_settings(params, inputs.need_linear_decoder)
    steps = settings.warmup_steps + settings.max_iter
    with available_workers() as workers, progress("training", steps) as report:
        result = autoencoder_training.train(
            inputs.rows,
            settings,
            workers=workers,
            on_step=lambda state: report(len(state.curve), f"J = {state.curve[-1]:.4f}"),
        )
    save_arrays(outputs / paths.AUTOENCODER, result.weights.arrays())
    save_json(outputs / paths.TRAINING, training_metrics(result, inputs.rows, settings))


def _with_figures(model: Model, run: TrainedRun) -> Model:
    """Stage 7: return the model as its file gives it, with its figures and their summary."""
    figures = run.figures()
    figures = with_baselines(figures, run.baselines(figures))
    purpose = f"This model looks at a picture and {run.task.purpose(run.predictor)}"
    save_model(run.outputs / paths.MODEL, model)
    return replace(
        open_model(run.outputs / paths.MODEL, paths.cache()),
        figures=figures | _metrics(run.outputs),
        description=reworded(f"{purpose}\n{run.task.summary(figures).text()}"),
    )


def _metrics(outputs: Outputs) -> dict[str, Any]:
    return dict(json.loads((outputs / paths.TRAINING).read_bytes()))
