"""Draw the autoencoder's inputs from the unlabeled images, and fit their preprocessing.

method/preprocessing.py has PCA and whitening. The exercise uses neither.
"""

from selftaught.core import paths
from selftaught.core.dask_cluster import available_workers
from selftaught.core.params import Params
from selftaught.features.autoencoder_inputs import fit_inputs
from selftaught.pipeline.outputs import outputs
from selftaught.project.dvc_inputs import keep_watching
from selftaught.project.stages.running import run_stage


def main(params: Params) -> None:
    keep_watching()
    pool = outputs.load_pool()
    images, tiles = outputs.load_pixels(pool.rows), outputs.load_pixels(pool.patch_rows)
    # X is the pixels / 255. With `preprocessing`, it becomes (X − mean) M, where M is made of the
    # eigenvectors U and variances S of X: U for pca, and U (S + ε)^−½ Uᵀ for zca.
    with available_workers() as workers:
        inputs = fit_inputs(images, tiles, params, paths.cache(), workers)
    outputs.save_inputs(inputs)


if __name__ == "__main__":
    run_stage(main)
