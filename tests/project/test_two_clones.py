"""Two people label, commit, pull, apply experiments and are killed. Git and DVC are real.

Each one's tables must always say what a plain dictionary says that they meant.
"""

import random
import subprocess
from contextlib import chdir, suppress
from itertools import count
from pathlib import Path

import pytest
from dvc.repo import Repo

from selftaught.core import paths
from selftaught.core.params import Params
from selftaught.dataset.catalog import Collection
from selftaught.dataset.user_rows import split_images
from selftaught.io.annotations.label_rows import id_text
from selftaught.project.labels import store as store_module
from selftaught.project.labels.editing import Editor
from selftaught.project.labels.log import Change, Outcome
from selftaught.project.labels.sheets import GROUPS, LABELS, label_value
from selftaught.project.labels.store import LabelStore
from selftaught.project.setup import template
from selftaught.project.setup.init import DVC_FILES
from tests.helpers import collect
from tests.support.drawn import save_folders
from tests.support.project import environment

CLASSES = "cat", "dog", "owl"
PIPELINE = b"stages: {copy: {cmd: cp params.yaml out, params: [n], outs: [out]}}"
NUMBERS = count(1)


def git(command):
    done = subprocess.run(f"git {command}", shell=True, capture_output=True, text=True)
    assert not done.returncode, done.stdout + done.stderr
    return done.stdout.strip()


class Killed(BaseException):
    pass


class Person:
    """`meant` has each image's labels, which are several in a dispute. It works in its clone."""

    def __init__(self, folder, collection, shared):
        self.folder, self.collection, self.shared = folder, collection, shared
        self.keys = [id_text(int(id)) for id in collection.ids]
        self.meant, self.base, self.groups, self.experiments = {}, {}, {}, []
        with chdir(folder):
            Editor(self.store()).register(CLASSES)

    def store(self):
        """A new one each time, as each command has."""
        return LabelStore(self.collection.resolver, False)

    def file(self, key):
        return f"{self.keys.index(key):05}.png"

    def click(self, key, label):
        store = self.store()
        new = label and label_value(self.file(key), [label])
        change = Change(LABELS, key, store.values(LABELS).get(key), new)
        assert not Editor(store).change(f"click {next(NUMBERS)}", [change]).refused
        self.meant[key] = {label} - {None}

    def type(self, key, label):
        if not self.meant.get(key):
            (store := self.store()).rows()
            with paths.LABELS.open("a") as table:
                table.write(f"{self.file(key)},{label}\n")
            self.meant[key] = {label}
            if any(
                old and label in old["labels"] for old in store.log.replaced_values(LABELS, key)
            ):
                assert store.settle(restore=False) == 1  # it looks like an older copy of the table

    def delete_and_commit(self, key):
        self.store().rows()
        self.commit()
        lines = paths.LABELS.read_text().splitlines(keepends=True)
        paths.LABELS.write_text("".join(line for line in lines if self.file(key) not in line))
        self.meant[key] = set()
        self.commit()

    def import_and_die(self, key, label, writes):
        """It dies after so many files, or at -1 before it has logged anything."""
        store, group = self.store(), f"thing {self.keys.index(key) % 3}"
        save, left = store._save, count(writes, -1)

        def dying(*arguments):
            if next(left) <= 0:
                raise Killed
            save(*arguments)

        def decide():
            if writes < 0:
                raise Killed
            store._save = dying
            new = {
                LABELS: label_value(self.file(key), [label]),
                GROUPS: {"file": self.file(key), "group": group},
            }
            return Outcome([Change(n, key, store.values(n).get(key), new[n]) for n in new], [])

        with suppress(Killed):
            store.apply(f"import {next(NUMBERS)}", decide)
        if writes >= 0:
            self.meant[key], self.groups[key] = {label}, group

    def experiment(self):
        self.store().rows()
        self.experiments.append(name := f"try{next(NUMBERS)}")
        with Repo() as repo:
            repo.experiments.run(name=name, params=[f"n={next(NUMBERS)}"])
        git("checkout HEAD params.yaml")

    def apply(self, name):
        with Repo() as repo:
            repo.experiments.apply(name)
        git("checkout HEAD params.yaml")

    def commit(self):
        git("add . && git commit --allow-empty -qm Labels")

    def exchange(self):
        self.store().rows()
        self.commit()
        git("pull -q --no-edit && git push -q")
        theirs, groups = self.shared
        for key in self.keys:
            old, one, other = (each.get(key, set()) for each in (self.base, self.meant, theirs))
            self.meant[key] = one if other == old else other if one == old else one | other
        self.groups |= groups
        self.base = dict(self.meant)
        self.shared[:] = dict(self.meant), dict(self.groups)

    def check(self):
        store = self.store()
        rows = store.whole_rows()
        found = {key: set(value["labels"]) for key, value in store.values(LABELS).items()}
        assert found == {key: labels for key, labels in self.meant.items() if labels}
        assert {key: value["group"] for key, value in store.values(GROUPS).items()} == self.groups
        split = split_images(self.collection, rows, Params(**EVERY_CLASS))
        used = {self.keys[entry] for entry in split.train}
        assert used == {key for key, labels in self.meant.items() if len(labels) == 1}


