"""What the autoencoder is asked to do with its inputs."""

from dataclasses import fields

from selftaught.autoencoder.objective import Objective
from selftaught.autoencoder.training import Settings
from selftaught.config.params import Params


def training_settings(
    params: Params, linear_decoder: bool, objective: type[Objective] = Objective
) -> Settings:
    """How to train the autoencoder. Each constant of the objective is the parameter of its name."""
    values = dict(params, linear_decoder=linear_decoder)
    return Settings(
        objective(**{field.name: values[field.name] for field in fields(objective)}),
        hidden_size=params.hidden_size,
        warmup_steps=params.warmup_steps,
        max_iter=params.max_iter,
        tolerance=params.tolerance,
        seed=params.seed,
    )
