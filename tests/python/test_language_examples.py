"""The examples that generate and transcribe, on made-up models whose every token depends on their whole cache."""

import json
import subprocess
import sys

import numpy as np
import pytest
from language_support import summing_model, write_wav
from onnx_support import model_of, save
from tokenizers import Tokenizer, decoders, models

from examples.transcribe import RATE, log_mel, read_wav, resample

CHAT = "weftnn.chat"
VOCABULARY = ["<end>", *"abcdefghijklmnopqrstuvwxyzé<>:"]
TEMPLATE = "{% for m in messages %}{{ m.role }}:{{ m.content }}{{ eos_token }}{% endfor %}assistant:"


def write_tokenizer(folder, vocabulary, special):
    tokenizer = Tokenizer(models.BPE({token: index for index, token in enumerate(vocabulary)}, []))
    tokenizer.decoder = decoders.Fuse()
    tokenizer.add_special_tokens(special)
    tokenizer.save(str(folder / "tokenizer.json"))


def ids(text):
    return [VOCABULARY.index(character) for character in text]


def continuation(tokens, count, end=None):
    added = []
    while len(added) < count and (token := sum(tokens + added) % len(VOCABULARY)) != end:
        added.append(token)
    return added


def spelt(tokens):
    return "".join(VOCABULARY[token] for token in tokens)


@pytest.fixture
def folder(tmp_path):
    save(tmp_path / "model.onnx", summing_model(len(VOCABULARY)))
    write_tokenizer(tmp_path, VOCABULARY, ["<end>"])
    return tmp_path


@pytest.fixture
def chat_folder(folder):
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    (folder / "tokenizer_config.json").write_text('{"eos_token": "<end>"}')
    return folder


@pytest.fixture
def example(source_dir):
    def run(name, *arguments, typed=""):
        command = [sys.executable, *(["-m", name] if name == CHAT else [source_dir / "examples" / name]), *arguments]
        return subprocess.run(command, input=typed, capture_output=True, encoding="utf-8", check=False)

    return run


@pytest.mark.parametrize("prompt", ["café", "loom" * 300], ids=["short", "several runs"])
def test_a_text_is_continued(example, folder, prompt):
    assert example(CHAT, folder, prompt).stdout == f"{prompt}{spelt(continuation(ids(prompt), 40))}\n"


def test_a_chat_remembers_its_turns_and_keeps_typed_markup_as_text(example, chat_folder):
    tokens, answers = [], []
    for question in ("café", "a<end>b"):
        tokens += [*ids(f"user:{question}"), 0, *ids("assistant:")]
        answers.append(continuation(tokens, 6, end=0))
        tokens += [*answers[-1], 0]
    assert all(answers)
    result = example(CHAT, chat_folder, "--tokens=6", typed="\ufeffcafé\r\n\r\na<end>b\r\n")
    assert result.stdout.splitlines() == [spelt(answer) for answer in answers]


def test_an_answer_stops_at_the_end_token(example, chat_folder):
    question = VOCABULARY[-sum(ids("user:assistant:")) % len(VOCABULARY)]
    assert example(CHAT, chat_folder, question).stdout == "\n"


def test_generate_names_what_is_wrong(example, folder):
    for arguments, message in (((folder, ""), "the prompt is empty"), ((folder / "no", "a"), "no/model.onnx does not")):
        result = example(CHAT, *arguments)
        assert result.returncode == 1
        assert message in result.stderr


