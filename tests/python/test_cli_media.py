"""Pictures and sounds as the command's inputs."""

import wave
from pathlib import Path

import numpy as np
import pytest
from cli_support import output_of, refusal_of, weft
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper
from onnx_support import model_of, save
from PIL import Image, ImageOps

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
SAMPLES = np.random.default_rng(1).integers(-30000, 30000, (50, 2), np.int16)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(PIXELS).save("été.png")
    for name, samples in ("mono.wav", SAMPLES[:, :1]), ("stereo.WAV", SAMPLES):
        with wave.open(name, "wb") as file:
            file.setparams((samples.shape[1], 2, 8000, 0, "NONE", ""))
            file.writeframes(samples.tobytes())


def command(port, file, *options, **metadata):
    model = model_of(f"({port} x) => ({port} y) {{ y = Identity(x) }}")
    helper.set_model_props(model, metadata)
    return "run", save(Path("same.onnx"), model), "-i", f"x={file}", "-o", "out.npz", *options


def fitted(*arguments, **metadata):
    result = weft(*command(*arguments, **metadata))
    assert result.returncode == 0, result.stderr
    return np.load("out.npz")["y"], result.stderr


@pytest.mark.parametrize(
    ("port", "expected", "account"),
    [
        (
            "float[n,3,h,w]",
            PIXELS.transpose(2, 0, 1)[None] / 255,
            "from 0 to 1 (--mean and --std would normalise it), as RGB in NCHW",
        ),
        ("uint8[1,6,8,3]", PIXELS[None], "from 0 to 255, as RGB in NHWC"),
        ("int8[6,8,3]", PIXELS.astype(int) - 128, "from -128 to 127, as RGB in HWC"),
    ],
)
def test_a_picture_takes_the_layout_and_type_of_its_port(port, expected, account):
    given, note = fitted(port, "été.png")
    assert_allclose(given, expected, atol=1e-6)
    assert note == f'weft: note: "x" is été.png: a PNG of 8x6, {account}\n'


def test_a_picture_is_normalised():
    given, _ = fitted("float[1,3,6,8]", "été.png", "--mean", "0.4,0.5,0.6", "--std", "0.25")
    assert_allclose(given[0], ((PIXELS / 255 - [0.4, 0.5, 0.6]) / 0.25).transpose(2, 0, 1), atol=1e-5)


@pytest.mark.parametrize("arguments", [["float[1,3,3,2]"], ["float[1,3,h,w]", "--shape", "h=3", "--shape", "w=2"]])
def test_every_pixel_counts_in_a_smaller_picture(arguments):
    given, note = fitted(arguments[0], "été.png", *arguments[1:])
    assert_allclose(given[0], PIXELS.reshape(3, 2, 2, 4, 3).mean((1, 3)).transpose(2, 0, 1) / 255, atol=1e-6)
    assert "resized to 2x3" in note


@pytest.mark.parametrize("mode", ["L", "P", "RGBA"])
def test_any_colours_become_those_of_the_port(mode):
    picture = Image.fromarray(PIXELS).convert(mode)
    picture.save("other.png")
    assert_array_equal(fitted("uint8[h,w,3]", "other.png")[0], picture.convert("RGB"))
    assert_allclose(fitted("float[1,1,h,w]", "other.png")[0][0, 0] * 255, picture.convert("L"), atol=2)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("byte_order", "<>")
def test_a_photograph_is_turned_upright(orientation, byte_order):
    exif = Image.Exif()
    exif.endian, exif[0x10F], exif[0x112] = byte_order, "a camera", orientation
    Image.fromarray(PIXELS).save("photo.jpg", exif=exif, quality=100, subsampling=0)
    assert_allclose(
        fitted("uint8[h,w,3]", "photo.jpg")[0], np.float32(ImageOps.exif_transpose(Image.open("photo.jpg"))), atol=3
    )


@pytest.mark.parametrize(
    ("port", "file", "expected", "account"),
    [
        ("float[batch,n]", "mono.wav", SAMPLES[None, :, 0] / 2**15, "with a full scale of 1"),
        ("int16[20]", "mono.wav", SAMPLES[:20, 0], "cut to 20, as int16"),
        (
            "float[1,60,1]",
            "stereo.WAV",
            np.pad(SAMPLES.mean(1) / 2**15, (0, 10))[None, :, None],
            "2 channels mixed to one, padded with silence to 60, with a full scale of 1",
        ),
    ],
)
def test_a_sound_is_fitted_to_its_port(port, file, expected, account):
    given, note = fitted(port, file, sample_rate="8000")
    assert_array_equal(given, expected)
    assert note == f'weft: note: "x" is {file}: 50 samples at 8000 Hz, not resampled, {account}\n'


