"""From the training data to an `OutlinePredictor`, with its scale and its cross-validation."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod, sqrt

import numpy as np

from selftaught.core.arrays import Array, Integers
from selftaught.core.errors import UserError, short_list
from selftaught.core.progress import with_progress
from selftaught.dataset.test_assignment import hash_uniform
from selftaught.features.regions import Regions
from selftaught.features.scale import Scale, TrainingCrops, training_crops
from selftaught.features.tiling import TiledPicture, backbone_of, grid_at
from selftaught.io.images.originals import Original
from selftaught.io.images.packing import PATCH_SIDE
from selftaught.tasks.segmentation.answer import OutlineAnswer
from selftaught.tasks.segmentation.examples import Example, example_of
from selftaught.tasks.segmentation.learning import fit_segmenter
from selftaught.tasks.segmentation.patch_regression import FOLDS
from selftaught.tasks.segmentation.predictor import OutlinePredictor, packed
from selftaught.tasks.segmentation.segmenter import working_pixels, working_size
from selftaught.tasks.segmentation.truth import clicks_of, fully_outlined, taught
from selftaught.tasks.training_data import Effort, Fitted, TrainingData

MOST_PICTURES = {Effort.QUICK: 24, Effort.THOROUGH: 200}
STEPS = {Effort.QUICK: 400, Effort.THOROUGH: 1000}
SMALLEST_PATCH = 4  # pixels
CROPPED_PICTURES, CROPS = 8, 24  # that teach the magnification, and the crops of each
HELD_OUT = 20  # pictures, at most


def fit_outliner(data: TrainingData, effort: Effort) -> Fitted:
    """Fit to the images that have outlines or strokes, or are finished without any."""
    train = data.train
    is_done = fully_outlined(train)
    teaches = is_done | np.isin(train.rows, train.outlines[:, 0])
    pictures = OutlinedPictures(data, _chosen(data, teaches, is_done, MOST_PICTURES[effort]))
    predictor = pictures.predictor(np.ones(len(pictures.indices), bool), effort)
    if not predictor:
        raise UserError("ignore_regions: leaves no outline or stroke to learn from. Correct it.")
    if effort is Effort.QUICK:
        return Fitted(predictor, np.empty(0, int), packed([]))

    notes = []
    if idle := [name.decode() for name in train.names[~teaches]]:
        notes.append(
            f"{len(idle):,} images have no outline or stroke, so they teach nothing: "
            f"{short_list(idle, 3)}"
        )
    if teaches.sum() > len(pictures.indices):
        notes.append(f"It learns from {len(pictures.indices)} of the {teaches.sum():,} images.")
    if not is_done.any():
        notes.append("No image is finished, so the areas are rough: strokes show no edges.")
    held_out, answers = pictures.cross_validated()
    return Fitted(replace(predictor, scale=pictures.scale()), held_out, packed(answers), notes)


def _chosen(data: TrainingData, teaches: Array, is_done: Array, most: int) -> Integers:
    """Return the indices of the images to learn from: one of each class, then those that are being
    painted, and then any."""
    train = data.train
    draws = hash_uniform(data.store.images.ids[train.rows], data.params.seed)
    order = np.lexsort((draws, is_done))
    order = order[teaches[order]]
    firsts = order[(train.states[order] == 1).argmax(axis=0)]
    painted = order[~is_done[order]][: most // 2]
    ranked = [*firsts.tolist(), *painted.tolist(), *order[::-1].tolist()]
    return np.array(list(dict.fromkeys(ranked))[: max(most, len(firsts))])


@dataclass(frozen=True)
class OutlinedPictures:
    """Some training pictures, which are taken to have one magnification."""

    data: TrainingData
    indices: Integers  # into the training set

    @cached_property
    def originals(self) -> list[Original]:
        return list(map(self.data.store.images.original, self.data.train.rows[self.indices]))

    @cached_property
    def typical_size(self) -> tuple[int, ...]:
        return sorted((each.size for each in self.originals), key=prod)[len(self.indices) // 2]

    @cached_property
    def patch(self) -> float:
        """The side of a patch in pixels, so that a typical picture has `detail` of them."""
        detail = self.data.store.images.pixels.array.shape[1] // PATCH_SIDE**2
        return max(SMALLEST_PATCH, sqrt(prod(self.typical_size) / detail))

    @cached_property
    def examples(self) -> list[Example]:
        count = len(self.indices)
        return list(with_progress("outlined", map(self._example, range(count)), count, 1))

    def predictor(self, is_used: Array, effort: Effort) -> OutlinePredictor | None:
        """Fit to some of the pictures. None if they show no class."""
        params, classes = self.data.params, self.data.train.classes
        examples = [each for each, used in zip(self.examples, is_used, strict=True) if used]
        if not any(each.counts[:, 1:].any() for each in examples):
            return None
        groups = self.data.groups[self.indices[is_used]]
        segmenter = fit_segmenter(examples, groups, len(classes), STEPS[effort], params.seed)
        areas = [each.counts.sum(axis=0) for each in examples if each.is_complete]
        shares = [
            own[1:].reshape(-1, len(classes)).sum(axis=0) / max(1, own.sum()) for own in areas
        ]
        means = np.mean(shares or [np.zeros(len(classes))], axis=0)
        regions = Regions.of(params)
        return OutlinePredictor(
            classes, segmenter, self.patch, means, regions, params.pixel_size or ""
        )

    def cross_validated(self) -> tuple[Integers, list[OutlineAnswer]]:
        """Return the indices of some finished images, and their answers from quick fits without
        their groups."""
        folds = np.unique(self.data.groups[self.indices], return_inverse=True)[1] % FOLDS
        finished = np.flatnonzero([each.is_complete for each in self.examples])[:HELD_OUT]
        backbone = backbone_of(self.data.store.encoder)
        answers = {}
        for fold in np.unique(folds[finished]).tolist():
            if predictor := self.predictor(folds != fold, Effort.QUICK):
                for number in finished[folds[finished] == fold].tolist():
                    answers[number] = predictor.outlined(backbone, self.originals[number])
        return self.indices[list(answers)], list(answers.values())

    def scale(self) -> Scale:
        """Fit what reads a new picture's magnification, and tells whether it is unfamiliar."""
        params = self.data.params
        numbers = range(min(len(self.indices), CROPPED_PICTURES))
        each = CROPS * max(1, 4 // len(numbers))

        def crops(number: int) -> TrainingCrops:
            seed = self._id(number) ^ params.seed
            return training_crops(self._tiled(number), Regions.of(params), each, seed)

        fixed = params.magnification or 0.0
        return Scale.fit(list(map(crops, numbers)), self.patch, self.typical_size, fixed)

    def _id(self, number: int) -> int:
        return int(self.data.store.images.ids[self.data.train.rows[self.indices[number]]])

    def _tiled(self, number: int) -> TiledPicture:
        original, backbone = self.originals[number], backbone_of(self.data.store.encoder)
        return TiledPicture(backbone, original.read(), grid_at(original.size, self.patch))

    def _example(self, number: int) -> Example:
        """The page fits after each stroke, which changes only one example. So they are kept."""
        data, params = self.data, self.data.params
        own = data.train.subset(self.indices[number : number + 1])
        shapes = [(label, box.tobytes(), text) for label, box, text in own.outlines_of(0)]
        clicks = clicks_of(own, 0)
        state = shapes, clicks.tobytes(), bool(fully_outlined(own)[0]), len(own.classes), self.patch
        key = "example", self._id(number)
        kept = data.feature_data.kept
        if key not in kept or kept[key][0] != state:
            picture = self._tiled(number)
            size = working_size(self.originals[number].size, self.patch)
            new = example_of(
                picture.all_tokens(),
                working_pixels(picture.pixels, size),
                taught(own, 0, size, with_cores=params.count),
                Regions.of(params).mask(size),
                1 + len(own.classes) * (2 if params.count else 1),
                self._id(number) ^ params.seed,
            )
            kept[key] = state, new._replace(clicks=clicks[:, 1:])
        example: Example = kept[key][1]
        return example
