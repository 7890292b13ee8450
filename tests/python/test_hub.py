"""hf:// addresses, against a stand-in for the hub on loopback."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import onnx
import pytest
from cli_support import refusal_of
from onnx_support import model_of

import weftnn

COMMIT = "c" * 40


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    """The address of a server that has the repository owner/net."""
    root = tmp_path_factory.mktemp("hub")
    (root / "onnx").mkdir()
    model = model_of("(float[1,32] x) => (float[1,1] y) { y = MatMul(x, w) }", w=np.full((32, 1), 0.5, np.float32))
    onnx.save(model, root / "onnx/net.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)
    weftnn.convert(root / "onnx/net.onnx", root / "net.webnn")
    files = {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*.*")}
    tree = [
        {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
        for name, data in files.items()
    ]
    info = {"id": "owner/net", "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            path = self.path.partition("?")[0]
            if path.startswith("/api/models/owner/net"):
                body = json.dumps(tree if "/tree/" in path else info).encode()
            else:
                body = files.get(path.split("/", 5)[-1]) if path.startswith("/owner/net/resolve/") else None
            self.send_response(404 if body is None else 200)
            if body is None:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", f'"{hashlib.sha1(body or b"").hexdigest()}"')
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            return body or b""

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def python(hub, tmp_path):
    def run(*arguments, **variables):
        own = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("HF_") and "proxy" not in name.lower()
        }
        own |= {"HF_ENDPOINT": hub, "HF_HOME": str(tmp_path), "HF_HUB_DISABLE_TELEMETRY": "1", **variables}
        return subprocess.run(
            [sys.executable, *arguments], env=own, cwd=tmp_path, capture_output=True, text=True, check=False
        )

    return run


@pytest.mark.parametrize("address", ["hf://owner/net/onnx/net.onnx", "hf://owner/net@main/net.webnn"])
def test_a_model_comes_with_its_weights_and_then_loads_offline(python, address):
    script = f"import numpy, weftnn; print(weftnn.load({address!r}).run({{'x': numpy.ones((1, 32), 'f')}})['y'])"
    result = python("-c", script)
    assert result.stdout == "[[16.]]\n", result.stderr
    result = python("-m", "weftnn", "run", address, "--value", "x=2", HF_HUB_OFFLINE="1")
    assert result.stdout.endswith("[32]\n"), result.stderr


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("hf://owner/net", "name one of its models: net.webnn, onnx/net.onnx"),
        ("hf://owner/net/absent.onnx", "there is no such file; name one of its models: net.webnn"),
        ("hf://other/net/net.onnx", "cannot be fetched: "),
        ("hf://owner", "expected hf://owner/repo/file"),
    ],
)
def test_an_address_that_names_no_model_is_explained(python, address, cause):
    result = python("-m", "weftnn", "inspect", address)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.splitlines()[-1].startswith(f"weft: {address}: {cause}")


def test_the_cache_is_never_a_target(python):
    address = "hf://owner/net/onnx/net.onnx"
    assert "cannot write" in python("-m", "weftnn", "convert", address, address).stderr


def test_without_the_extra_the_remedy_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(weftnn.Error, match=r'needs: pip install "weftnn\[hub\]"'):
        weftnn.load("hf://owner/net/net.onnx")
    assert "only the command of the Python package fetches" in refusal_of("run", "hf://owner/net/net.onnx")