def test_a_sound_of_another_rate_is_refused():
    refusal = refusal_of(*command("float[n]", "mono.wav", sample_rate="16000"))
    assert refusal == "mono.wav: the sound has 8000 Hz, but the model's sample_rate is 16000; resample it first"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["float[1,80,n]", "mono.wav"], 'input "x" is float32[1,80,n], but a waveform is one row'),
        (["float[batch,frames,80]", "mono.wav"], "but a waveform is one row"),
        (["float[batch,784]", "été.png"], "but one picture needs"),
        (["int64[1,n]", "mono.wav"], "one row of floats or int16"),
        (["float[1,5,8,8]", "été.png"], 'input "x" is float32[1,5,8,8], but one picture needs a batch of 1, and 1, 3'),
        (["float[2,3,8,8]", "été.png"], "but one picture needs"),
        (["float[1,3,8,8]", "été.png", "--mean", "0,1"], "--mean has 2 numbers, but the input has 3 channels"),
        (["float[1,3,8,8]", "été.png", "--mean", "127.5"], "divide both by 255"),
        (["float[1,3,8,8]", "été.png", "--std", "0"], "--std cannot be 0"),
        (["uint8[1,3,8,8]", "été.png", "--mean", "1"], "cannot hold what --mean and --std give"),
    ],
)
def test_what_cannot_be_fitted_is_refused(arguments, cause):
    refusal = refusal_of(*command(*arguments))
    assert refusal.startswith(f"{arguments[1]}: ")
    assert cause in refusal


@pytest.mark.parametrize(
    ("port", "file"), [("uint8[h,w,3]", "été.png"), ("uint8[h,w,3]", "photo.jpg"), ("float[n]", "mono.wav")]
)
def test_a_file_that_is_cut_short_is_refused(port, file):
    Image.fromarray(np.tile(PIXELS, (9, 9, 1))).save("photo.jpg")
    whole = Path(file).read_bytes()
    for length in 20, len(whole) * 2 // 3:
        Path(file).write_bytes(whole[:length])
        assert "damaged or cut short" in refusal_of(*command(port, file))


def test_a_quantised_input_is_normalised_by_its_own_scale():
    text = """(float[1,6,8,3] x) => (float[1,6,8,3] y) {
        q = QuantizeLinear(x, s, z)  r = DequantizeLinear(q, s, z)  a = Relu(r)
        b = QuantizeLinear(a, s, z)  y = DequantizeLinear(b, s, z) }"""
    output_of("convert", save(Path("q.onnx"), model_of(text, s=0.03, z=np.int8(-10))), "q.tflite", "--integer-io")
    assert "with the scale 0.03" in weft("run", "q.tflite", "-i", "x=été.png").stderr
    assert weft("run", "q.tflite", "-i", "x=été.png", "--std", "0.3", "-o", "out.npz").returncode == 0
    assert_allclose((np.load("out.npz")["y"] + 10.0) * 0.03, PIXELS[None] / 255 / 0.3, atol=0.016)


def test_normalising_needs_a_picture():
    assert "only for a PNG or JPEG" in weft(*command("float[n]", "mono.wav", "--mean", "0.5")).stderr


def test_a_smaller_picture_keeps_its_edges():
    pixels = np.zeros((67, 93), np.uint8)
    pixels[-3:] = pixels[:, -3:] = 255
    Image.fromarray(pixels).save("edge.png")
    given = fitted("float[1,16,16]", "edge.png")[0][0]
    assert min(given[-1].min(), given[:, -1].min()) > 0.4
    assert given.mean() == pytest.approx(pixels.mean() / 255, rel=0.02)


def test_sixteen_bits_are_kept_and_what_is_transparent_is_white():
    Image.fromarray(levels := np.arange(48, dtype=np.uint16).reshape(6, 8)).save("deep.png")
    assert_allclose(fitted("float[1,h,w]", "deep.png")[0][0], levels / 65535, rtol=1e-5)
    Image.fromarray(np.uint8([[[0, 0, 0, 255], [0, 0, 0, 0]]])).save("ink.png")
    given, note = fitted("uint8[h,w,3]", "ink.png")
    assert (given.tolist(), "laid on white" in note) == ([[[0] * 3, [255] * 3]], True)