EVERY_CLASS = {
    **dict.fromkeys(("labeled_classes", "unlabeled_classes")),
    "split_method": "by_content",
    "test_fraction": 0,
}


@pytest.fixture
def people(tmp_path, mnist, monkeypatch):
    for name, value in environment().items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(store_module, "QUIET_SECONDS", 0)
    collector = collect(save_folders(tmp_path / "pile", mnist[0][:8], [""] * 8))[1]
    shipped = template.project_files()
    files = {name: shipped[name] for name in (".gitignore", ".gitattributes")}
    files |= {"dvc.yaml": PIPELINE, "params.yaml": b"n: 0\n", str(paths.LOCK): b""}
    template.write_files(tmp_path / "start", template.starting_files() | DVC_FILES | files)
    with chdir(tmp_path / "start"):
        git("init -q && git add . && git commit -qm Start && git clone -q --bare . ../origin")
        git("clone -q ../origin ../one && git clone -q ../origin ../two")
    collection, shared = Collection(collector.catalog(), collector.ids), [{}, {}]
    return [Person(tmp_path / name, collection, shared) for name in ("one", "two")]


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 4, 20])
def test_each_clone_holds_what_was_meant(people, seed):
    rng = random.Random(seed)
    actions = ["click"] * 4 + ["exchange", "apply"] * 2
    actions += ["withdraw", "type", "delete", "kill", "commit", "experiment"]
    for _ in range(45):
        person, action = rng.choice(people), rng.choice(actions)
        key, label = rng.choice(person.keys), rng.choice(CLASSES)
        print(person.folder.name, action, person.file(key), label)
        with chdir(person.folder):
            if action in ("click", "withdraw"):
                person.click(key, label if action == "click" else None)
            elif action == "type":
                person.type(key, label)
            elif action == "delete":
                person.delete_and_commit(key)
            elif action == "kill":
                person.import_and_die(key, label, rng.randint(-1, 2))
            elif action == "apply" and person.experiments:
                person.apply(rng.choice(person.experiments))
            elif action == "commit":
                person.store().rows()
                person.commit()
            elif action != "apply":
                getattr(person, action)()
            if rng.random() < 0.5:  # so that several things happen between two looks
                person.check()
    for person in (*people, people[0]):
        with chdir(person.folder):
            person.exchange()
            person.check()
    assert people[0].meant == people[1].meant and any(people[0].meant.values())


def test_a_dispute_is_left_out_with_both_answers_until_someone_decides(people):
    key = people[0].keys[0]
    for person, label in zip(people, CLASSES, strict=False):
        with chdir(person.folder):
            person.click(key, label)
            person.exchange()
    with chdir(person.folder):
        split = split_images(person.collection, person.store().rows(), Params(**EVERY_CLASS))
        assert not len(split.train) and "00000.png: dog or cat" in split.remarks()[0]
        person.click(key, "cat")
        person.check()
        assert Path(paths.LABELS).read_text().count("00000.png") == 1
