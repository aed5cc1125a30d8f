"""From the labels of good parts, and of any defects, to a model that inspects."""

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers, ranks_in_class
from selftaught.core.blocks import Rows
from selftaught.core.errors import itemised
from selftaught.method.ridge import RidgeTrainer
from selftaught.tasks.anomaly.bank_builder import BankBuilder
from selftaught.tasks.anomaly.defect_classifier import fit_with_casts
from selftaught.tasks.anomaly.normal_model import NormalModel, Outlier, fit_without_outliers
from selftaught.tasks.anomaly.predictor import (
    NEVER,
    ODD,
    AnomalyDetector,
    Product,
    colour_cast,
    defect_margins,
)
from selftaught.tasks.anomaly.products import grouped_images, product_centres
from selftaught.tasks.anomaly.thresholds import robust_scale
from selftaught.tasks.training_data import Effort, Fitted, TrainingData

SHARES = {Effort.THOROUGH: 1.0, Effort.QUICK: 0.15}
ENOUGH_GOOD, MOST_STAND_INS = (
    60,
    120,
)  # with fewer good labels, the pile helps to show what is usual
FEWEST_TO_JUDGE = 4  # things. With fewer, the third of the pile that is most like them stands in
MOST_DEFECTS, MOST_SPOTS = 150, 2000  # images that are scanned, and whose spots are kept
LEAD_SPREAD, LEAST_LEAD_SPREAD = 1.0, 0.25
FAINT_LIKENESS, LAXITY = 0.2, 0.7


def normal_model_of(data: TrainingData, effort: Effort) -> tuple[NormalModel, list[Outlier]]:
    """From the labeled good parts alone. A defect's label leaves it as it is, so it is kept."""
    feature_data, train = data.feature_data, data.train
    rows = train.rows[train.classes[train.labels] == data.params.normal]
    key = rows.tobytes(), np.intersect1d(rows, train.checked).tobytes()
    if (kept := feature_data.kept.get(effort)) is None or kept[0] != key:
        builder, centres = (
            BankBuilder(feature_data, SHARES[effort]),
            product_centres(feature_data, rows),
        )
        found = fit_without_outliers(
            builder, centres, grouped_images(feature_data, rows, centres), train.checked
        )
        kept = feature_data.kept[effort] = key, found
    standard, distrusted = kept[1]
    return standard, distrusted


def fit(data: TrainingData, effort: Effort) -> Fitted:
    store, train, params = data.store, data.train, data.params
    classes = list(dict.fromkeys([*train.classes.tolist(), ODD]))
    normal, builder = classes.index(params.normal), BankBuilder(data.feature_data, SHARES[effort])
    standard, distrusted = normal_model_of(data, effort)
    stand_ins = _stand_ins(data, builder, standard)

    # Names learn from every trusted label, and from the stand-ins as good parts.
    labeled = np.flatnonzero(~np.isin(train.rows, [each.row for each in distrusted]))
    rows = np.append(train.rows[labeled], stand_ins)
    labels = np.append(train.labels[labeled], np.full(len(stand_ins), normal))
    parts, guessed = (
        grouped_images(data.feature_data, rows, standard.centres),
        np.arange(len(labeled), len(rows)),
    )
    good, defects = (
        np.flatnonzero(np.isin(rows, standard.good.rows)),
        np.flatnonzero(labels != normal),
    )
    if len(guessed):
        standard = NormalModel.of(builder, standard.centres, parts.part(good), parts.part(guessed))
    in_turns = np.argsort(ranks_in_class(labels[defects], params.seed), kind="stable")
    held = np.append(good, defects[in_turns[: builder.scaled(MOST_DEFECTS)]])
    rated = standard.rated + standard.rate(builder, rows[held[len(good) :]])
    X, trainer = store.of(rows), RidgeTrainer(len(classes), params.softmax_weight_decay)
    casts = np.array([colour_cast(store.images.pixels.array[row]) for row in rows.tolist()])
    names, scores = fit_with_casts(X, casts, labels, parts.things, normal, trainer)
    lead = defect_margins(scores[held], normal)
    products = _products(standard, lead[: len(good)], lead[len(good) :], params.false_alarms)

    spots, kept = (
        store.encoder.named(X)["spot"],
        Rows(defects).sample(MOST_SPOTS, params.seed).read(),
    )
    cosines = np.where(
        parts.things[held, None] == parts.things[kept], -1, spots[held] @ spots[kept].T
    )
    nearest = cosines.max(axis=1, initial=-1)
    likeness = _likeness(nearest[len(good) :], labels[defects], parts.things[defects])
    each_product = [standard.good.part(own) for own in standard.members]
    things = min(len(set(own.fewest)) for own in each_product)
    # A single part cannot be left out, and nor were those that may be one.
    can_promise = all(len(set(own.things)) < 2 * len(set(own.fewest)) > 2 for own in each_product)
    promised = max(params.false_alarms, 1 / (things + 1)) if can_promise else 1
    detector = AnomalyDetector(
        np.array(classes), standard.banks, products, names,
        normal, classes.index(ODD), 1.0, spots[kept], likeness, things, promised,
    )  # fmt: skip

    own = [(products[each.product], each) for each in rated]
    oddness = np.array([product.score(each.look, each.cells)[0].max() for product, each in own])
    needed = np.array([product.lead for product, _ in own])
    left_out = detector.decided(scores[held], oddness, needed, nearest >= likeness)
    return Fitted(detector, labeled[held], left_out, _notes(data, standard, distrusted))


