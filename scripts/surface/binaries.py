"""What the shared libraries export, and what the command accepts."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

SHORTER = {
    r" >": ">",
    r"std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char>>": "std::string",
    r"std::basic_string_view<char, std::char_traits<char>>": "std::string_view",
    r", std::allocator<[^<>]*>|, 18446744073709551615ul|__cxx11::|\[abi:cxx11\]": "",
}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def exports(library: Path) -> Iterator[str]:
    yield from re.findall(r"SONAME \S+", re.sub(r" +", " ", output_of("objdump", "--private-headers", library)))
    for line in output_of("nm", "--dynamic", "--defined-only", "--demangle", library).splitlines():
        _, kind, name = line.split(maxsplit=2)
        # A program has its own copy of what is weak, and compilers differ in which of those they emit.
        if kind not in "VWu":
            for long, short in SHORTER.items():
                name = re.sub(long, short, name)
            yield name


def options(program: Path, *command: str) -> Iterator[str]:
    text = output_of(program, *command, "--help")
    words = " ".join([program.name, *command])
    yield " ".join([words, *re.findall(r"^  ([A-Z]+) +REQUIRED", text, re.M)])
    yield from (f"{words} [{name}]" for name in re.findall(r"^  ([A-Z]+) +(?!REQUIRED)\S", text, re.M))
    for flags, value in re.findall(r"^  (-\S+)( \S)?", text, re.M):
        yield from (f"{words} {flag}{' VALUE' if value else ''}" for flag in flags.split(","))
    for name in re.findall(r"^  ([a-z]+)  ", text.partition("Subcommands:")[2], re.M):
        yield from options(program, *command, name)
