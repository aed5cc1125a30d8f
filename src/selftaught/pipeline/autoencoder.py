"""What the autoencoder is asked to do with its inputs."""

from selftaught.autoencoder.objective import Objective
from selftaught.autoencoder.training import Settings
from selftaught.config.params import Params


def training_settings(params: Params, linear_decoder: bool) -> Settings:
    return Settings(
        Objective(params.rho, params.beta, params.weight_decay, linear_decoder),
        hidden_size=params.hidden_size,
        warmup_steps=params.warmup_steps,
        max_iter=params.max_iter,
        tolerance=params.tolerance,
        seed=params.seed,
    )
