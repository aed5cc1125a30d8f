"""Choose the unlabeled, the training and the test images. dataset/split.py has the rules."""

from selftaught.core import paths
from selftaught.core.params import Params
from selftaught.core.storage import save_arrays, save_blocks
from selftaught.dataset.user_rows import training_keys
from selftaught.project.stages.running import run_stage
from selftaught.project.stages.splitting import report_split, splitting


def main(params: Params) -> None:
    with splitting(params) as split:
        train, test = split.labeled_sets()  # labeled_classes, divided by test_fraction
        unlabeled = split.pool()  # unlabeled_classes, without their labels
        save_arrays(paths.TRAIN, vars(train))
        save_arrays(paths.TEST, vars(test))
        save_arrays(paths.UNLABELED, vars(unlabeled))

        save_blocks(paths.TRAINING_KEYS, [training_keys(split, unlabeled, params)])
        report_split(unlabeled, train, test)


if __name__ == "__main__":
    run_stage(main)
