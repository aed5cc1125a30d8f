"""Draw the autoencoder's inputs from the unlabeled images, and fit their preprocessing.

method/preprocessing.py has PCA and whitening. The exercise uses neither.
"""

from selftaught.core import paths
from selftaught.core.params import Params
from selftaught.core.storage import save_arrays
from selftaught.features.autoencoder_inputs import fit_inputs
from selftaught.project.dvc_inputs import keep_watching
from selftaught.project.stages.outputs import load_pool
from selftaught.project.stages.running import run_stage, stored_images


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
