"""`make demo`, with the published weights and real photographs."""

import re
import subprocess
import sys

import pytest
from PIL import ExifTags, Image, ImageOps

from examples.demo import sample_photograph


@pytest.fixture
def demo(source_dir, build_dir):
    def run(*photograph):
        command = [sys.executable, source_dir / "examples/demo.py", build_dir / "examples/resnet50", *photograph]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    return run


@pytest.mark.parametrize(
    ("photograph", "subject"),
    [(None, "espresso"), ("chelsea.png", "cat"), ("motorcycle_left.png", "moped|scooter"), ("camera.png", "tripod")],
)
def test_it_names_the_subject(demo, photograph, subject):
    result = demo(sample_photograph(photograph)) if photograph else demo()
    assert result.returncode == 0, result.stderr
    shares, labels = zip(*re.findall(r"([\d.]+)%  (.+)", result.stdout), strict=True)
    assert len(labels) == 5
    assert list(shares) == sorted(shares, key=float, reverse=True)
    assert re.search(subject, labels[0])
    assert re.search(r"took [\d.]+ ms", result.stdout)


def test_a_photograph_is_turned_as_its_camera_says(demo, tmp_path):
    # Every decoder gives the same for flat, grey blocks of 8x8.
    blocks = Image.open(sample_photograph("camera.png")).resize((32, 32)).resize((256, 256), Image.Resampling.NEAREST)
    stored, turned = tmp_path / "stored.jpg", tmp_path / "turned.png"
    answers = set()
    for orientation in (3, 5, 6, 8):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        blocks.save(stored, exif=exif, quality=100)
        ImageOps.exif_transpose(Image.open(stored)).save(turned)
        found, wanted = (tuple(re.findall(r"[\d.]+%  .+", demo(path).stdout)) for path in (stored, turned))
        assert found == wanted
        answers.add(found)
    assert len(answers) == 4


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"words", "not a whole JPEG, PNG"),
        (sample_photograph("coffee.png").read_bytes()[:9999], "not a whole JPEG, PNG"),
    ],
    ids=["missing", "foreign", "truncated"],
)
def test_a_bad_photograph_is_named(demo, tmp_path, content, cause):
    path = tmp_path / "café au lait.PNG"
    if content:
        path.write_bytes(content)
    result = demo(path)
    assert result.returncode == 1
    assert f"{path}: {cause}" in result.stderr
