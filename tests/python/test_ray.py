"""weftnn.ray on a cluster of this machine's own. `make test-ray` installs what it needs."""

import json
import os
import random
import subprocess
import sys
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

ray = pytest.importorskip("ray", reason="`make test-ray` installs Ray")

import pyarrow.parquet  # noqa: E402
from huggingface_hub import constants  # noqa: E402
from ray_guard import guarded_init  # noqa: E402

import weftnn.ray  # noqa: E402
from examples.embed_texts import Embedder  # noqa: E402
from weftnn.ray import Predictor  # noqa: E402

X = np.arange(12, dtype=np.float32).reshape(4, 3)


@pytest.fixture(autouse=True)
def guard(monkeypatch):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setattr(ray, "init", guarded_init)


@pytest.fixture
def cluster(guard):
    with weftnn.ray.cluster(num_cpus=4, object_store_memory=256 << 20):
        assert ray.util.get_node_ip_address() == "127.0.0.1"
        yield


@pytest.fixture(scope="module")
def model():
    builder = weftnn.GraphBuilder()
    x = builder.input("x", "float32", ["rows", 3])
    return builder.build({"y": x * 2, "total": builder.reduce_sum(x)}, threads=7)


def watched(base):
    """The predictor, with columns that say who made each row."""

    class Watched(base):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.born = time.time_ns()

        def __call__(self, batch):
            facts = {"process": os.getpid(), "born": self.born, "threads": self.model.threads}
            return super().__call__(batch) | {name: np.full(len(batch["id"]), fact) for name, fact in facts.items()}

    return Watched


def columns(dataset):
    rows = sorted(dataset.take_all(), key=lambda row: row["id"])
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def test_two_workers_embed_texts_as_one_process_does(cluster):
    words = "the a quiet red river engine café sings under over Tuesday 42 weaves slowly, north. why?".split()  # noqa: SIM905
    dice = random.Random(0)
    texts = [" ".join(dice.choices(words, k=dice.randint(1, 16))) for _ in range(2000)]
    embed = Embedder()
    expected = np.concatenate([embed({"text": batch})["embedding"] for batch in np.split(np.array(texts), 40)])

    dataset = ray.data.from_items([{"id": id, "text": text} for id, text in enumerate(texts)], override_num_blocks=40)
    two = ray.data.ActorPoolStrategy(size=2)
    found = columns(dataset.map_batches(watched(Embedder), batch_size=50, num_cpus=1, compute=two))

    assert found["text"].tolist() == texts
    assert_array_equal(found["embedding"], expected)
    assert_allclose(np.linalg.norm(expected, axis=1), 1, rtol=1e-5)
    assert len(set(found["process"]) - {os.getpid()}) == 2
    assert len(set(found["born"])) == 2, "a worker loaded the model again"
    assert set(found["threads"]) == {1}


def test_a_model_is_sent_to_a_worker_and_takes_its_cpus(cluster, model):
    dataset = ray.data.from_items([{"id": id, "x": row} for id, row in enumerate(X)])
    one = ray.data.ActorPoolStrategy(size=1)
    found = columns(
        dataset.map_batches(watched(Predictor), fn_constructor_args=[model, ["y"]], num_cpus=3, compute=one)
    )
    assert_array_equal(found["y"], 2 * X)
    assert set(found["threads"]) == {3}
    assert "x" not in found


def test_the_manual(source_dir, tmp_path):
    builder = weftnn.GraphBuilder()
    builder.build({"y": builder.input("x", "float32", ["batch", 3]) * 2}).save(tmp_path / "scale.onnx")
    example = (source_dir / "docs/python.md").read_text().split("## Ray")[1].split("```python")[1].split("```")[0]
    environment = dict(os.environ)
    exec(example.replace("/models", str(tmp_path)), names := {})
    assert_array_equal(names["doubled"]["y"], np.full((1000, 3), 2))
    assert not ray.is_initialized()
    assert os.environ["HOME"] == environment["HOME"]
    assert "RAY_AUTH_TOKEN" not in os.environ.keys() - environment.keys()


def test_the_example_stays_on_loopback_and_out_of_the_home(source_dir, tmp_path):
    texts = ["a quiet river", "the red engine"]
    expected = Embedder()({"text": np.array(texts)})["embedding"]  # The model is then in the cache.
    (tmp_path / "texts.txt").write_text("\n".join(texts))
    (home := tmp_path / "home").mkdir()
    (home / "hub").symlink_to(constants.HF_HUB_CACHE)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    environment |= {"HOME": str(home), "HF_HUB_CACHE": "~/hub", "HF_HUB_OFFLINE": "1"}
    scripts = [source_dir / "tests/python/ray_guard.py", source_dir / "examples/embed_texts.py"]
    command = [sys.executable, *scripts, tmp_path / "texts.txt", tmp_path / "embedded"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600, check=False)

    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout.splitlines()[-1]) == ["127.0.0.1"]
    assert [path.name for path in home.iterdir()] == ["hub"]
    rows = pyarrow.parquet.read_table(tmp_path / "embedded").sort_by("text").to_pydict()
    assert rows["text"] == texts
    assert_allclose(np.array(rows["embedding"]), expected, atol=1e-6)


def test_an_address_is_joined_as_it_is(monkeypatch):
    calls = []
    monkeypatch.setattr(ray, "init", lambda *given, **options: calls.append((given, options, os.environ["HOME"])))
    monkeypatch.setenv("RAY_ADDRESS", "auto")
    with weftnn.ray.cluster(namespace="texts"):
        assert calls == [(("auto",), {"namespace": "texts"}, os.environ["HOME"])]


def rows_of(*rows):
    return np.fromiter(rows, object)


def test_a_column_of_lists_is_stacked(model, tmp_path):
    model.save(tmp_path / "model.onnx")
    assert_array_equal(Predictor(tmp_path / "model.onnx", ["y"])({"x": rows_of(*X)})["y"], 2 * X)


@pytest.mark.parametrize(
    ("options", "batch", "message"),
    [
        ({"outputs": ["z"]}, {}, r"outputs is \['z'\], but the model has \['y', 'total'\]"),
        ({"backend": "reference"}, {}, "keeps the options that it was loaded with"),
        ({}, {"data": X}, r"""no column for the input "x"; the batch has \['data'\]"""),
        ({}, {"x": X}, r'output "total" has the shape \(\), and so no row for each'),
        ({}, {"x": rows_of(X[0], X[1, :2])}, 'the rows of the column "x" differ in shape'),
    ],
)
def test_mistakes_are_named(model, options, batch, message):
    with pytest.raises(weftnn.Error, match=message):
        Predictor(model, **options)(batch)
