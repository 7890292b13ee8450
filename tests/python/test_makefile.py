"""`make help` is the one list of targets, and plain `make` installs nothing."""

import re
import subprocess

import pytest

HELPERS = {
    "python-package",
    "default",
    "configure",
    "configured",
    "configure-sanitized",
    "installed-targets",
    "test-setup",
}


def make(source_dir, *arguments):
    return subprocess.run(["make", *arguments], cwd=source_dir, check=True, capture_output=True, text=True).stdout


def test_help_lists_every_target(source_dir):
    rules = set(re.findall(r"^([a-z][a-z-]*):(?!=)", (source_dir / "Makefile").read_text(), re.MULTILINE))
    lists = re.findall(r"^  make ([a-z-]+(?:, [a-z-]+)*)", make(source_dir, "help"), re.MULTILINE)
    assert {name for names in lists for name in names.split(", ")} == rules - HELPERS


@pytest.mark.parametrize(("goals", "installs"), [([], False), (["all"], False), (["demo"], True), (["test"], True)])
def test_only_building_installs_nothing(source_dir, goals, installs):
    commands = make(source_dir, "--dry-run", "--always-make", *goals)
    assert ("pip install" in commands, "install_debian_packages" in commands) == (installs, installs)
