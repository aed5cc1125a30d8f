import json

import numpy as np
import pytest

from selftaught.io.annotations.boxes import box_in_pixels
from selftaught.io.annotations.matching import match_documents
from selftaught.io.annotations.reading import read_document
from selftaught.io.annotations.statements import ImportOptions
from tests.helpers import collect
from tests.support.drawn import save_folders


@pytest.fixture
def read(tmp_path, mnist):
    """From files' texts to each image's labels, followed by its marks."""
    for side, digits in (("train_images", slice(3)), ("test_images", slice(3, 6))):
        save_folders(tmp_path / "images" / side, mnist[0][digits], [""] * 3)
    catalog = collect(tmp_path / "images")[1].catalog()

    def run(files, **answers):
        folder, options = tmp_path / "given/labels", ImportOptions(**answers)
        for name, text in ({"table.csv": files} if isinstance(files, str) else files).items():
            (path := folder / name).parent.mkdir(exist_ok=True, parents=True)
            path.write_text(text if isinstance(text, str) else json.dumps(text), "utf-8")
        path = folder if isinstance(files, dict) and len(files) != 1 else path
        found = match_documents([(path, read_document(path, catalog, options))], catalog, options)
        run.tested = [
            catalog.names([entry], short=True)[0]
            for entry, statements in found.by_entry.items()
            if any(s.set == "test" for s in statements)
        ]
        return {
            catalog.names([entry], short=True)[0]: found.labels_of(entry)
            + [[s.label, *box_in_pixels(s, np.array([28, 28]))] for s in statements if s.box]
            for entry, statements in found.by_entry.items()
        }

    run.folder = tmp_path / "given/labels"
    return run
