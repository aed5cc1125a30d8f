import gzip
import json
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from selftaught.core.errors import UserError
from selftaught.io.images.download import locate

CONTENT = bytes(range(256)) * 20
FAULTS = ("forbidden", "stall", "cut", "html", "wrong")


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        kind = self.path.split("/")[1]
        self.server.asked.append(kind)
        other = {"html": b"<html>Sign in</html>", "wrong": gzip.compress(b"other")}
        body = other.get(kind, gzip.compress(CONTENT))
        self.send_response(403 if kind == "forbidden" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:30] if kind in ("cut", "stall") else body)
        if kind == "stall":
            self.rfile.read(1)  # until the client gives up


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def fetch(tmp_path, server):
    def run(*kinds):
        mirrors = [f"http://127.0.0.1:{server.server_port}/{kind}/" for kind in kinds]
        manifest = {"mirrors": mirrors, "sha256": {"data.gz": sha256(CONTENT).hexdigest()}}
        (tmp_path / "source.json").write_text(json.dumps(manifest))
        return locate(tmp_path, tmp_path / "downloads", timeout=1) / "data.gz"

    return run


def test_each_fault_moves_on_and_a_good_file_is_fetched_once(fetch, server):
    for _ in range(2):
        assert gzip.decompress(fetch(*FAULTS, "good").read_bytes()) == CONTENT
    assert server.asked == [*FAULTS, "good"]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_download_is_never_kept(fetch, tmp_path, fault):
    with pytest.raises(UserError, match="no mirror"):
        fetch(fault)
    assert not [path for path in (tmp_path / "downloads").rglob("*") if path.is_file()]


def test_a_shipped_file_is_verified_by_its_content(fetch, tmp_path):
    (tmp_path / "data.gz").write_bytes(gzip.compress(CONTENT, compresslevel=1))
    assert fetch() == tmp_path / "data.gz"
    (tmp_path / "data.gz").write_bytes(gzip.compress(CONTENT[1:]))
    with pytest.raises(UserError, match="wrong checksum"):
        fetch()
