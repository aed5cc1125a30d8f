"""Models of any task, trained in this process on images that are at hand."""

from dataclasses import replace

import numpy as np

from selftaught.core.blocks import Rows
from selftaught.core.params import Params
from selftaught.dataset.sets import LabeledSet, Pool
from selftaught.dataset.sources import view_for
from selftaught.features.autoencoder_inputs import fit_inputs, training_settings
from selftaught.features.backbone.dinov2 import unquantized
from selftaught.features.backbone.network import Backbone
from selftaught.features.fitting import fit_features
from selftaught.features.near_duplicates import NearDuplicates
from selftaught.features.store import StoredImages
from selftaught.inference.training import trained_model
from selftaught.io.images.originals import Original
from selftaught.method.autoencoder_training import train
from selftaught.tasks import task_for
from selftaught.tasks.training_data import FeatureData
from tests.helpers import PILE
from tests.support.washers import washer

SMALL = {"hidden_size": 16, "warmup_steps": 20, "max_iter": 0, "patch_count": 2000, "pool_grid": 2}
SMALL |= {"color": True, "prepare": "none"}
RIDGE = {"classifier": "ridge", "softmax_weight_decay": 3e-3}


def washers(defects, first=0):
    """Their pictures, and each one's marks as a class's name and an x and y from 0 to 1."""
    drawn = [washer(first + number, own) for number, own in enumerate(defects)]
    marks = [[(name, *np.divide(at, p.size)) for name, at in own.items()] for p, own in drawn]
    return [np.asarray(picture.convert("RGB")) for picture, _ in drawn], marks


def labeled(names, marks=(), several=False):
    """The first images. `names` has a list of classes for each."""
    rows, classes = np.arange(len(names)), sorted({name for own in names for name in own})
    states = np.array([np.isin(classes, own) for own in names], np.int8)
    boxes = [(r, classes.index(n), x, y, 0, 0) for r, own in enumerate(marks) for n, x, y in own]
    plain = LabeledSet(rows, states.argmax(axis=1), np.array(classes), rows.astype(bytes), rows)
    plain = replace(plain, marks=np.reshape(boxes, (-1, 6)))
    return replace(plain, states=states) if several else plain


def lesson_from(pictures, labels, cache=None, in_floats=False, **settings):
    """Its task, the lesson and the view."""
    classifier = {} if settings.get("count") or settings.get("outline") else RIDGE
    params = Params(**PILE | SMALL | classifier | settings)
    task, view, rows = task_for(params), view_for(params), np.arange(len(pictures))
    pixels = Rows(np.concatenate([view(picture[None]) for picture in pictures]))
    inputs = fit_inputs(pixels, pixels, params, cache)
    if in_floats and params.backbone:
        backbone = Backbone(unquantized(inputs.source.backbone.arrays))
        inputs = replace(inputs, source=replace(inputs.source, backbone=backbone))
    weights = train(inputs.rows, training_settings(params, inputs.need_linear_decoder)).weights
    pool = Pool(rows, rows, rows, rows[:0], rows[:0])
    originals = [Original.of_pixels(picture, view.channels) for picture in pictures]
    images = StoredImages(pixels, rows.astype(np.uint64), originals.__getitem__)
    store = fit_features(images, pool, inputs, weights, params)
    alikes = NearDuplicates(inputs.source, pixels, rows, rows[:0], np.empty(0))
    feature_data = FeatureData(task.prepared(store, pool, params), pool, alikes, params)
    return task, task.data(feature_data, labels), view


def model_from(*arguments, **settings):
    return trained_model(*lesson_from(*arguments, **settings))[0]


def with_few_crops(monkeypatch):
    """Return the settings for a test that reads no magnification. Most of a fit's time goes into
    the crops that teach that."""
    for module in ("counting.training_images", "segmentation.fitting"):
        monkeypatch.setattr(f"selftaught.tasks.{module}.CROPS", 2)
    return {"magnification": 1.0}