def _products(
    standard: NormalModel, of_good: Floats, of_defects: Floats, rate: float
) -> list[Product]:
    """From the left-out leads. Looking like a labeled defect is one more way to be rejected, under
    the same limit. Where the defects stand well apart, the bar lies halfway to them, and costs none
    of the rate."""
    median, spread, bar = NEVER, 1.0, NEVER
    if len(of_defects):
        median, spread = robust_scale(of_good, standard.good.things, LEAD_SPREAD, LEAST_LEAD_SPREAD)
        bar = (median + float(np.quantile(of_defects, 0.1))) / 2
    limits = standard.limits(rate, np.where(of_good > bar, (of_good - median) / spread, -np.inf))
    pairs = zip(standard.scales, limits, strict=True)
    return [scale.product(limit, max(bar, median + spread * limit)) for scale, limit in pairs]


def _stand_ins(data: TrainingData, builder: BankBuilder, standard: NormalModel) -> Integers:
    """The unlabeled images that the labeled good parts vouch for."""
    pool, seed = data.feature_data.pool, data.params.seed
    pile = Rows(np.setdiff1d(pool.likely(seed), data.train.rows))
    if np.sum(data.train.classes[data.train.labels] == data.params.normal) >= ENOUGH_GOOD:
        return np.empty(0, int)
    rated = standard.rate(builder, rows := pile.sample(builder.scaled(MOST_STAND_INS), seed).read())
    if len(set(standard.good.things)) < FEWEST_TO_JUDGE:
        return np.sort(rows[np.argsort([each.level for each in rated])[: len(rows) // 3]])
    limits = standard.limits(data.params.false_alarms)
    return np.compress([each.level <= limits[each.product] for each in rated], rows)


def _likeness(left_out: Floats, labels: Integers, groups: Array) -> float:
    """How like a labeled defect another of a known kind is, at least."""
    if not len(labels):
        return NEVER
    examples = len(set(zip(labels.tolist(), groups.tolist(), strict=True)))
    has_examples = examples >= 3 * len(set(labels))
    return LAXITY * float(np.quantile(left_out, 0.05)) if has_examples else FAINT_LIKENESS


def _notes(data: TrainingData, standard: NormalModel, distrusted: list[Outlier]) -> list[str]:
    names, notes = dict(zip(data.train.rows.tolist(), data.train.names, strict=True)), []
    if len(members := standard.members) > 1:
        kinds = [
            f"{len(own):,} like {names[standard.good.rows[own[0]]].decode()}" for own in members
        ]
        heading = f"The good parts are of {len(kinds)} products or views, each with its own limit:"
        notes.append(itemised(heading, kinds))
    if distrusted:
        heading = (
            f"{len(distrusted):,} of the good parts are far odder than the rest, and are set "
            "aside.\n`selftaught suspects --maps DIR` shows why, and so does the page's Review. "
            "Correct their\nlabels, or say there that they are right:"
        )
        notes.append(itemised(heading, [names[each.row].decode() for each in distrusted], 10))
    return notes
