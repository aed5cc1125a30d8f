"""From the labels of good parts, and of any defects, to a model that inspects."""

import numpy as np

from selftaught.compute.blocks import Rows
from selftaught.core.arrays import Array, Floats, Integers
from selftaught.core.errors import itemised
from selftaught.heads.learner import ranks_in_class
from selftaught.heads.ridge import RidgeTrainer
from selftaught.tasks.inspection.defect_names import fit_with_casts
from selftaught.tasks.inspection.good_parts import Workshop
from selftaught.tasks.inspection.limits import scale_of
from selftaught.tasks.inspection.parts import parts_of, product_centres
from selftaught.tasks.inspection.predictor import NEVER, ODD, Inspector, Product, cast_of, leads
from selftaught.tasks.inspection.standard import Distrusted, Standard, trusted
from selftaught.tasks.lesson import Effort, Fitted, Lesson

SHARES = {Effort.THOROUGH: 1.0, Effort.QUICK: 0.15}
ENOUGH_GOOD, MOST_STAND_INS = (
    60,
    120,
)  # with fewer good labels, the pile helps to show what is usual
FEWEST_TO_JUDGE = 4  # things. With fewer, the third of the pile that is most like them stands in
MOST_DEFECTS, MOST_SPOTS = 150, 2000  # images that are scanned, and whose spots are kept
LEAD_SPREAD, LEAST_LEAD_SPREAD = 1.0, 0.25
FAINT_LIKENESS, LAXITY = 0.2, 0.7


def standard_of(lesson: Lesson, effort: Effort) -> tuple[Standard, list[Distrusted]]:
    """From the labeled good parts alone. A defect's label leaves it as it is, so it is kept."""
    material, train = lesson.material, lesson.train
    rows = train.rows[train.classes[train.labels] == lesson.params.normal]
    key = rows.tobytes(), np.intersect1d(rows, train.checked).tobytes()
    if (kept := material.kept.get(effort)) is None or kept[0] != key:
        shop, centres = Workshop(material, SHARES[effort]), product_centres(material, rows)
        found = trusted(shop, centres, parts_of(material, rows, centres), train.checked)
        kept = material.kept[effort] = key, found
    standard, distrusted = kept[1]
    return standard, distrusted


def fit(lesson: Lesson, effort: Effort) -> Fitted:
    store, train, params = lesson.store, lesson.train, lesson.params
    classes = list(dict.fromkeys([*train.classes.tolist(), ODD]))
    normal, shop = classes.index(params.normal), Workshop(lesson.material, SHARES[effort])
    standard, distrusted = standard_of(lesson, effort)
    stand_ins = _stand_ins(lesson, shop, standard)

    # Names learn from every trusted label, and from the stand-ins as good parts.
    labeled = np.flatnonzero(~np.isin(train.rows, [each.row for each in distrusted]))
    rows = np.append(train.rows[labeled], stand_ins)
    labels = np.append(train.labels[labeled], np.full(len(stand_ins), normal))
    parts, guessed = (
        parts_of(lesson.material, rows, standard.centres),
        np.arange(len(labeled), len(rows)),
    )
    good, defects = (
        np.flatnonzero(np.isin(rows, standard.good.rows)),
        np.flatnonzero(labels != normal),
    )
    if len(guessed):
        standard = Standard.of(shop, standard.centres, parts.part(good), parts.part(guessed))
    in_turns = np.argsort(ranks_in_class(labels[defects], params.seed), kind="stable")
    held = np.append(good, defects[in_turns[: shop.scaled(MOST_DEFECTS)]])
    rated = standard.rated + standard.rate(shop, rows[held[len(good) :]])
    X, trainer = store.of(rows), RidgeTrainer(len(classes), params.softmax_weight_decay)
    casts = np.array([cast_of(store.images.pixels.array[row]) for row in rows.tolist()])
    names, scores = fit_with_casts(X, casts, labels, parts.things, normal, trainer)
    lead = leads(scores[held], normal)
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
    inspector = Inspector(
        np.array(classes), standard.banks, products, names,
        normal, classes.index(ODD), 1.0, spots[kept], likeness, things, promised,
    )  # fmt: skip

    own = [(products[each.product], each) for each in rated]
    oddness = np.array([product.verdict(each.look, each.cells)[0].max() for product, each in own])
    needed = np.array([product.lead for product, _ in own])
    left_out = inspector.decided(scores[held], oddness, needed, nearest >= likeness)
    return Fitted(inspector, labeled[held], left_out, _notes(lesson, standard, distrusted))


def _products(
    standard: Standard, of_good: Floats, of_defects: Floats, rate: float
) -> list[Product]:
    """From the left-out leads. Looking like a labeled defect is one more way to be rejected, under
    the same limit. Where the defects stand well apart, the bar lies halfway to them, and costs none
    of the rate."""
    median, spread, bar = NEVER, 1.0, NEVER
    if len(of_defects):
        median, spread = scale_of(of_good, standard.good.things, LEAD_SPREAD, LEAST_LEAD_SPREAD)
        bar = (median + float(np.quantile(of_defects, 0.1))) / 2
    limits = standard.limits(rate, np.where(of_good > bar, (of_good - median) / spread, -np.inf))
    pairs = zip(standard.scales, limits, strict=True)
    return [scale.product(limit, max(bar, median + spread * limit)) for scale, limit in pairs]


def _stand_ins(lesson: Lesson, shop: Workshop, standard: Standard) -> Integers:
    """The unlabeled images that the labeled good parts vouch for."""
    pool, seed = lesson.material.pool, lesson.params.seed
    pile = Rows(np.setdiff1d(pool.likely(seed), lesson.train.rows))
    if np.sum(lesson.train.classes[lesson.train.labels] == lesson.params.normal) >= ENOUGH_GOOD:
        return np.empty(0, int)
    rated = standard.rate(shop, rows := pile.sample(shop.scaled(MOST_STAND_INS), seed).read())
    if len(set(standard.good.things)) < FEWEST_TO_JUDGE:
        return np.sort(rows[np.argsort([each.level for each in rated])[: len(rows) // 3]])
    limits = standard.limits(lesson.params.false_alarms)
    return np.compress([each.level <= limits[each.product] for each in rated], rows)


def _likeness(left_out: Floats, labels: Integers, groups: Array) -> float:
    """How like a labeled defect another of a known kind is, at least."""
    if not len(labels):
        return NEVER
    examples = len(set(zip(labels.tolist(), groups.tolist(), strict=True)))
    has_examples = examples >= 3 * len(set(labels))
    return LAXITY * float(np.quantile(left_out, 0.05)) if has_examples else FAINT_LIKENESS


def _notes(lesson: Lesson, standard: Standard, distrusted: list[Distrusted]) -> list[str]:
    names, notes = dict(zip(lesson.train.rows.tolist(), lesson.train.names, strict=True)), []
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
