"""Each parameter's type, default and range. A new one is declared here, beside its stage's others.

Nothing here can change what a stage makes of a value, so no stage depends on this file.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from selftaught.config import paths
from selftaught.core.limits import MAX_DETAIL

Classes = list[int | str] | None
Region = Annotated[list[Annotated[float, Field(ge=0, le=1)]], Field(min_length=4, max_length=4)]


class Keys(BaseModel):
    """params.yaml says what each one means."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)

    seed: int = Field(default=0, ge=0, lt=2**31)

    source: str = Field(default=paths.MNIST, min_length=1)
    unlabeled_source: str = Field(default=paths.NO_SOURCE, min_length=1)
    image_size: int | None = Field(default=None, ge=2, le=512)
    detail: int | None = Field(default=None, ge=4, le=MAX_DETAIL)
    color: bool = False
    exclude: list[str] | str | None = []
    class_folders: Classes = None
    unlabeled_folders: Classes = []
    pages: Annotated[int, Field(ge=1)] | Literal["all"] | None = None
    pixel_range: list[float] | None = Field(default=None, min_length=2, max_length=2)

    labeled_classes: Classes = [0, 1, 2, 3, 4]
    unlabeled_classes: Classes = [5, 6, 7, 8, 9]
    split_method: Literal["file_order", "stratified", "provided", "by_content"] = "file_order"
    test_fraction: float = Field(default=0.5, ge=0, lt=1)
    labels_per_class: int | None = Field(default=None, ge=1)
    several_labels: bool = False
    count: bool = False
    group_by: str | None = Field(default=None, min_length=1)

    backbone: str | None = Field(default=None, min_length=1)
    patch_size: int | None = Field(default=None, ge=2, le=32)
    patch_count: int = Field(default=40_000, ge=1, le=1_000_000)
    preprocessing: Literal["none", "center", "pca", "pca_whiten", "zca"] = "none"
    retained_variance: float = Field(default=0.99, gt=0, le=1)
    whitening_epsilon: float = Field(default=0.1, gt=0)

    hidden_size: int = Field(default=200, ge=1, le=10_000)
    rho: float = Field(default=0.1, gt=0, lt=1)
    beta: float = Field(default=3, ge=0, le=1e6)
    weight_decay: float = Field(default=3e-3, ge=0, le=1e6)
    warmup_steps: int = Field(default=350, ge=0, le=1_000_000)
    max_iter: int = Field(default=400, ge=0)
    tolerance: float = Field(default=1e-3, ge=0)

    representation: Literal["replace", "concatenate"] = "replace"
    deskew: bool = False
    pool_grid: int = Field(default=5, ge=1)
    landmarks: int = Field(default=0, ge=0, le=4000)
    invariance: bool = False

    spread_labels: bool = False
    classifier: Literal["softmax", "svm", "ridge"] = "softmax"
    softmax_weight_decay: float = Field(default=1e-4, ge=0, le=1e6)
    softmax_max_iter: int = Field(default=100, ge=1)
    normal_class: str | int | None = None
    false_alarms: float = Field(default=0.05, gt=0, lt=1)
    ignore_regions: list[Region] | None = []
    prepare: Literal["digit", "none"] = "digit"
