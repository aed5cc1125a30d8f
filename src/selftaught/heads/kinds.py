"""Every kind of classifier, by its name in params.yaml."""

from selftaught.config.params import Params
from selftaught.heads.ridge import RidgeTrainer
from selftaught.heads.softmax import CostFunction, SoftmaxTrainer, softmax_cost
from selftaught.heads.svm import svm_cost


def trainer_for(
    params: Params, classes: int, cost: CostFunction = softmax_cost
) -> SoftmaxTrainer | RidgeTrainer:
    """The classifier that `classifier` names, for labels alone. `cost` is the softmax's J."""
    if params.classifier == "ridge":
        return RidgeTrainer(classes, params.softmax_weight_decay)
    cost = svm_cost if params.classifier == "svm" else cost
    return SoftmaxTrainer(classes, params.softmax_weight_decay, params.softmax_max_iter, cost)
