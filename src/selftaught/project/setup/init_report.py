"""What `init` says about the project that it has made."""

from pathlib import Path

from selftaught.core.params import Params
from selftaught.core.storage import save_csv
from selftaught.io.images.stack import Picture
from selftaught.pipeline.name_patterns import bursts, suggested_group_by
from selftaught.pipeline.survey import Survey
from selftaught.project.setup.params_file import shown

BURSTS = Path("data/bursts.csv")
SECONDS_A_TOKEN = 3.5e-4  # on two cores


def explain_settings(params: Params, images: int) -> None:
    """Print the few settings that matter, with what they mean for so many images."""
    colour = "colour" if params.color else "grey"
    meanings = {"backbone": "a pretrained network" if params.backbone else "it learns from pixels"}
    if params.detail:
        minutes = images * params.detail * SECONDS_A_TOKEN / 60
        gigabytes = images * params.detail * (3 * 384 + 2 * 196 * (3 if params.color else 1)) / 1e9
        cost = f"about {max(1, minutes):,.0f} min on two cores, "
        cost += f"and {max(0.1, gigabytes):,.1f} GB of disk"
        meanings["detail"] = f"patches an image, in {colour}; the first run takes {cost}"
    else:
        meanings["image_size"] = f"the side of what the model sees, in {colour}"
    is_drawn = params.split_method == "by_content"
    meanings["split_method"] = (
        f"{params.test_fraction:.0%} of the images are kept for testing"
        if is_drawn
        else "the source's own test set"
    )
    optional = {
        "normal_class": "inspection: whatever is unlike these parts is odd",
        "several_labels": "an image may have any number of classes",
        "count": "it counts the things of each class, from a mark on each",
        "outline": "it outlines each class and measures it, from strokes or masks",
        "group_by": "images of one thing stay together",
    }
    meanings |= {key: meaning for key, meaning in optional.items() if getattr(params, key)}
    for key, meaning in meanings.items():
        print(f"  {key}: {shown(params.model_dump(), key)} ({meaning})")
    print("  params.yaml has the other settings.")


def propose(params: Params, survey: Survey, folder: Path) -> None:
    """Print what the labels and names only suggest, since that is for the user to decide."""
    survey.propose_task(params)
    if params.group_by or any(map(survey.imported.group_of, survey.imported.by_entry)):
        return
    names = survey.listing.file_names
    source = survey.sources[0]
    pictures = [entry.path for entry in source.entries if isinstance(entry, Picture)]
    if pattern := suggested_group_by(names, len(survey.training_counts())):
        print(
            f"Names such as {names[0]} suggest several shots of each thing. If that is so, keep "
            f"them together in params.yaml:\n  group_by: '{pattern}'"
        )
    elif len(pictures) == len(source) and (numbers := bursts(pictures)):
        save_csv(
            folder / BURSTS,
            ("file", "group"),
            zip(names, (f"burst {n}" for n in numbers), strict=False),
        )
        print(
            f"By their capture times, the pictures were taken in {numbers[-1] + 1:,} bursts. To "
            f"keep each together, in the project:\n  mv {BURSTS} data/groups.csv"
        )
