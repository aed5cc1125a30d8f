"""Draw the autoencoder's inputs from the unlabeled images, and fit their preprocessing.

method/preprocessing.py has PCA and whitening. The exercise uses neither.
"""

from selftaught.config import paths
from selftaught.config.params import Params
from selftaught.core.storage import save_arrays
from selftaught.pipeline.inputs import fit_inputs
from selftaught.pipeline.outputs import load_pool
from selftaught.pipeline.stage import run_stage, stored_images
from selftaught.pipeline.tracking import keep_watching


def main(params: Params) -> None:
    keep_watching()
    pool = load_pool()
    images, tiles = stored_images(pool.rows), stored_images(pool.patch_rows)
    # X is the pixels / 255. With `preprocessing`, it becomes (X − mean) M, where M is made of the
    # eigenvectors U and variances S of X: U for pca, and U (S + ε)^−½ Uᵀ for zca.
    inputs = fit_inputs(images, tiles, params, paths.cache())
    save_arrays(paths.SOURCE, inputs.source.arrays())
    save_arrays(paths.PREPROCESSING, inputs.arrays())


if __name__ == "__main__":
    run_stage(main)
