"""Programs outside the checkout, built in every way that docs/install.md describes. Each prints twice (1, -2)."""

import os
import re
import shlex
import shutil
import subprocess

import pytest

PKG_CONFIG_PROGRAMS = [("use_weft.cc", "weft"), ("use_weft.c", "weft"), ("use_rustnn.c", "rustnn")]


def run(*command, **options):
    result = subprocess.run([*map(str, command)], capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def installed(build_dir, tmp_path_factory):
    """Moved after it was installed."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", build_dir, "--prefix", folder / "before")
    return (folder / "before").rename(folder / "after")


@pytest.fixture(scope="module")
def unpacked(build_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    run("cpack", "--config", build_dir / "CPackConfig.cmake", "-B", folder)
    (package,) = folder.glob("weft_*.deb")
    assert "libstdc++6" in run("dpkg-deb", "--field", package, "Depends")
    run("dpkg-deb", "--extract", package, folder / "root")
    return folder / "root/usr"


@pytest.fixture(params=["installed", "unpacked"])
def prefix(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def consumer(source_dir, tmp_path):
    return shutil.copytree(source_dir / "tests/install/consumer", tmp_path / "consumer")


def build_and_run(consumer, languages, *definitions):
    build = consumer / "build"
    run("cmake", "-S", consumer, "-B", build, "-G", "Ninja", f"-DLANGUAGES={languages}", *definitions)
    run("cmake", "--build", build)
    return [run(program) for program in (build / "programs").iterdir()]


@pytest.mark.parametrize(("languages", "programs"), [("C", 4), ("CXX", 2)])
def test_find_package(prefix, consumer, languages, programs):
    assert build_and_run(consumer, languages, f"-DCMAKE_PREFIX_PATH={prefix}") == ["2 -4\n"] * programs


@pytest.mark.parametrize("linking", ["shared", "archive", "static"])
@pytest.mark.parametrize(("source", "library"), PKG_CONFIG_PROGRAMS)
def test_pkg_config(prefix, consumer, source, library, linking):
    (description,) = prefix.rglob(f"{library}.pc")
    environment = {**os.environ, "PKG_CONFIG_PATH": description.parent, "LD_LIBRARY_PATH": description.parent.parent}
    flags = run("pkg-config", "--cflags", "--libs", *["--static"] * (linking != "shared"), library, env=environment)
    compiler = ["cc", "-std=c11"] if source.endswith(".c") else ["c++", "-std=c++20"]
    run(*compiler, *["-static"] * (linking == "static"), source, *shlex.split(flags), cwd=consumer)
    assert (f"lib{library}.so" in run("readelf", "-d", consumer / "a.out")) == (linking == "shared")
    assert run(consumer / "a.out", env=environment) == "2 -4\n"


def test_the_command_runs(prefix):
    assert "cpu" in run(prefix / "bin/weft", "run", "--help")
    assert (prefix / "share/man/man1/weft.1").read_text().startswith(".TH WEFT 1")


def test_the_readmes_way_from_c(installed, source_dir, tmp_path):
    (tmp_path / "net.webnn").write_text(
        'webnn_graph "n" v1 { inputs { x: f32[2]; } nodes { y = exp(x); } outputs { y; } }'
    )
    run(installed / "bin/weft", "convert", "net.webnn", "net.tosa", cwd=tmp_path)
    # These stand for a prefix that the compiler and the loader search by themselves.
    (library,) = installed.rglob("libweft.so")
    paths = {"CPATH": installed / "include", "LIBRARY_PATH": library.parent, "LD_LIBRARY_PATH": library.parent}
    command = re.search(r"`(cc .+?)`", (source_dir / "README.md").read_text())[1]
    run(*command.split(), "-o", tmp_path / "a.out", cwd=source_dir, env=os.environ | paths)
    assert run("./a.out", "net.tosa", cwd=tmp_path, env=os.environ | paths).endswith("y: float32[2], starting with 1\n")


def test_only_public_symbols_are_exported(installed):
    (library,) = installed.rglob("libweft.so")
    names = [line.split(maxsplit=2)[2] for line in run("nm", "-DC", "--defined-only", library).splitlines()]
    public_words = set(re.findall(r"\w+", "".join(path.read_text() for path in installed.glob("include/weft/**/*.h*"))))
    assert any(name.startswith("weft::Context::dispatch") for name in names)
    for name in names:
        words = re.split(r"[(\[]", name)[0].split()[-1].replace("~", "").split("::")
        assert words[0].startswith("weft"), name
        assert {word for word in words if not word.startswith("operator")} <= public_words - {"State"}, name


def test_the_library_needs_only_the_c_and_cpp_runtimes(installed):
    (library,) = installed.rglob("libweft.so")
    needed = set(re.findall(r"\(NEEDED\).*\[(.+?)\.so", run("readelf", "-d", library)))
    assert {name for name in needed if not name.startswith("ld-")} == {"libstdc++", "libm", "libgcc_s", "libc"}


@pytest.mark.skipif("WEFT_TEST_FETCH_CONTENT" not in os.environ, reason="builds weft anew: see `make test-install`")
def test_fetch_content(source_dir, consumer):
    commit = run("git", "rev-parse", "HEAD", cwd=source_dir).strip()
    definitions = [f"-DWEFT_URL={source_dir.as_uri()}", f"-DWEFT_COMMIT={commit}"]
    assert build_and_run(consumer, "C", *definitions) == ["2 -4\n"] * 4
    assert build_and_run(consumer, "C;CXX", *definitions) == ["2 -4\n"] * 6


def test_the_bundled_libraries_bring_their_licences(prefix):
    for library in "cli11", "flatbuffers", "fmt", "highway", "json", "protozero", "utfcpp", "zlib":
        assert "copyright" in (prefix / f"share/doc/weft/notices/{library}.txt").read_text().lower()
