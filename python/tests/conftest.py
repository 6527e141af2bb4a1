import http.server
import subprocess
import sys
import threading

import numpy as np
import pytest
import spt_volume as sv
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


def waves(shape):
    """A smooth field in which no two voxels are alike."""
    t, z, y, x = np.indices(shape, np.float32)
    noise = np.random.default_rng(1).random(shape, np.float32)
    return np.sin(x / 9 + t) * np.cos(y / 7) + z / 40 + noise / 1000


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=False, capture_output=True, text=True, timeout=120)


def run_python(code):
    done = python("-c", code)
    assert done.returncode == 0, done.stderr
    return done.stdout


def spt(*arguments):
    return python("-m", "spt_volume", *arguments)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def field():
    array = waves((4, 40, 37, 70))
    array.flags.writeable = False
    return array


@pytest.fixture(scope="session")
def store(field, tmp_path_factory):
    path = tmp_path_factory.mktemp("stores") / "field.spt"
    sv.build(field, path, spacing=(0.5, 0.5, 2), units="mm")
    return path


@pytest.fixture
def server(store):
    """Serves `store` on loopback. It counts the bytes that it sends, and stalls while `is_open` is clear."""
    content = store.read_bytes()

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            httpd.is_open.wait()
            first, last = self.headers["Range"].removeprefix("bytes=").split("-")
            body = content[int(first) : int(last) + 1]
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {first}-{int(first) + len(body) - 1}/{len(content)}")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            httpd.sent += len(body)
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    httpd = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    httpd.url = f"http://127.0.0.1:{httpd.server_port}/field.spt"
    httpd.sent = 0
    httpd.is_open = threading.Event()
    httpd.is_open.set()
    threading.Thread(target=httpd.serve_forever, args=(0.02,), daemon=True).start()
    yield httpd
    httpd.is_open.set()
    httpd.shutdown()
    httpd.server_close()
