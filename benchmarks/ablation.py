"""What each optional mechanism earns: the same draws are fitted with it and without it.

Only the sets' training sides are read. Each draw holds out half of their groups.
"""

import csv
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance
from scipy.stats import sem

from benchmarks.measure import table
from benchmarks.situations import SMALL, harmless, recoloured
from selftaught.core.arrays import ranks_in_class
from selftaught.core.blocks import Rows
from selftaught.core.params import Params
from selftaught.dataset.sets import LabeledSet, Pool
from selftaught.dataset.sources import view_for
from selftaught.evaluation.metrics import balanced_accuracy
from selftaught.evaluation.statistics import auroc
from selftaught.features import autoencoder_inputs as inputs
from selftaught.features.autoencoder_inputs import new_source, training_settings
from selftaught.features.fitting import fit_features
from selftaught.features.near_duplicates import NearDuplicates, sketches_of
from selftaught.features.store import StoredImages
from selftaught.method.autoencoder_training import train
from selftaught.pipeline.presets import PATCH_FEATURES, RIDGE, TOKEN_FEATURES
from selftaught.pipeline.settings import CLOSE_LOOK, OWN_DATA
from selftaught.tasks import task_for
from selftaught.tasks.anomaly import bank_builder as good_parts
from selftaught.tasks.anomaly import defect_classifier as defect_names
from selftaught.tasks.anomaly import fitting, memory_bank, patch_scorer, predictor, scoring
from selftaught.tasks.anomaly import global_layout as whole
from selftaught.tasks.anomaly import normal_model as standard
from selftaught.tasks.anomaly import products as products
from selftaught.tasks.anomaly import rotation as turning
from selftaught.tasks.anomaly import thresholds as limits
from selftaught.tasks.anomaly.memory_bank import MemoryBank
from selftaught.tasks.classification import label_spreading as spreading
from selftaught.tasks.classification import self_training
from selftaught.tasks.multiclass import fitting as one_label
from selftaught.tasks.multiclass import task as one_label_task
from selftaught.tasks.predictor import stored_answers
from selftaught.tasks.training_data import Effort, FeatureData

DRAWS = 10  # of each situation, which take its sets in turn
PICTURES = 250  # of a set, at most
BANK_SHARE = 0.25  # `detail: 256` is a quarter of the usual, so the banks shrink with it
TOKENS = TOKEN_FEATURES | {"backbone": "facebook/dinov2-small", "image_size": 224}
CLOSE = TOKENS | CLOSE_LOOK | SMALL | {"image_size": None}
INSPECTION = CLOSE | {"normal_class": "good"}
PATCHES = PATCH_FEATURES | RIDGE | {"image_size": 64, "patch_size": 7, "pool_grid": 2}
PATCHES |= {"warmup_steps": 100, "max_iter": 0, "patch_count": 5000}
MEASURES = "AUROC", "Missed", "False alarms", "Balanced accuracy", "Calibration error"
REAL_DEFECTS = "commutators", "tiles"
ALL_PARTS = "bottles", "juice", "screws", *REAL_DEFECTS
SOURCES = {}  # by backbone


# The pictures. An example is a picture and its label.


@cache
def training_side(folder):
    """A sample of whole groups, as (picture, label, group). At most 100 are good parts."""
    if (folder / "truth.csv").exists():
        with (folder / "truth.csv").open(newline="") as file:
            rows = [row for row in csv.DictReader(file) if row["set"] == "train"]
        found = [(folder / "images" / row["file"], row["label"], row["group"]) for row in rows]
    else:
        found = [(path, path.parent.name, path.name) for path in folder.glob("train/*/*")]
    groups = np.random.default_rng(0).permutation(sorted({group for *_, group in found})).tolist()
    found.sort(key=lambda each: (groups.index(each[2]), each[0]))
    good, others = ([each for each in found if (each[1] == "good") == side] for side in (1, 0))
    sample = []
    for path, label, group in (good[:100] + others)[:PICTURES]:
        picture = Image.open(path)
        picture.thumbnail((400, 400))
        picture.info["path"] = path
        sample.append((picture, label, group))
    return sample


def halves(folder, rng):
    """The examples in a random order, in two lists that share no group."""
    sample = training_side(folder)
    first = set(rng.permutation(sorted({group for *_, group in sample}))[::2])
    sample = [sample[index] for index in rng.permutation(len(sample))]
    return [[each[:2] for each in sample if (each[2] in first) == side] for side in (True, False)]


