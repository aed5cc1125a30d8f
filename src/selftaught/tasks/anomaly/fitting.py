"""Fitting an anomaly detector, from the labels of good parts and of any defects."""

from collections.abc import Sequence

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers, ranks_in_class
from selftaught.core.blocks import Rows
from selftaught.core.errors import itemised
from selftaught.method.ridge import RidgeTrainer
from selftaught.tasks.anomaly.bank_builder import BankBuilder
from selftaught.tasks.anomaly.defect_classifier import fit_with_casts
from selftaught.tasks.anomaly.normal_model import GAIN, NormalModel, Outlier, fit_without_outliers
from selftaught.tasks.anomaly.predictor import (
    NEVER,
    ODD,
    AnomalyDetector,
    defect_margins,
    naming_features,
)
from selftaught.tasks.anomaly.products import GroupedImages, grouped_images, product_centres
from selftaught.tasks.anomaly.scoring import Product, spot_of
from selftaught.tasks.anomaly.thresholds import robust_scale
from selftaught.tasks.training_data import Effort, Fitted, TrainingData

SHARES = {Effort.THOROUGH: 1.0, Effort.QUICK: 0.15}
ENOUGH_GOOD = 60  # with fewer good labels, pseudo-normal images of the pile help
MOST_PSEUDO_NORMAL = 120
FEWEST_FOR_THRESHOLD = 4  # groups. With fewer, the pile's most normal third is taken
MOST_DEFECTS = 600  # images that teach their names, taken from each class in turn
LEAD_SPREAD, LEAST_LEAD_SPREAD = 1.0, 0.25
FAINT_SIMILARITY, LAXITY = 0.2, 0.7


def normal_model_of(data: TrainingData, effort: Effort) -> tuple[NormalModel, list[Outlier]]:
    """Return the normal model of the labeled good parts alone, and their outliers. A defect's label
    does not change it, so it is kept between fits."""
    feature_data, train = data.feature_data, data.train
    rows = train.rows[train.classes[train.labels] == data.params.normal]
    key = rows.tobytes(), np.intersect1d(rows, train.checked).tobytes()
    kept = feature_data.kept.get(effort)
    if kept is None or kept[0] != key:
        builder = BankBuilder(feature_data, SHARES[effort])
        centres = product_centres(feature_data, rows)
        good = grouped_images(feature_data, rows, centres)
        kept = key, fit_without_outliers(builder, centres, good, train.checked)
        feature_data.kept[effort] = kept
    normal_model, outliers = kept[1]
    return normal_model, outliers


def fit(data: TrainingData, effort: Effort) -> Fitted:
    """Fit the memory banks, the defect classifier and the thresholds, and cross-validate them."""
    store, train, params = data.store, data.train, data.params
    classes = list(dict.fromkeys([*train.classes.tolist(), ODD]))
    normal = classes.index(params.normal)
    builder = BankBuilder(data.feature_data, SHARES[effort])
    normal_model, outliers = normal_model_of(data, effort)
    pseudo_normal = _pseudo_normal_rows(data, builder, normal_model)

    # The classifier learns from the trusted good parts, the defects, and the pseudo-normal images.
    good = np.flatnonzero(np.isin(train.rows, normal_model.good.rows))
    defects = np.flatnonzero(train.labels != normal)
    in_turns = np.argsort(ranks_in_class(train.labels[defects], params.seed), kind="stable")
    held = np.append(good, defects[in_turns[: builder.scaled(MOST_DEFECTS)]])
    rows = np.append(train.rows[held], pseudo_normal)
    labels = np.append(train.labels[held], np.full(len(pseudo_normal), normal))
    of_good, of_defects, of_pile = (
        slice(len(good)),
        slice(len(good), len(held)),
        slice(len(held), None),
    )
    parts = grouped_images(data.feature_data, rows, normal_model.centres)
    if len(pseudo_normal):
        normal_model = NormalModel.of(
            builder, normal_model.centres, parts.subset(of_good), parts.subset(of_pile)
        )
    scored = normal_model.scored + normal_model.score(builder, rows[of_defects])
    all_maps = [each.maps for each in scored] + normal_model.pseudo_normal_maps
    centre = normal_model.banks[0].centre
    spots = np.array([spot_of(maps.top_patches, maps.top_scores, centre) for maps in all_maps])
    X = naming_features(store.encoder.named(store.of(rows))["whole"], spots)
    trainer = RidgeTrainer(len(classes), params.softmax_weight_decay)
    casts = np.array([maps.cast for maps in all_maps])
    classifier, scores = fit_with_casts(X, casts, labels, parts.groups, normal, trainer)
    lead = defect_margins(scores, normal, len(classes))
    products = _products(normal_model, lead[of_good], lead[of_defects], params.false_alarms)

    is_own_group = parts.groups[:, None] == parts.groups[of_defects]
    nearest = np.where(is_own_group, -1, spots @ spots[of_defects].T).max(axis=1, initial=-1)
    min_similarity = _min_similarity(
        nearest[of_defects], labels[of_defects], parts.groups[of_defects]
    )
    each_product = [normal_model.good.subset(own) for own in normal_model.members]
    n_groups = min(len(set(own.fewest)) for own in each_product)
    can_promise = all(map(_can_promise, each_product))
    promised = max(params.false_alarms, 1 / (n_groups + 1)) if can_promise else 1
    detector = AnomalyDetector(
        np.array(classes),
        normal_model.banks,
        products,
        classifier,
        normal=normal,
        odd=classes.index(ODD),
        limit=1.0,
        defect_spots=spots[of_defects],
        min_similarity=min_similarity,
        n_groups=n_groups,
        promised=promised,
    )

    own = [(products[each.product], each) for each in scored]
    anomaly_scores = np.array(
        [product.score(each.maps, each.cells)[0].max() for product, each in own]
    )
    needed = np.array([product.lead for product, _ in own])
    is_known = nearest[: len(held)] >= min_similarity
    left_out = detector.decided(scores[: len(held)], anomaly_scores, needed, is_known)
    return Fitted(detector, held, left_out, _notes(data, normal_model, outliers))


