"""weftnn.ray on a cluster of this machine's own. `make test-ray` installs what it needs."""

import os
import random
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

# Ray reads these as it is imported. The second keeps it on loopback.
os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
ray = pytest.importorskip("ray", reason="`make test-ray` installs Ray")

from huggingface_hub import constants  # noqa: E402

import weftnn  # noqa: E402
from examples.embed_texts import Embedder  # noqa: E402
from weftnn.ray import Predictor  # noqa: E402

X = np.arange(12, dtype=np.float32).reshape(4, 3)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    # Without this file Ray asks the clouds' metadata servers where it is, even if its statistics are off.
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_CACHE", constants.HF_HUB_CACHE)
        patch.setenv("HOME", str(home))
        ray.init("local", num_cpus=4, include_dashboard=False, object_store_memory=256 << 20)
        assert ray.util.get_node_ip_address() == "127.0.0.1"
        yield
        ray.shutdown()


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


def test_the_manual(cluster, source_dir, tmp_path):
    builder = weftnn.GraphBuilder()
    builder.build({"y": builder.input("x", "float32", ["batch", 3]) * 2}).save(tmp_path / "scale.onnx")
    example = (source_dir / "docs/python.md").read_text().split("## Ray")[1].split("```python")[1].split("```")[0]
    exec(example.replace("/models", str(tmp_path)), names := {})
    assert_array_equal(names["doubled"].take_batch(2000)["y"], np.full((1000, 3), 2))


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
