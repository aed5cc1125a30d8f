"""Draw the autoencoder's inputs from the unlabeled images, and fit their preprocessing."""

from selftaught.core.storage import save_arrays
from selftaught.project import paths
from selftaught.project.outputs import load_pool
from selftaught.project.params import Params
from selftaught.project.stage import run_stage, stored_images
from selftaught.workflow.inputs import fit_inputs


def main(params: Params) -> None:
    pool = load_pool()
    images, tiles = stored_images(pool.rows), stored_images(pool.patch_rows)
    inputs = fit_inputs(images, tiles, params, paths.cache())
    save_arrays(paths.SOURCE, inputs.source.arrays())
    save_arrays(paths.PREPROCESSING, inputs.arrays())


if __name__ == "__main__":
    run_stage(main)