def thresholds_by_rate(data: TrainingData, rates: Sequence[float]) -> list[float]:
    """Return the anomaly score above which each rate of false alarms would reject a part, on the
    scale of today's detector. It is an estimate, since a new fit also chooses other pseudo-normal
    images, and it averages over the products."""
    builder = BankBuilder(data.feature_data, SHARES[Effort.THOROUGH])
    model, _ = normal_model_of(data, Effort.THOROUGH)
    if len(pseudo_normal := _pseudo_normal_rows(data, builder, model)):
        count = len(model.good.rows)
        rows = np.append(model.good.rows, pseudo_normal)
        parts = grouped_images(data.feature_data, rows, model.centres)
        sides = parts.subset(slice(count)), parts.subset(slice(count, None))
        model = NormalModel.of(builder, model.centres, *sides)
    today = np.mean(model.limits(data.params.false_alarms))
    return [float(np.exp(GAIN * (np.mean(model.limits(rate)) - today))) for rate in rates]


def _can_promise(good: GroupedImages) -> bool:
    """A single part cannot be left out, and nor were those that may be one."""
    fewest = len(set(good.fewest))
    return fewest > 1 and len(set(good.groups)) < 2 * fewest


def _products(
    normal_model: NormalModel, of_good: Floats, of_defects: Floats, rate: float
) -> list[Product]:
    """Return each product with its threshold, from the left-out defect margins.

    Looking like a labeled defect is one more way to be rejected, under the same limit. Where the
    defects stand well apart, the bar lies halfway to them, and costs none of the rate.
    """
    median, spread, bar = NEVER, 1.0, NEVER
    if len(of_defects):
        median, spread = robust_scale(
            of_good, normal_model.good.groups, LEAD_SPREAD, LEAST_LEAD_SPREAD
        )
        bar = (median + float(np.quantile(of_defects, 0.1))) / 2
    limits = normal_model.limits(
        rate, np.where(of_good > bar, (of_good - median) / spread, -np.inf)
    )
    pairs = zip(normal_model.scales, limits, strict=True)
    return [scale.product(limit, max(bar, median + spread * limit)) for scale, limit in pairs]


def _pseudo_normal_rows(
    data: TrainingData, builder: BankBuilder, normal_model: NormalModel
) -> Integers:
    """Return the rows of the unlabeled images that the labeled good parts vouch for."""
    pool, seed = data.feature_data.pool, data.params.seed
    pile = Rows(np.setdiff1d(pool.labelable_rows(seed), data.train.rows))
    if np.sum(data.train.classes[data.train.labels] == data.params.normal) >= ENOUGH_GOOD:
        return np.empty(0, int)
    rows = pile.sample(builder.scaled(MOST_PSEUDO_NORMAL), seed).read()
    scored = normal_model.score(builder, rows)
    if len(set(normal_model.good.groups)) < FEWEST_FOR_THRESHOLD:
        return np.sort(rows[np.argsort([each.level for each in scored])[: len(rows) // 3]])
    limits = normal_model.limits(data.params.false_alarms)
    return np.compress([each.level <= limits[each.product] for each in scored], rows)


def _min_similarity(left_out: Floats, labels: Integers, groups: Array) -> float:
    """Return the least cosine between a defect of a known kind and a labeled one."""
    if not len(labels):
        return NEVER
    examples = len(set(zip(labels.tolist(), groups.tolist(), strict=True)))
    has_examples = examples >= 3 * len(set(labels))
    return LAXITY * float(np.quantile(left_out, 0.05)) if has_examples else FAINT_SIMILARITY


def _notes(data: TrainingData, normal_model: NormalModel, outliers: list[Outlier]) -> list[str]:
    names = dict(zip(data.train.rows.tolist(), data.train.names, strict=True))
    notes = []
    members = normal_model.members
    if len(members) > 1:
        kinds = [
            f"{len(own):,} like {names[normal_model.good.rows[own[0]]].decode()}" for own in members
        ]
        heading = f"The good parts are of {len(kinds)} products or views, each with its own limit:"
        notes.append(itemised(heading, kinds))
    if outliers:
        heading = (
            f"{len(outliers):,} of the good parts are far odder than the rest, and are set "
            "aside.\n`selftaught suspects --maps DIR` shows why, and so does the page's Review. "
            "Correct their\nlabels, or say there that they are right:"
        )
        notes.append(itemised(heading, [names[each.row].decode() for each in outliers], 10))
    return notes
