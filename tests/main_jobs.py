"""The main jobs, as a user does them, with nothing but Python: `python run.py jobs`.

It needs no Git, shell or test library, so it also runs on Windows under Wine.
"""

import csv
import io
import json
import os
import shutil
import stat
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, closing, suppress
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np
import psutil
from PIL import Image
from tiny_backbone import save_tiny_backbone

from selftaught.core.file_state import being_written
from selftaught.core.params import read_yaml
from selftaught.project.setup.params_file import rewritten

IS_WINDOWS = sys.platform == "win32"
PHOTOS = Path(__file__).resolve().parents[1] / "data/sources/photos"
CLASSES = "łąka", "con.x"
SORT = "selftaught", "sort", "--model", "data/models/model.npz", "--min-confidence", "0"
PIPES = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def start(*command, **streams):
    return subprocess.Popen([sys.executable, "-m", *command], encoding="utf-8", **PIPES | streams)


def run(*command, fails=False):
    print(*command[:2], flush=True)
    with start(*command) as process:
        output, errors = process.communicate()
    assert bool(process.returncode) == fails and "Traceback" not in errors, output + errors
    return errors if fails else output


def kill(process):
    with suppress(psutil.NoSuchProcess):  # on Windows, Python ends with its launcher
        process.kill()


def stop(process):
    for child in psutil.Process(process.pid).children(recursive=True):
        kill(child)
    process.kill()
    process.communicate()


def set_params(**values):
    path = Path("params.yaml")
    path.write_text(rewritten(path, read_yaml(path) | values), "utf-8")


def make_a_project():
    rng = np.random.default_rng(0)
    Path("pile/łąka").mkdir(parents=True)
    for number in range(60):
        pixels, at = rng.integers(0, 60, (16, 16), "uint8"), rng.integers(3, 12)
        (pixels if number % 2 else pixels.T)[at : at + 2] = 230
        Image.fromarray(pixels).save(f"pile/łąka/{number:02}.png")
    options = "--source", "pile", "--backbone", "none", "--class-folders"
    told = run("selftaught", "init", "my project", *options)
    assert ("pushd " in told and "&&" not in told) if IS_WINDOWS else "cd '" in told, told


def import_and_train():
    rows = "".join(f"łąka\\{n:02}.png;{CLASSES[n % 2]}\r\n" for n in range(50))
    Path("../labels.csv").write_bytes(f"file;label\r\n{rows}".encode("utf-16"))  # as PowerShell's >
    assert "50 new" in run("selftaught", "labels", "import", "../labels.csv")
    set_params(hidden_size=25, warmup_steps=60, max_iter=5, patch_count=2000, landmarks=0)
    run("dvc", "repro")


def predict_and_sort():
    rows = list(csv.DictReader(io.StringIO(run("selftaught", "predict", "../pile/łąka/5*.png"))))
    assert [row["label"] for row in rows] == list(CLASSES) * 5, rows
    os.chmod("../pile/łąka/01.png", stat.S_IREAD)
    command = "selftaught", "sort", "../pile", "--into", "../sorted", "--min-confidence"
    assert "Added 60" in run(*command, "0")
    assert len(list(Path("../sorted").glob("con_x-*/*.png"))) == 30

    Path("../more.csv").write_text(f"file,label\n01.png,{CLASSES[0]}\n", "utf-8")
    overwrite = "selftaught", "labels", "import", "../more.csv", "--overwrite"
    if IS_WINDOWS:
        with open("data/labels.csv"):  # as Excel does, which keeps it from being replaced
            assert "open in another program" in run(*overwrite, fails=True)
    else:
        run(*overwrite)
    assert "Moved 1" in run(*command, "0", "--model", "data/models/model.npz")
    os.chmod("../pile/łąka/01.png", stat.S_IREAD | stat.S_IWRITE)


def sort_into_links():
    if "WINEPREFIX" in os.environ:  # Wine says that it has made a link, and makes none
        return
    with start(*SORT, "../pile", "--into", "../linked", "--link") as process:
        errors = process.communicate()[1]
    links = list(Path("../linked").glob("*/*.png"))
    assert "Developer Mode" in errors if process.returncode else len(links) == 60, errors


def sort_past_an_open_record():
    """The photographs lie in the repository, which under Wine is on another drive."""
    command = *SORT, str(PHOTOS), "../pile", "--into", "../sorted"
    if IS_WINDOWS:
        import win32file

        sharing = win32file.GENERIC_READ, win32file.FILE_SHARE_READ, None, win32file.OPEN_EXISTING
        with closing(win32file.CreateFile("../sorted/record.csv", *sharing, 0, None)):  # as Excel
            assert "open in another program" in run(*command, fails=True)
    run(*command)
    with open("../sorted/record.csv", encoding="utf-8-sig", newline="") as file:
        recorded = [Path(row["file"]).name for row in csv.DictReader(file)]
    for photo in PHOTOS.glob("*.png"):
        assert recorded.count(photo.name) == 1, recorded
    assert len(list(Path("../sorted").glob("*/*.png"))) == 70


