"""Images that the benchmarks and tests make for themselves, and MNIST as plain arrays."""

import gzip
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from selftaught.io.images.download import locate

SOURCES = Path(__file__).parents[2] / "data/sources"
MNIST = SOURCES / "mnist"
TEXTURES = ("brick", "grass", "gravel")


def fashion_folder():
    """Debian's copy if it is installed, and otherwise a download."""
    debian = Path("/usr/share/datasets/fashion-mnist")
    if debian.is_dir():
        return debian
    return locate(SOURCES / "fashion-mnist", SOURCES.parent / "downloads")


def idx_arrays(folder=MNIST, side="train"):
    """Images and labels, read without the library."""
    images, labels = (
        np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=offset)
        for name, offset in (
            (f"{side}-images-idx3-ubyte.gz", 16),
            (f"{side}-labels-idx1-ubyte.gz", 8),
        )
    )
    return images.reshape(-1, 28, 28), labels


def unlabeled_digits(folder=MNIST):
    """The exercise's unlabeled side: classes 5 to 9 of the training images."""
    images, labels = idx_arrays(folder)
    return images[labels >= 5]


def save_folders(root, images, labels):
    """A PNG for each image, in a folder for each label."""
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        (root / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(root / str(label) / f"{number:05}.png")
    return root


def save_textures(root, seed=0, labels=10):
    """32×32 tiles. Training and unlabeled ones come from the top half of each photograph."""
    rng = np.random.default_rng(seed)
    for name in TEXTURES:
        photo = np.asarray(Image.open(SOURCES / "photos" / f"{name}.png").convert("L"))
        top, bottom = np.array_split(photo, 2)
        for folder, half, count in (
            (root / "labeled/train", top, labels),
            (root / "labeled/test", bottom, 100),
            (root / "unlabeled", top, 300),
        ):
            corners = rng.integers(np.array(half.shape) - 31, size=(count, 2))
            save_folders(folder, [half[y : y + 32, x : x + 32] for y, x in corners], [name] * count)


def photograph_digit(digit, rng, width=400, height=300):
    """An MNIST digit enlarged, as dark ink on unevenly lit paper, placed anywhere."""
    side = int(rng.uniform(0.3, 0.9) * height)
    ink = Image.new("L", (width, height))
    corner = tuple(int(rng.integers(length - side + 1)) for length in (width, height))
    ink.paste(Image.fromarray(digit).resize((side, side), Image.Resampling.BICUBIC), corner)
    ink = np.asarray(ink.filter(ImageFilter.GaussianBlur(0.7))) / 255

    y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    across, down, vignette = rng.uniform((-0.2, -0.2, 0), (0.2, 0.2, 0.15))
    light = rng.uniform(140, 200) * (1 + across * x + down * y - vignette * (x**2 + y**2))
    grey = light * (1 - rng.uniform(0.6, 0.9) * ink) + rng.normal(0, 3, ink.shape)
    return Image.fromarray((grey[..., None] * (1, 0.97, 0.9)).clip(0, 255).astype(np.uint8))


def save_shifted(path, digits, times):
    """`times` copies of the digits as one .npy file, each shifted by up to two pixels."""
    rng, count = np.random.default_rng(0), len(digits)
    array = np.lib.format.open_memmap(path, "w+", np.uint8, (times * count, 28, 28))
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(digits, ((0, 0), (2, 2), (2, 2))), (28, 28), axis=(1, 2)
    )
    for copy in range(times):
        down, across = rng.integers(5, size=(2, count)) if copy else (2, 2)
        array[copy * count : (copy + 1) * count] = windows[np.arange(count), down, across]
    array.flush()
