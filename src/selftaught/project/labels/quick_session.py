"""A session on a sample of the pile, with features that are quick to learn, so that labelling can
start while the pipeline works through the rest. Only its labels, and the cache, outlast it."""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, zip_longest

import numpy as np

from selftaught.active_learning.pile import Pile
from selftaught.active_learning.share import WHOLE, Share
from selftaught.core import paths
from selftaught.core.arrays import Bytes
from selftaught.core.blocks import LOCAL, Rows
from selftaught.core.params import Params
from selftaught.dataset.catalog import Collection, originals_of
from selftaught.dataset.collector import Collector
from selftaught.dataset.row_matching import Resolver
from selftaught.dataset.sources import open_sources, view_for
from selftaught.dataset.user_rows import UserRows, split_images
from selftaught.features.autoencoder_inputs import fit_inputs, new_source, training_settings
from selftaught.features.fitting import fit_features
from selftaught.features.near_duplicates import NearDuplicates
from selftaught.features.store import StoredImages
from selftaught.features.token_source import TokenSource
from selftaught.io.annotations.label_rows import label_rows, label_table
from selftaught.io.csv_table import read_text
from selftaught.io.images.listing import NO_LABEL, Listing, listing_of
from selftaught.io.images.source import Source
from selftaught.io.images.stack import Entry, Picture
from selftaught.io.images.view import View
from selftaught.io.name_matching import NameMatcher
from selftaught.method.autoencoder_training import train
from selftaught.project.labels.session import Session, known_rows
from selftaught.project.labels.store import LabelStore
from selftaught.tasks import task_for
from selftaught.tasks.training_data import FeatureData

SECONDS = 20  # for reading images and running the backbone
CHUNK, MOST_IMAGES = 40, 1000
FEWEST_IMAGES = 100  # a smaller pile is quick enough as it is


def sample_session(params: Params, share: Share = WHOLE) -> tuple[Session, View] | None:
    """Return such a session, and the view in which its images were read.

    There is none where a sample would not help: for a small pile, and for arrays.
    """
    sources = open_sources(params)
    entries = list(chain(*(source.entries for source in sources)))
    if len(entries) < FEWEST_IMAGES or not all(isinstance(e, Picture) for e in entries):
        return None
    listing, params = listing_of(sources), _hurried(params)
    chosen = np.sort(_affordable(sources[0], entries, _order(listing, params.seed), params))
    collector, pixels = _collected(sources[0], [entries[entry] for entry in chosen], params)
    readable = set(chain(*(source.entries for source in collector.sources)))
    chosen = chosen[[entries[entry] in readable for entry in chosen]]

    whole = collector.catalog()
    names = {
        "roots": listing.roots,
        "files": listing.files[chosen],
        "origins": listing.origins[chosen],
    }
    collection = Collection(replace(whole, **names), collector.ids)
    ids = np.zeros(len(entries), np.uint64)
    ids[chosen] = collection.ids
    labels = LabelStore(Resolver(listing, ids), params.several_labels)
    groups = known_rows(labels.rows(), labels.resolver, collection).groups
    pool = split_images(collection, UserRows(groups=groups), params).pool()
    inputs = fit_inputs(pixels[pool.rows], pixels[pool.rows], params, paths.cache())
    weights = train(inputs.rows, training_settings(params, inputs.need_linear_decoder)).weights
    images = StoredImages(pixels, collector.ids, originals_of(whole, collector.view, pixels))
    store = fit_features(images, pool, inputs, weights, params)
    store = task_for(params).prepared(store, pool, params)

    alikes = NearDuplicates(inputs.source, pixels, pool.rows, pool.rows[:0], np.empty(0))
    pile = Pile(FeatureData(store, pool, alikes, params), collection)
    return Session(pile, labels, share), collector.view


def _hurried(params: Params) -> Params:
    changes = {
        "labeled_classes": None,
        "unlabeled_classes": None,
        "labels_per_class": None,
        "split_method": "by_content",
        # The source's own test set is left out of the sample, and so is its only test set.
        "test_fraction": params.test_fraction * (params.split_method == "by_content"),
        "patch_count": min(params.patch_count, 10_000),
        "warmup_steps": min(params.warmup_steps, 60),
        "max_iter": 0,
        "landmarks": 0,
        "invariance": False,
    }
    return params.model_copy(update=changes)


def _order(listing: Listing, seed: int) -> list[int]:
    """At random, but with every other image a labeled one, so that the classes are known."""
    names = NameMatcher(listing)
    has_label = listing.labels != NO_LABEL
    for row in label_rows(label_table(paths.LABELS, read_text(paths.LABELS))):
        has_label[names.entries(row.file)] = True
    order = np.random.default_rng(seed).permutation(np.flatnonzero(~listing.is_test))
    pairs = zip_longest(order[~has_label[order]].tolist(), order[has_label[order]].tolist())
    return [entry for entry in chain(*pairs) if entry is not None][:MOST_IMAGES]


def _affordable(
    source: Source, entries: Sequence[Entry], order: list[int], params: Params
) -> list[int]:
    """As many as can be put in the cache in time."""
    deadline, features = time.monotonic() + SECONDS, new_source(params, paths.cache())
    for start in range(0, len(order), CHUNK):
        if start >= FEWEST_IMAGES / 2 and time.monotonic() > deadline:
            return order[:start]
        pixels = _collected(source, [entries[e] for e in order[start : start + CHUNK]], params)[1]
        if isinstance(features, TokenSource):
            images: Bytes = pixels.read()
            list(LOCAL.map(features.backbone.tokens, images))
    return order


def _collected(source: Source, entries: Sequence[Entry], params: Params) -> tuple[Collector, Rows]:
    sources = [replace(source, entries=entries)]
    collector = Collector(sources, view_for(params), paths.cache())
    return collector, Rows(np.concatenate(list(collector.blocks())))
