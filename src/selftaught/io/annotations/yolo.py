"""YOLO's text files. A line is a class's number, and then numbers from 0 to 1: a box's middle and
size, which a pose's points may follow, or an outline. A confidence may come last."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from selftaught.core.errors import UserError
from selftaught.io.annotations.boxes import around, centred
from selftaught.io.annotations.shapes import of_polygons
from selftaught.io.annotations.statements import SHARES, Statement, listed

Line = Sequence[float]
MARGIN = 0.02  # by which a pose may reach beyond its box, and that beyond the picture


def lines_of(text: str) -> list[Line]:
    """Return the numbers on each line of a file that is not empty."""
    lines: list[Line] = [list(map(float, line.split())) for line in text.splitlines()]
    return [line for line in lines if line]


def statements(
    where: str,
    name: str,
    lines: Sequence[Line],
    classes: Mapping[int, str],
    has_poses: bool,
    outlines: bool = False,
) -> Iterator[Statement]:
    """Yield a box for each line of the file `where`, which is about the picture `name`."""
    base = Statement(where, name, "", frame=SHARES)
    for label, *numbers in lines:
        if classes and label not in classes:
            raise UserError(
                f"class {label:g} is not among the {len(classes)} names. Correct the list of names"
            )
        if has_poses or len(numbers) < 6:
            box, shape = centred(*numbers[:4]), ""
        elif outlines:
            box, shape = of_polygons([numbers[: len(numbers) // 2 * 2]])
        else:
            box, shape = around(numbers[:-1:2], numbers[1::2]), ""
        yield base._replace(label=classes.get(int(label), f"{label:g}"), box=box, shape=shape)
    if not lines:
        yield listed(base)


def are_poses(lines: Sequence[Line]) -> bool:
    """Return whether the long lines are poses rather than outlines, if no YAML file says.

    A point's third value, if any, is 2 if it is visible.
    """
    long = [line[1:] for line in lines if len(line) > 6]
    if any(2 in line[6::3] for line in long):
        return True
    if len(set(map(len, long))) != 1:
        return False
    numbers = np.array(long)
    middles, sizes = numbers[:, None, :2], numbers[:, None, 2:4]

    def in_boxes(points: np.typing.ArrayLike) -> bool:
        is_near = abs(np.subtract(points, middles)) <= sizes / 2 + MARGIN
        return bool((is_near | np.equal(points, 0)).all())

    # As an outline's second point, the size would lie near the others.
    if in_boxes(sizes) or (abs(middles - 0.5) + sizes / 2 > 0.5 + MARGIN).any():
        return False
    for width in (3, 2):
        count, spare = divmod(numbers.shape[1] - 4, width)
        points = numbers[:, 4 : 4 + count * width].reshape(len(long), count, width)
        if count and spare < 2 and in_boxes(points[..., :2]):
            if width == 3 and np.isin(points[..., 2], (0, 1)).all():
                return True
            raise UserError(
                "its lines could be poses or outlines. In the YAML file of names, add "
                "`kpt_shape: [POINTS, VALUES]` for poses, or `kpt_shape: []` for outlines"
            )
    return False
