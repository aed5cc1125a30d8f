"""Choosing the kind of model that the settings and the labels ask for, and training it."""

import numpy as np

from selftaught.compute.blocks import LOCAL, Rows, gather
from selftaught.config.params import Params
from selftaught.core.arrays import Floats, Integers
from selftaught.core.errors import listing
from selftaught.core.progress import reported
from selftaught.dataset.sets import LabeledSet, Pool
from selftaught.features.look_alikes import LookAlikes
from selftaught.features.store import FeatureStore
from selftaught.features.tokens import Tokens
from selftaught.heads.each_class import Ridges
from selftaught.heads.head import Mapper
from selftaught.heads.learner import Trained, things_among
from selftaught.heads.repeats import RepeatFinder, are_repeats
from selftaught.pipeline.classifier import learner_for
from selftaught.pipeline.inspection import train_inspection
from selftaught.pipeline.marks import THOROUGH, Marked, usual_places, with_marks
from selftaught.pipeline.tagging import train_each_class


def lacking(train: LabeledSet, params: Params) -> str:
    """The labels without which there can be no model, if any."""
    names = train.classes.tolist()
    has = f"only those of {listing(names)}" if names else "none"
    if params.normal is not None:
        is_enough, needed = params.normal in names, f"labels of {params.normal}, the normal_class"
    elif train.has_several:
        if names and not (np.any(train.states == 0) or len(train.marks)):
            return "needs images that lack a class, and every label says that its image has it"
        is_enough, needed = bool(names), "labels of a class"
    else:
        is_enough, needed = len(names) > 1, "labels of two classes or more"
    return "" if is_enough else f"needs {needed}, and there are {has}"


def train_head(
    store: FeatureStore, pool: Pool, train: LabeledSet, look_alikes: LookAlikes, params: Params
) -> Trained:
    if params.normal is not None:
        return train_inspection(store, pool, train, look_alikes, params)
    found, things = None, train.groups
    if train.has_several or len(train.marks):
        things = things_among(look_alikes, train.rows, pool, params.seed)
    if len(train.marks) or (train.has_several and isinstance(store.encoder.source, Tokens)):
        usual = usual_places(store, pool, params.seed)
        found = Marked(store, train, usual, params.seed, THOROUGH).fit(things)
    if train.has_several:
        ridges = Ridges(store.of(train.rows), train.states, params.softmax_weight_decay)
        return train_each_class(ridges, things, found)

    opinions = RepeatFinder(store.of, look_alikes, train).in_training
    repeats = opinions if are_repeats(opinions) else None
    trained = learner_for(store, pool, train, params).train(params.seed, repeats)
    return with_marks(trained, train.labels, *found) if found else trained


def head_rows(store: FeatureStore, mapper: Mapper | None, rows: Integers) -> Floats:
    """What a head is given for some stored images."""
    if not (mapper and len(rows)):
        return store.of(rows)

    def levels(one: Rows) -> Floats:
        (image,) = one.read()
        return mapper.levels(mapper.maps(store.encoder.local(image), image))[None]

    blocks = LOCAL.map(levels, store.images.pixels[rows].blocks(1))
    return np.hstack([store.of(rows), gather(reported("maps", blocks, len(rows)), len(rows))])
