"""Every kind of classifier, by its name in params.yaml."""

from selftaught.config.params import Params
from selftaught.heads.ridge import RidgeTrainer
from selftaught.heads.softmax import SoftmaxTrainer
from selftaught.heads.svm import SvmTrainer


def trainer_for(params: Params, classes: int) -> SoftmaxTrainer | RidgeTrainer:
    """The classifier, as it learns from labels alone."""
    if params.classifier == "ridge":
        return RidgeTrainer(classes, params.softmax_weight_decay)
    kind = SvmTrainer if params.classifier == "svm" else SoftmaxTrainer
    return kind(classes, params.softmax_weight_decay, params.softmax_max_iter)
