"""Cases from Arm's generator for every TOSA 1.0 operator and type, run by the weft command and judged by Arm's tools.

A valid case must give the reference model's integers exactly and floats that Arm's verifier accepts, on each backend,
and its least target must be the one that the generator records. An invalid case must be refused.
"""

import argparse
import json
import logging
import random
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import tosa_tools.conformance.model_files as model_files
import tosa_tools.generator.tosa_verif_build_tests as build_tests
from tosa_tools.generator.tosa_test_gen import TosaTestGen
from tosa_tools.generator.tosa_test_select import TosaTestSelect
from tosa_tools.tosa_serializer import DType, Op, TosaSerializer, TosaSerializerAttribute

TOOLS = Path(model_files.__file__).parents[1] / "bin"
VERSION = "1.0.2"
EXTENSIONS = "int16 int4 doubleround inexactround fft bf16 fp8e4m3 fp8e5m2 variable controlflow dynamic"
# The generator takes a rank above that of level 8K for an error.
TARGET = ",".join(["PRO-INT", "PRO-FP", *(f"EXT-{name}" for name in EXTENSIONS.split()), "8K"])
BACKENDS = ("reference", "cpu")
# Beside small random shapes. Sums of floats are judged over a thousand results or more, special values need room, and
# one shape holds every number of 16 bits.
LARGE_SHAPES = [[700], [257, 256], [2, 32, 32], [1, 1024, 4], [1, 19, 23, 6], [1, 7, 9, 11, 3]]
KIND_WORD = re.compile(r"[a-z]+[A-Z]?$|(acc|out)?(i|f|bf)\d|(s|sc|pc|iu|ou|cond|lclbnd)\d$")


class CaseError(Exception):
    pass


def run(*command, status=0):
    result = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=120, check=False)
    if result.returncode != status:
        raise CaseError(
            f"{Path(command[0]).name} {command[1]} gave {result.returncode}: {result.stdout}{result.stderr}"
        )
    return result.stdout + result.stderr


def make_generator(folder, seed):
    options = build_tests.parseArgs(
        [
            *("-o", str(folder), "--seed", str(seed), "--tosa-version", VERSION, "--tensor-dim-range", "1,12"),
            *("--max-resize-output-dim", "64"),
            *("--extension", *(f"tosa-ext-{name}" for name in EXTENSIONS.split())),
        ]
    )
    options.generate_lib_path = model_files.find_tosa_file(model_files.TosaFileType.GENERATE_LIBRARY, None, False)
    return TosaTestGen(options, build_tests._get_tosa_version(VERSION))


def kind_of(case):
    """The broken rule and the type; or else the types, the modes and the sort of data, which its name gives."""
    if case.errorName:
        return case.opStr, case.errorName, str(case.dtypeList[:1])
    return case.opStr, *(word for word in case.name().split("_") if KIND_WORD.match(word))


def is_of_version_1_0(case, options):
    """Whatever version it is asked for, the generator offers the operators of 1.1, and this one type."""
    is_later = case.op in (Op.GATHER, Op.SCATTER) and case.dtypeList[0] == DType.BOOL
    return not is_later and TosaTestSelect(case).isSupported(options.profile, options.extension)


def chosen_cases(generator, validity, options):
    kinds = defaultdict(list)
    sizings = [(LARGE_SHAPES, None), ([None], range(7))] if validity == "positive" else [([None], None)]
    for operator, facts in generator.TOSA_OP_LIST.items():
        if int(facts["op"]) > int(Op.CONST_SHAPE) or not re.match(options.filter, operator):
            continue
        # Large kernels, strides and paddings. For PAD it would make gigabytes.
        generator.args.oversize = operator != "pad"
        for shapes, ranks in sizings:
            for case in generator.genOpTestList(operator, shapes, ranks, None, testType=validity):
                if is_of_version_1_0(case, generator.args):
                    kinds[kind_of(case)].append(case)
    choice = random.Random(options.seed)
    return [case for cases in kinds.values() for case in choice.sample(cases, min(options.each, len(cases)))]


def weft_run(weft, folder, description, backend):
    names_and_files = zip(description["ifm_name"], description["ifm_file"], strict=True)
    inputs = [f"--input={name}={folder / file}" for name, file in names_and_files]
    return (
        weft,
        "run",
        folder / description["tosa_file"],
        *inputs,
        "--backend",
        backend,
        "--threads=1",
        "-o",
        folder / "y.npz",
    )