def sort_what_arrives():
    Path("../camera").mkdir()
    print("selftaught sort --watch", flush=True)
    watcher = start(*SORT, "../camera", "--into", "../arrived", "--watch")
    try:
        for count, name in enumerate(["50.png", "51.png"], 1):
            shutil.copy(f"../pile/łąka/{name}", "../camera")
            deadline = time.monotonic() + 60
            while len(list(Path("../arrived").glob("*/*.png"))) < count:
                assert time.monotonic() < deadline and watcher.poll() is None
                time.sleep(0.25)
    finally:
        stop(watcher)


def fit_in_a_script():
    """It has no `if __name__` guard, and prints into a file in the system's own encoding."""
    Path("../backbone").mkdir()
    save_tiny_backbone(Path("../backbone"))
    script = f"""
import selftaught
labels = {{f"{{n:02}}.png": {CLASSES}[n % 2] for n in range(50)}}
model = selftaught.fit("../pile", labels, backbone="../backbone", class_folders=[])
assert [row["label"] for row in model.table("../pile")[50:]] == list({CLASSES}) * 5
"""
    Path("../script.py").write_text(script, "utf-8")
    print("selftaught.fit", flush=True)
    log = Path("../script.log")
    with log.open("wb") as file:  # a pipe would be kept open by the desktop that Wine then starts
        streams = PIPES | {"stdout": file, "stderr": file}
        failed = subprocess.call([sys.executable, "../script.py"], timeout=300, **streams)
    assert not failed, log.read_text("ascii", "replace")


def label_and_train_on_the_page():
    def ask(name, **body):
        request = Request(address.replace("/?", f"/api/{name}?"), json.dumps(body).encode())
        request.add_header("Content-Type", "application/json")
        with urlopen(request) as answer:
            return json.load(answer)

    def finished_job():
        while (job := ask("summary")["job"]) and job["isRunning"]:
            time.sleep(0.5)
        return job

    print("selftaught label", flush=True)
    server = start("selftaught", "label", "--no-browser", "--port", "0", stderr=subprocess.DEVNULL)
    try:
        address = next(line for line in server.stdout if "http://" in line).split()[-1]
        finished_job()
        (cards,) = ask("browse", at="", by="name", value="5")["grids"]
        card = next(card for card in cards if Path(card["file"]).stem >= "50")  # it has no label
        new = {"file": card["file"], "labels": [CLASSES[0]], "set": "", "checked": False}
        change = {"sheet": "labels", "key": card["id"], "old": None, "new": new}
        assert ask("save", id="1", changes=[change])["made"] == 1
        ask("train")
        job = finished_job()
        assert (job["name"], job["error"]) == ("train", ""), job
    finally:
        stop(server)
    figures = json.loads(Path("data/evaluation/figures.json").read_bytes())
    assert figures["n_train"] + figures["n_test"] == 51


def serve():
    server = start("selftaught", "serve", "--port", "0", "--model", "data/models/model.npz")
    try:
        line = next(line for line in server.stdout if "http://" in line)
        address = next(word for word in line.split() if "http://" in word).rstrip(",./")
        picture = Path("../pile/łąka/51.png").read_bytes()
        request = Request(address.removesuffix("/predict") + "/predict", picture)
        request.add_header("Content-Type", "image/png")
        with urlopen(request) as answer:
            assert b"con.x" in answer.read()
    finally:
        stop(server)


def notice_a_writer():
    with open("../frame.png", "wb"):
        assert being_written(["../frame.png"]) or sys.platform == "darwin"  # which shows no modes
    assert not being_written(["../frame.png"])


def end_with_a_killed_dvc():
    set_params(warmup_steps=10**6)
    dvc = start("dvc", "repro")
    next(line for line in dvc.stderr if line.startswith("training"))
    family = [psutil.Process(dvc.pid), *psutil.Process(dvc.pid).children(recursive=True)]
    stages = [each for each in family if "stages.train_autoencoder" in " ".join(each.cmdline())]
    for process in family[: family.index(stages[0])]:
        kill(process)
    _, alive = psutil.wait_procs(stages, timeout=30)
    alive = [each for each in alive if each.status() != psutil.STATUS_ZOMBIE]
    for process in alive:
        kill(process)
    assert not alive


if __name__ == "__main__":
    os.environ["DVC_NO_ANALYTICS"] = "1"
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    started = time.monotonic()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home, chdir(home):
        os.environ["SELFTAUGHT_CACHE"] = os.path.join(home, "cache")
        make_a_project()
        os.chdir("my project")
        for job in (
            import_and_train,
            predict_and_sort,
            sort_into_links,
            sort_past_an_open_record,
            sort_what_arrives,
            fit_in_a_script,
            label_and_train_on_the_page,
            serve,
            notice_a_writer,
            end_with_a_killed_dvc,
        ):
            job()
    print(f"The main jobs work on {sys.platform}, in {time.monotonic() - started:.0f} s.")
