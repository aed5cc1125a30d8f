"""Draw patches if asked to, and fit the preprocessing on the unlabeled images alone."""

from selftaught.core.blocks import Rows
from selftaught.core.storage import load_arrays, save_arrays
from selftaught.features.inputs import Inputs
from selftaught.features.patches import sample_patches
from selftaught.project import paths
from selftaught.project.params import Params
from selftaught.project.stage import run_stage, stored_images


def main(params: Params) -> None:
    unlabeled = load_arrays(paths.UNLABELED)
    if params.patch_size:
        images = stored_images(unlabeled["patch_rows"])
        patches = sample_patches(images, params.patch_size, params.patch_count, params.seed)
        inputs = Inputs(Rows(patches), are_patches=True)
    else:
        inputs = Inputs(stored_images(unlabeled["rows"]), are_patches=False)

    fitted = inputs.fitted(params.preprocessing, params.retained_variance, params.whitening_epsilon)
    save_arrays(paths.PREPROCESSING, fitted.arrays())


if __name__ == "__main__":
    run_stage(main)