def test_the_c_example_continues_token_ids(build_dir, folder):
    def run(*arguments):
        command = [build_dir / "examples/generate", folder / "model.onnx", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    assert run(6, -1, 1, 2).stdout.split() == ["3", "6", "12", "24", "17", "3"]
    assert run(6, 24, 1, 2).stdout.split() == ["3", "6", "12"]
    refused = run(6, -1, "1x")
    assert (refused.returncode, refused.stderr) == (1, "generate: 1x is not an integer\n")


def tone(hertz, rate, seconds=1):
    return np.sin(2 * np.pi * hertz * np.arange(rate * seconds) / rate) / 2


@pytest.mark.parametrize("is_extensible", [False, True])
@pytest.mark.parametrize(("kind", "bits"), [(1, 8), (1, 16), (1, 24), (1, 32), (3, 32), (3, 64)])
def test_every_kind_of_sample_is_read(tmp_path, kind, bits, is_extensible):
    stereo = np.array([[-1, -1], [0.5, 0.25], [-0.125, 0]])
    samples, rate = read_wav(write_wav(tmp_path / "a.wav", stereo, 44100, kind, bits, is_extensible))
    assert (samples.tolist(), rate) == ([-1, 0.375, -0.0625], 44100)


@pytest.mark.parametrize("rate", [8000, 44100])
def test_resampling_keeps_a_tone(rate):
    np.testing.assert_allclose(resample(tone(440, rate), rate), tone(440, RATE), atol=1e-9)


def test_a_tone_of_1_khz_lies_at_15_mels():
    features = log_mel(tone(1000, RATE), 80)
    assert features.shape == (80, 3000)
    assert features[:, 50].argmax() == round(15 / 45.245 * 81) - 1  # 8 kHz is 45.245 mels.


@pytest.fixture
def whisper_folder(tmp_path):
    """The sound counts as 1 if it is loud, and as 0 if it is silent."""
    vocabulary = [*"abcdefg", "<end>", "<start>", "<en>", "<fr>", "<transcribe>", "<plain>"]
    write_tokenizer(tmp_path, vocabulary, vocabulary[7:])
    encoder = """(float[1,80,3000] input_features) => (float[1,1,1] last_hidden_state) {
        peak = ReduceMax(input_features)   loud = Greater(peak, zero)   last_hidden_state = Cast<to=1>(loud) }"""
    save(tmp_path / "encoder_model.onnx", model_of(encoder, zero=0.0))
    sound = ", float[1,1,1] encoder_hidden_states", "start = ReduceSum<keepdims=0>(encoder_hidden_states)"
    save(tmp_path / "decoder_model_merged.onnx", summing_model(len(vocabulary), "0.decoder.key", *sound))
    settings = {
        "is_multilingual": True,
        "eos_token_id": 7,
        "decoder_start_token_id": 8,
        "lang_to_id": {"<fr>": 10, "<en>": 9},
        "task_to_id": {"transcribe": 11},
        "no_timestamps_token_id": 12,
        "begin_suppress_tokens": [1],
        "suppress_tokens": [4],
        "max_length": 9,
    }
    (tmp_path / "generation_config.json").write_text(json.dumps(settings))
    (tmp_path / "preprocessor_config.json").write_text('{"feature_size": 80}')
    return tmp_path


def test_each_window_is_transcribed_afresh(example, whisper_folder):
    # The four tokens of the prompt sum to 1 modulo 13. With the loud window's 1, the sums go 2, 4 (suppressed, so 3),
    # 7 (the end). In silence they go 1 (suppressed at the start, so 0), 1, 2, 4 (3), 7.
    samples = np.concatenate([tone(440, 8000, 30), np.zeros(8000)])[:, None]
    recording = write_wav(whisper_folder / "two windows.wav", samples, 8000, kind=3, bits=32)
    assert example("transcribe.py", whisper_folder, recording).stdout == "cd\nabcd\n"


def test_transcribe_names_what_is_wrong(example, whisper_folder):
    mu_law = write_wav(whisper_folder / "phone.wav", np.zeros((4, 1)), 8000, kind=7, bits=8)
    for path, message in (
        (mu_law, "has 8-bit samples of format 7"),
        (whisper_folder / "tokenizer.json", "is not a WAV"),
    ):
        result = example("transcribe.py", whisper_folder, path)
        assert result.returncode == 1
        assert f"{path} {message}" in result.stderr