def check_least_target(weft, folder, description):
    least = json.loads(run(weft, "inspect", folder / description["tosa_file"], "--json"))["least_target"]
    needs = {f"tosa-{word.lower()}" for word in least.split(", ")[:-1]}
    recorded = description["test_requirements"]
    extensions = {word for word in needs if "-ext-" in word}
    expected = set(recorded.get("extensions_required", []))
    if description["test_details"]["operator"] == "RESIZE":  # Even in its dynamic cases, CONST_SHAPE gives the shapes.
        expected.discard("tosa-ext-dynamic")
    if extensions != expected or not needs & set(recorded["profiles_supported"]):
        raise CaseError(f"the least target is {least}, but the generator records {recorded}")


def check_valid(weft, folder, description):
    rules = description.get("meta", {}).get("compliance", {}).get("tensors", {})
    reference = TOOLS / "tosa_reference_model", "--test_desc", folder / "desc.json", "--tosa_level=NONE"
    run(*reference, f"--precise_mode={int(bool(rules))}")
    for backend in BACKENDS:
        run(*weft_run(weft, folder, description, backend))
        with zipfile.ZipFile(folder / "y.npz") as outputs:
            for name, file in zip(description["ofm_name"], description["ofm_file"], strict=True):
                try:
                    check_output(folder, name, outputs.extract(f"{name}.npy", folder / backend), file, rules.get(name))
                except CaseError as error:
                    raise CaseError(f"{name} on {backend}: {error}") from None
    check_least_target(weft, folder, description)


def check_output(folder, name, output_path, expected_file, rule):
    output = np.load(output_path)
    expected = np.load(folder / expected_file)
    if output.shape != expected.shape:
        raise CaseError(f"the shape is {output.shape}, not {expected.shape}")
    if rule is None or (rule["mode"] == "EXACT" and expected.dtype.kind in "bi"):
        if output.tobytes() != expected.tobytes():
            raise CaseError("it differs from the reference model's")
        return
    bounds = folder / f"bounds_{expected_file}"
    run(
        *(TOOLS / "tosa_verify", "--test_desc", folder / "desc.json", "--ofm_name", name),
        *("--imp_result_file", output_path, "--ref_result_file", folder / expected_file),
        *(("--bnd_result_file", bounds) if bounds.exists() else ()),
    )


def check_invalid(weft, folder, description):
    message = run(weft, "check", folder / description["tosa_file"], "--target", TARGET, status=1)
    if ': region "' not in message or "internal error" in message:
        raise CaseError(f"the refusal names no place: {message}")


def check_outer_data(weft, folder):
    """The serializer puts data after the FlatBuffer once that grows too large, which no generated case does."""
    values = np.arange(1000, dtype=np.float32)
    file = TosaSerializer(str(folder), fb_size_cap=2000)
    attributes = TosaSerializerAttribute()
    attributes.IdentityAttribute()
    constant, output = file.addConst([1000], DType.FP32, values), file.addOutput([1000], DType.FP32)
    file.addOperator(Op.IDENTITY, [constant.name], [output.name], attributes)
    (folder / "outer.tosa").write_bytes(file.serialize())
    run(weft, "run", folder / "outer.tosa", "-o", folder / "outer.npz")
    np.testing.assert_array_equal(np.load(folder / "outer.npz")[output.name], values)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weft", type=Path, help="the command")
    parser.add_argument("--each", type=int, default=1, help="how many cases of each kind to run")
    parser.add_argument("--filter", default="", help="a regular expression for operators' names, in lower case")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder for the cases that fail")
    options = parser.parse_args()

    logging.getLogger("tosa_verif_build_tests").setLevel(logging.CRITICAL)
    counts = Counter()
    operators = set()
    with tempfile.TemporaryDirectory() as root:
        check_outer_data(options.weft, Path(root))
        generator = make_generator(root, options.seed)
        for validity, label, check in (("positive", "valid", check_valid), ("negative", "invalid", check_invalid)):
            for case in chosen_cases(generator, validity, options):
                if not generator.serializeTest(case):
                    counts[label, "unwritten"] += 1
                    continue
                folder = Path(root, generator.testPath)
                try:
                    check(options.weft, folder, json.loads((folder / "desc.json").read_text()))
                    counts[label, "passed"] += 1
                except CaseError as error:
                    print(f"{case.name()}: {' '.join(str(error).split())}", flush=True)
                    counts[label, "failed"] += 1
                    if options.keep:
                        shutil.copytree(folder, options.keep / folder.name, dirs_exist_ok=True)
                operators.add(case.opStr)
                shutil.rmtree(folder)
    for label in ("valid", "invalid"):
        print(f"{label} cases: {counts[label, 'passed']} passed, {counts[label, 'failed']} failed", end=", ")
        print(f"{counts[label, 'unwritten']} that the generator itself rejected")
    print(f"operators: {len(operators)}")
    return 1 if not operators or counts["valid", "failed"] or counts["invalid", "failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
