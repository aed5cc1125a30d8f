"""How an exported file agrees with `predict` on real test images, under two runtimes."""

import numpy as np

from benchmarks.measure import table
from benchmarks.real_sets import kept_project
from benchmarks.tabled_sets import TabledSet
from selftaught.core import paths
from selftaught.core.blocks import LOCAL
from selftaught.core.onnx_graph import session_for
from selftaught.evaluation.statistics import auroc
from selftaught.inference.model import open_model
from selftaught.inference.onnx.check import as_given
from selftaught.inference.onnx.export import onnx_file
from tests.support.openvino_runner import openvino_runner

MOST = 120


def rows(name, project, scratch):
    project.stages(last="train_softmax")
    model, test = (
        open_model(project / paths.MODEL, project / "data/cache"),
        project.arrays(paths.TEST),
    )
    step = 1 + (len(test["rows"]) - 1) // MOST
    files, truth = (
        [n.decode() for n in test["names"][::step]],
        test["classes"][test["labels"][::step]],
    )
    (path := scratch / "model.onnx").write_bytes(onnx_file(model, (1, 1)))
    answers, session = model.details(files), session_for(path.read_bytes())
    runners = {"ONNX Runtime": lambda image: session.run(None, {"image": image})}
    for runtime, run in (runners | {"OpenVINO": openvino_runner(path)}).items():
        outputs = list(LOCAL.map(run, (as_given(file, model) for file in files)))
        same = np.mean(
            [model.classes[o[0].argmax()] == a.label for o, a in zip(outputs, answers, strict=True)]
        )
        normal = model.predictor.about().get("normal_class")
        both = ([a.oddness for a in answers], [o[1][0] for o in outputs]) if normal else ()
        shown = " → ".join(f"{100 * auroc(np.array(each), truth != normal):.1f}" for each in both)
        yield name, runtime, len(files), f"{same:.1%}", shown


def main(scratch, sets, parts, kept):
    def projects():
        for name in ("bottles", "commutators"):
            yield name, TabledSet(parts / name, kept, "--normal", "good").project
        yield "clothing", kept_project(kept, "clothing", "--source", sets / "clothing")

    header = "Set", "Runtime", "Images", "The same label", "AUROC, `predict` → exported"
    table(header, (row for name, project in projects() for row in rows(name, project, scratch)))
