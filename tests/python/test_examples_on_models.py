"""The guide, the chat and the examples, on the real models. `make test-models` runs these."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from cli_support import weft
from huggingface_hub import hf_hub_download
from language_support import write_wav

import weftnn

if "WEFT_EXPORTS" not in os.environ:
    pytest.skip("these need PyTorch and take a while: make test-models", allow_module_level=True)

from exports import kept
from transformers import AutoTokenizer, WhisperFeatureExtractor

from examples.transcribe import RATE, log_mel
from weftnn.chat import DEFAULT_MODEL, Chat

CACHE = Path(os.environ["WEFT_EXPORTS"])
QUESTION = "What is the capital of France?"


def python_of(environment):
    return Path(sys.prefix, environment, "bin/python")


@pytest.fixture(scope="module")
def answers():
    command = [python_of("chat"), "-m", "weftnn.chat", "--cache", CACHE, "--tokens=12"]
    typed = f"{QUESTION}\nAnd of Italy?\n"
    return subprocess.check_output(command, input=typed, text=True).splitlines()


@pytest.fixture(scope="module")
def smollm2(answers):
    """The chat has converted it."""
    return CACHE / DEFAULT_MODEL.replace("/", "--")


def test_a_chat_follows_on(answers):
    assert "Paris" in answers[0]
    assert "Rome" in answers[-1]


def test_a_chats_prompt_is_that_of_transformers(smollm2):
    tokenizer, chat = AutoTokenizer.from_pretrained(smollm2), Chat(smollm2)
    turns = zip(["user", "assistant", "user"], [QUESTION, "Paris.", "Où ça ?"], strict=True)
    messages = [{"role": role, "content": content} for role, content in turns]
    chat.ask(QUESTION)
    chat.add_answer(tokenizer.encode("Paris."))
    assert chat.ask("Où ça ?") == tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]


def test_the_c_example_gives_the_same_answer(build_dir, smollm2, answers):
    chat = Chat(smollm2)
    command = [build_dir / "examples/generate", smollm2 / "model.onnx", 12, chat.end, *chat.ask(QUESTION)]
    tokens = subprocess.check_output(list(map(str, command)), text=True).split()
    assert AutoTokenizer.from_pretrained(smollm2).decode(list(map(int, tokens))) == answers[0]


@pytest.mark.parametrize("bands", [80, 128])
def test_whispers_features_are_those_of_transformers(bands):
    samples = np.random.default_rng(0).normal(0, 0.1, 3 * RATE) * np.linspace(0, 1, 3 * RATE) ** 4
    expected = WhisperFeatureExtractor(bands)(samples, sampling_rate=RATE)["input_features"][0]
    np.testing.assert_allclose(log_mel(samples, bands), expected, atol=1e-4)


def test_whisper_hears_what_piper_says(source_dir, tmp_path):
    def export(folder):
        command = [python_of("optimum"), "-m", "optimum.exporters.onnx", "--model", "openai/whisper-base", folder]
        subprocess.run([*command, "--task", "automatic-speech-recognition-with-past"], check=True)

    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    settings = json.loads(Path(hf_hub_download("rhasspy/piper-voices", f"{voice}.json")).read_bytes())
    phonemes = "ðə wˈɛðɚ ɪz vˈɛɹi nˈaɪs tədˈeɪ."  # noqa: RUF001
    ids = [code for mark in f"^_{'_'.join(phonemes)}_$" for code in settings["phoneme_id_map"][mark]]
    inputs = {"input": np.int64([ids]), "input_lengths": np.int64([len(ids)]), "scales": np.float32([0, 1, 0])}
    speech = weftnn.load(hf_hub_download("rhasspy/piper-voices", voice)).run(inputs)["output"].reshape(-1, 1)
    recording = write_wav(tmp_path / "speech.wav", speech * 0.9, settings["audio"]["sample_rate"])
    command = [sys.executable, source_dir / "examples/transcribe.py", kept("whisper-base", export).parent, recording]
    assert subprocess.check_output(command, text=True) == "The weather is very nice today.\n"


def test_the_guide(source_dir, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    guide, names = (source_dir / "docs/guide.md").read_text(), {}
    exec("".join(re.findall(r"```python\n(.+?)```", guide, re.S)), names)
    results = [weft(*shlex.split(command)) for command in re.findall(r"^weft (.+)", guide, re.M)]
    assert [(result.returncode, result.stderr) for result in results] == [(0, "")] * 3
    assert weftnn.load("net.tosa").inputs["image"].dtype == np.int8
    with pytest.raises(TypeError, match="export a PyTorch model first"):
        weftnn.load(names["net"])


def test_the_readme_embeds_a_sentence(source_dir):
    names = {"np": np, "weftnn": weftnn}
    exec(re.findall(r"```python\n(.+?)```", (source_dir / "README.md").read_text(), re.S)[1], names)
    assert names["embedding"].shape == (384,)
    assert 1 < np.linalg.norm(names["embedding"]) < 10