def changed(picture, kind):
    """The picture with a drawn fault or a harmless change, the same in every draw."""
    rng = np.random.default_rng(list(picture.info["path"].name.encode()))
    size, picture = np.array(picture.size), picture.copy()
    at, radius = size * rng.uniform(0.38, 0.62, 2), size.prod() ** 0.5 / 40
    shade = "#282828" if picture.convert("L").getpixel(tuple(at.astype(int))) > 90 else "#909090"
    match kind:
        case "scratch":
            ImageDraw.Draw(picture).line([*at, *(at + radius * rng.uniform(1.5, 3, 2))], shade, 1)
        case "blot":
            ImageDraw.Draw(picture).ellipse([*(at - radius / 2), *(at + radius / 2)], shade)
        case "hole":
            ImageDraw.Draw(picture).ellipse([*(at - 3 * radius), *(at + 3 * radius)], shade)
        case "misplaced":
            box = np.r_[at - size / 6, at + size / 6].astype(int)
            lower = picture.crop(tuple(box + np.tile([0, size[1] // 7], 2)))
            picture.paste(lower, tuple(box[:2]))
        case "dull":
            picture = ImageEnhance.Brightness(picture).enhance(0.65)
        case "colour":
            picture = recoloured(picture, rng.integers(20, 140))
        case "harmless":
            picture = harmless(picture, rng.integers(4))
    return picture


def good_and_bad(folder, rng, faults):
    """Good and bad examples to learn from, and 25 of each that are held out."""
    sides = []
    for half in halves(folder, rng):
        good = [each for each in half if each[1] == "good"]
        bad = [each for each in half if each[1] != "good"]
        if faults or not bad:  # drawn on the good pictures that are otherwise used last
            kinds = np.resize(faults or ("scratch", "blot"), len(good)).tolist()
            pairs = zip(good[::-1][:25], kinds, strict=False)
            bad = [(changed(picture, kind), kind) for (picture, _), kind in pairs]
        sides += [good, bad]
    return sides[0], sides[1], sides[2][:25], sides[3][:25]


def some_of_each(examples, count):
    ranks = ranks_in_class(np.unique([name for _, name in examples], return_inverse=True)[1], 0)
    return [each for each, rank in zip(examples, ranks, strict=True) if rank < count]


def reshot(picture, rng):
    noisy = np.asarray(picture) + rng.normal(0, 2, np.shape(picture))
    return Image.fromarray(noisy.clip(0, 255).astype(np.uint8))


# The situations. Each gives the labeled, the unlabeled and the held-out examples, and settings.


def on_a_line(situation, folder, rng):
    faults = {"colour": ("colour",), "misplaced": ("misplaced",), "gross labels": ("hole", "blot")}
    faults |= dict.fromkeys(("exposure", "dull"), ("scratch", "blot", "dull"))
    faults |= dict.fromkeys(("returned", "drift"), ("hole",))
    good, bad, new, new_bad = good_and_bad(folder, rng, faults.get(situation))
    labeled, pile = good[:30], []
    match situation:
        case "few" | "any angle":
            labeled = good[: rng.integers(3, 9)]
        case "wrong labels" | "gross labels":
            labeled = good[:30] + [(picture, "good") for picture, _ in bad[:4]]
        case "pile":
            labeled, pile = good[:8], good[8:28] + bad[:10]
        case "two labels":
            labeled, pile = good[:2], good[2:22] + bad[:10]
        case "harmless" | "exposure":
            new = [(changed(picture, "harmless"), label) for picture, label in new]
        case "returned":
            labeled = good[:25] + bad[:12]
            new = [(changed(picture, "harmless"), label) for picture, label in new]
        case "drift":  # learn from the set's first files, and hold out its last
            in_order = sorted(good + new, key=lambda each: each[0].info["path"])
            labeled, new = in_order[:25] + bad[:12], in_order[-25:]
        case "shots":
            labeled = [(reshot(picture, rng), "good") for picture, _ in good[:8] * 3]
            new, new_bad = ([(reshot(p, rng), name) for p, name in own] for own in (new, new_bad))
        case "two products":
            other, _, others, _ = good_and_bad(folder.parent / "commutators", rng, None)
            labeled, new = labeled + other[:12], new[:18] + others[:7]
        case "variety":
            for name in REAL_DEFECTS:
                other, _, others, _ = good_and_bad(folder.parent / name, rng, None)
                labeled, new = other[:5] + labeled[:-8], others[:5] + new[:-5]
    if situation in ("named", "dull", "exposure", "new kind"):
        absent = new_bad[0][1] if situation == "new kind" else None
        if situation == "exposure":  # no class differs in brightness
            bad, new_bad = ([e for e in own if e[1] != "dull"] for own in (bad, new_bad))
        labeled = good[:25] + some_of_each([each for each in bad if each[1] != absent], 5)
        new_bad = [(picture, predictor.ODD if n == absent else n) for picture, n in new_bad]
    return labeled, pile, new + new_bad, INSPECTION


def classes(situation, folder, rng):
    own, new = halves(folder, rng)
    settings = TOKENS | {"spread_labels": True, "hidden_size": 64, "warmup_steps": 60}
    settings |= {"patch_count": 5000}
    if situation == "graph":
        settings |= {"classifier": "softmax", "softmax_weight_decay": 3e-6, "softmax_max_iter": 40}
    if situation == "dim":  # one class is darker, and no different otherwise
        own, new = (
            [
                (changed(p, "dull"), "dull") if n % 2 else (p, "plain")
                for n, (p, _) in enumerate(side)
            ]
            for side in (own, new)
        )
    if situation == "relit":
        new = [(changed(picture, "harmless"), label) for picture, label in new]
    if situation in ("patches", "dim", "relit"):
        return some_of_each(own, 10), [], new, PATCHES
    if situation in ("repeats", "marks"):
        return own if situation == "repeats" else some_of_each(own, 8), [], new, CLOSE
    if situation.startswith("skewed"):  # three classes, one of which is most of the pile
        names = list(dict.fromkeys(name for _, name in own))[:3]
        own, new = ([each for each in side if each[1] in names] for side in (own, new))
        first = [each for each in own if each[1] == names[0]]
        own = first + some_of_each([each for each in own if each[1] != names[0]], 4)
        counts = (5, 1, 1) if situation == "skewed labels" else (1, 1, 1)
        labeled = []
        for name, count in zip(names, counts, strict=True):
            labeled += [each for each in own if each[1] == name][:count]
    elif situation.startswith("mostly good"):
        good = [each for each in own if each[1] == "good"]
        bad = some_of_each([each for each in own if each[1] != "good"], 5)
        own = good + bad
        labeled = good[: 12 if situation == "mostly good labels" else 2] + some_of_each(bad, 2)
    else:
        labeled = some_of_each(own, rng.integers(1, 4))
    return (
        labeled,
        [each for each in own if all(each[0] is not p for p, _ in labeled)],
        new,
        settings,
    )


ALIGNED, PHOTOS = ("bottles", "juice"), ("cifar", "clothing", "signs", "steel")
SITUATIONS = {
    **dict.fromkeys(("clean", "few", "wrong labels", "pile", "two labels"), (on_a_line, ALL_PARTS)),
    **dict.fromkeys(("gross labels", "harmless", "shots", "returned"), (on_a_line, ALL_PARTS)),
    **dict.fromkeys(("colour", "misplaced", "two products", "variety"), (on_a_line, ALIGNED)),
    **dict.fromkeys(("dull", "exposure"), (on_a_line, ALIGNED)),
    "any angle": (on_a_line, ("screws",)),
    "drift": (on_a_line, ALIGNED),
    "named": (on_a_line, ("tiles", "commutators", "tiles", "screws")),
    "new kind": (on_a_line, ("tiles", "bottles")),
    **dict.fromkeys(("even", "skewed pile", "skewed labels", "graph"), (classes, PHOTOS)),
    **dict.fromkeys(("patches", "relit"), (classes, ("steel", "tiles", "clothing"))),
    "dim": (classes, ("steel", "signs")),
    **dict.fromkeys(
        ("mostly good", "mostly good labels", "repeats", "marks"), (classes, ("tiles",))
    ),
}


# Fitting and scoring


def marks_of(labeled, names):
    """A click on the middle pixel of each mask."""
    marks = []
    for row, (picture, label) in enumerate(labeled):
        path = picture.info["path"]
        if label != "good" and (mask := path.parents[1] / f"masks/{path.stem}.png").exists():
            mask = np.asarray(Image.open(mask).convert("L")) > 127
            if len(pixels := np.argwhere(mask)):
                y, x = pixels[len(pixels) // 2] / mask.shape
                marks.append((row, names.index(label), x, y, 0, 0))
    return np.array(marks)


def trial(labeled, pile, new, settings, has_marks):
    """Learn the features once, and return a function that fits and scores a model on them."""
    pictures = [picture for picture, _ in labeled + pile + new]
    colour = {"color": any(picture.mode == "RGB" for picture in pictures)}
    params = Params(**OWN_DATA | {"split_method": "by_content"} | settings | colour)
    task, view, rows = task_for(params), view_for(params), np.arange(len(pictures))
    arrays = (
        np.atleast_3d(picture.convert("RGB" if params.color else "L")) for picture in pictures
    )
    pixels = Rows(np.concatenate([view(array[None]) for array in arrays]))
    own, held_out = np.split(rows, [len(labeled) + len(pile)])
    found = inputs.fit_inputs(pixels[own], pixels[own], params)
    weights = train(found.rows, training_settings(params, found.need_linear_decoder)).weights
    pool = Pool(own, own, own, own[:0], own[:0])
    plain = fit_features(StoredImages(pixels, rows.astype(np.uint64)), pool, found, weights, params)
    alikes = NearDuplicates(found.source, pixels, own, own, sketches_of(found.source, pixels[own]))
    names, labels = np.unique([label for _, label in labeled], return_inverse=True)
    first = rows[: len(labeled)]
    lessons = LabeledSet(first, labels, names, first.astype(bytes), first)
    if has_marks:
        lessons = replace(lessons, marks=marks_of(labeled, names.tolist()))
    truth, store = np.array([label for _, label in new]), task.prepared(plain, pool, params)
    store = replace(store, ids=store.images.ids, features=store.of(rows))

    def scores():
        data = task.data(FeatureData(store, pool, alikes, params), lessons)
        model = task.fit(data, Effort.THOROUGH).predictor
        answers = stored_answers(model, data.store, held_out)
        said = np.array([answer.label for answer in answers])
        numbers = np.unique([said, truth], return_inverse=True)[1].reshape(2, -1)
        figures = {"Balanced accuracy": balanced_accuracy(*numbers)}
        excess = np.array([answer.confidence for answer in answers]) - (said == truth)
        excess = excess[said != params.normal]  # inspection's limit decides the passes
        figures["Calibration error"] = abs(excess.mean()) if len(excess) else 0
        if not params.normal:
            return figures
        is_bad = truth != "good"
        return (figures if len(names) > 1 else {}) | {
            "AUROC": auroc(np.array([answer.oddness for answer in answers]), is_bad),
            "Missed": np.mean(said[is_bad] == "good"),
            "False alarms": np.mean(said[~is_bad] != "good"),
        }

    return scores


def remembered(method):
    """A bank's method, run once for equal banks and arguments. Most switches change no bank."""
    known = {}

    def key_of(value):
        if isinstance(value, MemoryBank):
            own = value.vectors[::50, :16], value.owners, value.groups, value.tints[:1]
            return key_of(own), value.blur, value.is_blended, value.neighbours
        if isinstance(value, list | tuple):
            return tuple(map(key_of, value))
        return (
            hash(value.ravel()[:: 1 + value.size // 20_000].tobytes()) if np.ndim(value) else value
        )

    def once(*arguments):
        if (key := key_of(arguments)) not in known:
            known[key] = method(*arguments)
        return known[key]

    return once


# The switches


def setting(owner, name, value):
    return partial(patch.object, owner, name, value)


def wrapping(owner, name, wrapper):
    """`wrapper` gets the original first, and then its arguments."""

    def switch():
        original = getattr(owner, name)
        return patch.object(owner, name, lambda *arguments: wrapper(original, *arguments))

    return switch


def at_random(own, count, seed):
    return own.subset(Rows(np.arange(len(own.vectors))).sample(count, seed).read())


def sharp_alone(banks, *arguments):
    return [banks(*arguments)[0].blended()]


def uncentred(scores, share):
    guesses, order = scores.argmax(axis=1), np.argsort(-self_training.margins(scores))
    groups = [order[guesses[order] == label] for label in range(scores.shape[1])]
    adopted = np.concatenate([group[: int(share * len(group))] for group in groups])
    return adopted, guesses[adopted]


def without_teacher(learner_for, *arguments):
    return replace(learner_for(*arguments), semi_supervised=None)


def no_bar(original, standard, of_good, of_defects, rate):
    return original(standard, of_good, 0 * of_defects - 1e3, rate)


SMOOTH_BANK = SimpleNamespace(
    BLUR=patch_scorer.BLUR,
    BANK_PATCHES=patch_scorer.BANK_PATCHES,
    KEPT_SHARE=patch_scorer.KEPT_SHARE,
)
NAMED, SELF = "named, dull, exposure", "even, skewed pile, mostly good"
MECHANISMS = {  # the switch that turns each off, and the situations that it is meant for
    "Coreset": (setting(MemoryBank, "coreset", at_random), "clean"),
    "Blending neighbours": (setting(MemoryBank, "blended", lambda own: own), "clean, few"),
    "Five neighbours": (setting(memory_bank, "NEIGHBOURS", 1), "clean, wrong labels, gross labels"),
    "Mean of the top patches": (setting(memory_bank, "TOP_COUNTS", (1, 1)), "clean"),
    "Blurred bank": (
        wrapping(good_parts.BankBuilder, "banks", sharp_alone),
        "clean, wrong labels, pile",
    ),
    "Trimming it": (setting(SMOOTH_BANK, "KEPT_SHARE", 1), "clean, wrong labels, pile"),
    "Turned copies": (setting(turning, "MOST_IMAGES", 0), "any angle"),
    "Stand-ins": (setting(fitting, "ENOUGH_GOOD", 0), "pile, two labels"),
    "Trimming them": (
        wrapping(
            MemoryBank, "trimmed", lambda f, own, share: own if share == 0.95 else f(own, share)
        ),
        "pile, two labels",
    ),
    "A third of the pile": (setting(fitting, "FEWEST_FOR_THRESHOLD", 0), "two labels"),
    "Colour score": (setting(standard, "TINT_HANDICAP", 100), "colour"),
    "Its handicap": (setting(standard, "TINT_HANDICAP", 0), "harmless, colour"),
    "Its noise floor": (setting(scoring, "TINT_NOISE", 1e-6), "harmless, colour"),
    "Whole score": (setting(standard, "FEWEST_FOR_LAYOUT", 999), "clean, misplaced"),
    "Its fixed handicap": (setting(standard, "LAYOUT_HANDICAP", 0), "clean, harmless, misplaced"),
    "Its disorder handicap": (
        setting(standard, "FOR_DISORDER", 0),
        "clean, few, harmless, misplaced",
    ),
    "Setting labels aside": (setting(standard, "ROUNDS", 0), "clean, wrong labels, gross labels"),
    "A second round": (setting(standard, "ROUNDS", 1), "wrong labels, gross labels"),
    "Rating suspects apart": (
        setting(standard.NormalModel, "unmasked", lambda own, _: own.scored),
        "wrong labels, gross labels",
    ),
    "Suspects from the pile": (
        setting(patch_scorer.PatchScorer, "scores_in", lambda _, features: np.zeros(len(features))),
        "wrong labels, gross labels",
    ),
    "At most a quarter aside": (setting(standard, "MOST_WRONG", 1), "few, variety"),
    "Products": (setting(products, "APART", 2), "clean, two products"),
    "Joining shots": (
        setting(FeatureData, "infer_groups", lambda _, rows, most=0: rows),
        "clean, shots",
    ),
    "Shots' worth": (
        setting(limits, "_effective_size", lambda _, groups: len(set(groups))),
        "clean, shots",
    ),
    "Least limit": (setting(limits, "HEAVY_TAIL", 0), "few, shots, pile"),
    "Prior spread": (setting(limits, "PRIOR_GROUPS", 1e-6), "few, two labels, harmless"),
    "Least spread": (setting(standard, "LEAST_SPREAD", (1e-3,) * 3), "clean, harmless, colour"),
    "Rejecting by name": (
        wrapping(fitting, "_products", lambda f, own, good, bad, rate: f(own, good, bad[:0], rate)),
        NAMED,
    ),
    "Its halfway bar": (wrapping(fitting, "_products", no_bar), f"{NAMED}, returned, drift"),
    "Casts": (setting(defect_names, "TELLING", 1e9), NAMED),
    "Unknown kinds": (setting(fitting, "_min_similarity", lambda *_: -1), "named, new kind"),
    "Focus on the spot": (setting(scoring, "FOCUS", 0), "named"),
    "Names from the whole image": (setting(predictor, "WHOLE_WEIGHT", 0), "named"),
    "Self-training": (wrapping(one_label, "classifier_fitter", without_teacher), SELF),
    "Its three rounds": (setting(self_training, "ADOPTED", (0.75,)), SELF),
    "Low trust in guesses": (setting(self_training, "TRUST", 1), SELF),
    "Centring its scores": (
        setting(self_training, "_surest", uncentred),
        SELF,
    ),
    "Not on uneven labels": (
        setting(self_training, "UNEVEN", 1),
        "skewed labels, mostly good labels",
    ),
    "Undoing large changes": (setting(self_training, "predict_labels", lambda *_: 0), SELF),
    "Label spreading": (wrapping(one_label, "classifier_fitter", without_teacher), "graph"),
    "Its refits": (setting(spreading, "ROUNDS", 0), "graph"),
    "Equal class sizes": (setting(spreading, "CLEARLY_BETTER", 0), "graph"),
    "Brightness": (setting(one_label_task, "features_for", lambda store, _: store), "patches, dim"),
    "Only where it helps": (setting(one_label, "CLEARLY_LOWER", np.inf), "patches, relit"),
    "Folds without repeats": (setting(one_label, "are_repeats", lambda _: False), "repeats"),
    "The marks' vote": (setting(one_label, "WEIGHTS", (0,)), "marks"),
}


def paired_draw(situation, draw, folders, kept, mechanisms=MECHANISMS):
    """The figures with everything on, under "", and without each mechanism of the situation."""
    examples, names = SITUATIONS[situation]
    name, rng = names[draw % len(names)], np.random.default_rng([draw, *situation.encode()])
    folder = folders["parts" if name in ALL_PARTS else "sets"] / name
    with ExitStack() as stack:
        stack.enter_context(patch.dict(fitting.SHARES, {Effort.THOROUGH: BANK_SHARE}))
        stack.enter_context(patch.object(good_parts, "patch_scorer", SMOOTH_BANK))
        stack.enter_context(patch.object(inputs, "new_source", partial(source_for, kept)))
        stack.enter_context(
            patch.object(whole.LayoutModel, "fit", remembered(whole.LayoutModel.fit))
        )
        for method in ("maps", "coreset", "trimmed"):
            stack.enter_context(
                patch.object(MemoryBank, method, remembered(getattr(MemoryBank, method)))
            )
        scores = trial(*examples(situation, folder, rng), has_marks=situation == "marks")
        figures = {"": scores()}
        for mechanism, (switch, situations) in mechanisms.items():
            if situation in situations.split(", "):
                with switch():
                    figures[mechanism] = scores()
    return figures


def source_for(kept, params, _):
    """`new_source`, without loading the backbone again for each draw."""
    if params.backbone not in SOURCES:
        SOURCES[params.backbone] = new_source(params, kept / "cache")
    return SOURCES[params.backbone]


def draws_of(situation):
    """Draws that scan no patches are cheap, so there are more of them."""
    is_cheap = SITUATIONS[situation][0] is classes and situation not in ("repeats", "marks")
    return 4 * DRAWS if is_cheap and situation not in ("patches", "dim", "relit") else DRAWS


def report(results):
    """`results` has, for each situation, what `paired_draw` gave for each draw."""

    def row(mechanism, situations):
        draws = [draw for situation in situations.split(", ") for draw in results[situation]]
        cells = []
        for measure in MEASURES:
            own = [draw for draw in draws if measure in draw[""]]
            gains = [100 * (draw[""][measure] - draw[mechanism][measure]) for draw in own]
            cells.append(f"{np.mean(gains):+.1f} ± {sem(gains):.1f}" if own else "")
        return mechanism, situations, *cells

    rows = (row(mechanism, situations) for mechanism, (_, situations) in MECHANISMS.items())
    table(("With it, less without", "Situations", *MEASURES), rows)


def main(scratch, parts, sets, kept):
    (kept / "cache").mkdir(parents=True, exist_ok=True)
    draw = partial(paired_draw, folders={"parts": parts, "sets": sets}, kept=kept)
    report({name: [draw(name, n) for n in range(draws_of(name))] for name in SITUATIONS})
