"""Choosing the settings that suit a user's images."""

from math import log2
from pathlib import Path

from selftaught.core.errors import UserError
from selftaught.core.params import CLASSIFIER_KEYS, ParamFields
from selftaught.dataset.image_sample import sample_of
from selftaught.features.backbone.dinov2 import SIDE
from selftaught.features.backbone.weights import DEFAULT, load_weights, weight_files
from selftaught.io.images.folder_layout import is_good
from selftaught.io.images.packing import PATCH_SIDE
from selftaught.io.images.view import page_number
from selftaught.pipeline.name_patterns import proven_group_by
from selftaught.pipeline.presets import PATCH_FEATURES, RIDGE, TOKEN_FEATURES, Values
from selftaught.pipeline.survey import Survey

LARGEST_SIZE = 64  # for features from pixels
TEST_FRACTION = 0.25
OWN_DATA: Values = {
    "labeled_classes": None,
    "unlabeled_classes": None,
    "test_fraction": TEST_FRACTION,
    "labels_per_class": None,
    "prepare": "none",
}
CLOSE_LOOK: Values = RIDGE | {"spread_labels": False, "softmax_weight_decay": 3e-3}
INSPECTED_TOKENS = 512  # with fewer, faint defects and misplaced pieces are lost
COUNTING_DETAIL = 1024  # the fit only starts from this, and chooses its own scale
# Counting and outlining read the backbone's tokens, so their stages get a few untrained units.
NO_AUTOENCODER: Values = {"hidden_size": 32, "warmup_steps": 0, "max_iter": 0, "patch_count": 2000}


def suited_settings(
    values: Values,
    survey: Survey | None,
    backbone: str | None,
    has_preset: bool,
    is_own: bool,
    test_fraction: float = TEST_FRACTION,
) -> Values:
    """Return the parameters `values`, changed to suit the surveyed images.

    Without a `survey`, the images are a shipped source's. `backbone` is the user's wish, if any,
    and `is_own` is true if the user has named the source. The images that `test_fraction` draws for
    the test have no say.
    """
    uses_marks = values["count"] or values["outline"]
    side = 28
    are_glyphs = True
    if is_own:
        values |= OWN_DATA | {"spread_labels": values["spread_labels"] or not has_preset}
        values["split_method"] = "by_content" if survey and not survey.has_test_set else "provided"
    if survey:
        fraction = 0 if survey.has_test_set else test_fraction
        sample = sample_of(survey.sources, fraction, values["seed"], page_number(values["pages"]))
        side = max(2, sample.side)
        are_glyphs = sample.are_glyphs
        values |= {"color": sample.has_colour, "pixel_range": sample.pixel_range}
        values["test_fraction"] = 0 if sample.is_all_test_side else test_fraction
        values["deskew"] &= are_glyphs
        values |= _from_names(values, survey)
        # Where every good part is grey, a coloured one is what must be seen.
        values["color"] |= values["normal_class"] is not None and sample.has_channels

    name = _backbone(backbone, is_wanted=uses_marks or not (are_glyphs or has_preset))
    if name:
        is_sorting = not (values["normal_class"] or values["several_labels"] or uses_marks)
        values |= TOKEN_FEATURES | {"backbone": name, "invariance": is_sorting}
    elif is_own and not has_preset:
        values |= _pixel_settings(side, are_glyphs)
    if uses_marks:
        values |= {"several_labels": True, "deskew": False} | NO_AUTOENCODER
        values |= {key: ParamFields.model_fields[key].default for key in CLASSIFIER_KEYS}
    elif values["normal_class"] is not None or values["several_labels"]:
        values |= CLOSE_LOOK
    if survey:
        # The backbone enlarges small images itself. Kept small, they take less disk.
        largest = SIDE if name else LARGEST_SIZE
        values["image_size"] = SIDE if name and side > SIDE // 2 else min(side, largest)
        values["patch_size"] = values["patch_size"] and min(values["patch_size"], side)
        looks_closely = (
            values["normal_class"] or values["several_labels"] or survey.has_training_marks
        )
        if name and (uses_marks or (looks_closely and side > SIDE // 2)):
            detail = COUNTING_DETAIL if uses_marks else detail_for(side)
            if values["outline"]:  # whose scale is just this
                detail = max(detail, detail_for(side))
            values |= {"detail": detail, "image_size": None}
            if values["normal_class"] is not None:
                values["max_tokens"] = INSPECTED_TOKENS
    return values


def detail_for(side: int) -> int:
    """Return a power of two: all of a small picture's patches, and fewer of a large one's."""
    cells = log2((side / PATCH_SIDE) ** 2)
    return int(2 ** max(min(max(round(cells), 8), 10), min(round(cells) - 3, 12)))


def _from_names(values: Values, survey: Survey) -> Values:
    """Return the settings that follow from the names of folders, files and classes."""
    names = survey.listing.file_names
    uses_marks = values["count"] or values["outline"]
    only, *others = survey.training_counts() or [""]
    is_inspection = not others and is_good(only) and not (survey.imported.has_several or uses_marks)
    return {
        "class_folders": survey.class_folders,
        "unlabeled_folders": list(survey.sources[0].unlisted),
        "several_labels": survey.imported.has_several,
        "group_by": values["group_by"] or proven_group_by(names),
        "normal_class": values["normal_class"] or (only if is_inspection else None),
    }


def _backbone(given: str | None, is_wanted: bool) -> str | None:
    """Return the backbone's name, if any. Its weights are fetched now, for running offline."""
    if given:
        if given.lower() == "none":
            return None
        folder = Path(given).expanduser()
        given = str(folder.resolve()) if folder.is_dir() else given
        load_weights(given)
        return given
    if not is_wanted:
        return None
    try:
        weight_files(DEFAULT)  # its checksum is known, so it need not be loaded
    except UserError as error:
        raise UserError(
            f"{error}\nOr give --backbone none, to learn from pixels alone, which is less accurate."
        ) from None
    return DEFAULT


def _pixel_settings(side: int, are_glyphs: bool) -> Values:
    """Return the settings for features from pixels."""
    # Small images are usually cut out around their subject. In a photograph it moves about.
    shape = {"pool_grid": 4} if side < LARGEST_SIZE else {"patch_size": 7, "pool_grid": 2}
    # Labels spread well among glyphs. Elsewhere neighbours often share only their background.
    return PATCH_FEATURES | shape | ({} if are_glyphs else RIDGE)
