"""What `cmake --install` and the .deb give, used from outside the checkout."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import generate, otlp, tools
from harness.compare import assert_same, items
from harness.tools import ROOT, MissingExtraError, require
from test_main_job import LOGS, QUERY, Job, split


def run(*argv, **options) -> str:
    """The output of a command that must succeed, and must not complain."""
    result = subprocess.run([require(argv[0]), *argv[1:]], capture_output=True, text=True, check=False, **options)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    return result.stdout


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("MAKEFLAGS", "MAKELEVEL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory) -> Path:
    """It is moved after the installation, so no file in it can rely on where that was."""
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", tools.optimised_build(), "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def assert_runs_the_main_job(lab, binary):
    lab.binary = binary
    job = Job(lab)
    assert job.sender.send(LOGS).ok
    job.assert_delivered_once([LOGS])
    job["errors"].stop()
    assert not job.sender.send(LOGS).ok


def test_the_deb_runs_the_main_job_and_has_a_hardened_unit(lab, tmp_path):
    package = run(ROOT / "packaging/build-deb", tools.optimised_build(), tmp_path).strip()
    root = tmp_path / "root"
    run("dpkg-deb", "--raw-extract", package, root)
    run("md5sum", "--check", "--quiet", "DEBIAN/md5sums", cwd=root)
    assert "libuv1" in run("dpkg-deb", "--field", package, "Depends")
    assert_runs_the_main_job(lab, root / "usr/bin/weir")
    assert lab.run("-c", root / "etc/weir/config.yaml", "--validate-and-exit").returncode == 0

    unit = tmp_path / "weir.service"  # systemd checks that its commands exist.
    unit.write_text((root / "lib/systemd/system/weir.service").read_text().replace("=/usr/", f"={root}/usr/"))
    run("systemd-analyze", "verify", "--man=no", "--recursive-errors=no", unit)
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)


def test_a_build_from_git_runs_the_main_job(lab, tmp_path):
    if "WEIR_FROM_GIT" not in os.environ:
        raise MissingExtraError("this compiles everything again; run `make test-from-git`")
    run("git", "clone", "--quiet", ROOT.as_uri(), "clone")
    subprocess.run(["make", "-C", "clone", "install", f"PREFIX={tmp_path / 'prefix'}"], check=True)
    shutil.rmtree("clone")
    assert_runs_the_main_job(lab, tmp_path / "prefix/bin/weir")


# ---- The library ----


def library_folder(prefix) -> Path:
    return next(prefix.glob("lib*/**/libweir.a")).parent


def build_with_make(prefix, static):
    pkg_config = os.environ | {"PKG_CONFIG_PATH": str(library_folder(prefix) / "pkgconfig")}
    run(
        "make",
        "-C",
        "embed",
        "CFLAGS=-Wall -Wextra -Wno-missing-field-initializers",
        *["STATIC=1"] * static,
        env=pkg_config,
    )
    return Path("embed")


def build_with_cmake(prefix, static):
    library = "weir::static" if static else "weir::weir"
    run("cmake", "-G", "Ninja", "-S", "embed", "-B", "built", f"-DCMAKE_PREFIX_PATH={prefix}", f"-DLIBRARY={library}")
    run("cmake", "--build", "built")
    return Path("built")


@pytest.mark.parametrize("static", [False, True], ids=["shared", "static"])
@pytest.mark.parametrize("build", [build_with_make, build_with_cmake])
def test_the_examples_build_against_the_installed_library(prefix, monkeypatch, build, static):
    shutil.copytree(ROOT / "examples/embed", "embed")
    built = build(prefix, static).resolve()
    assert ("libweir.so" in run("readelf", "--dynamic", built / "pipeline")) != static
    monkeypatch.setenv("LD_LIBRARY_PATH", str(library_folder(prefix)))

    request = generate.request("logs", [{"severity_text": text} for text in ("ERROR", "INFO", "ERROR")])
    first, second, third = run(built / "pipeline", input=f"{otlp.to_json(request)}\n{{\n").splitlines()
    assert (first, second) == ("2 errors", "acked")
    assert third.startswith("not delivered: ")

    routed = dict(line.split(" ", 1) for line in run(built / "router", QUERY, otlp.to_json(request)).splitlines())
    for port, expected in split([request]).items():
        assert_same(expected, items([otlp.from_json("logs", routed[port])]), ordered=True)

    lines = run(built / "sketches", input="\n".join(map(str, range(1, 1001)))).splitlines()
    estimates = {name: float(value) for name, value in map(str.split, lines)}
    assert estimates == pytest.approx({"p50": 500, "p99": 990, "distinct": 1000}, rel=0.02)


@pytest.mark.parametrize(("library", "table"), [("libweir.so", "--dynamic"), ("libweir.a", "--extern-only")])
def test_a_library_exports_the_public_functions_and_nothing_else(prefix, library, table):
    header = re.sub(r"/\*.*?\*/|typedef[^;]*;", "", (prefix / "include/weir/weir.h").read_text(), flags=re.DOTALL)
    symbols = run("nm", table, "--defined-only", library_folder(prefix) / library)
    assert set(re.findall(r" \w (\S+)", symbols)) == set(re.findall(r"(libweir_\w+)\(", header))


@pytest.mark.parametrize(("compiler", "language", "standard"), [("gcc", "c", "c99"), ("g++", "c++", "c++11")])
def test_the_header_stands_alone(prefix, compiler, language, standard):
    source = "#include <weir/weir.h>\nint main(void) { return !libweir_version(); }\n"
    flags = [f"-std={standard}", "-Wall", "-Wextra", "-Wpedantic", f"-I{prefix}/include", f"-L{library_folder(prefix)}"]
    run(compiler, *flags, "-x", language, "-", "-lweir", input=source)


# ---- The manual and completions ----


def test_the_manual_has_every_command_and_flag(prefix):
    weir = prefix / "bin/weir"
    page = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rHY=0", prefix / "share/man/man1/weir.1")
    commands = re.findall(r"^  weir (\w+)", run(weir, "--help"), re.MULTILINE)
    assert "query" in commands
    for command in commands:
        section = re.search(rf"^WEIR {command.upper()}\n(.*?)^\S", page, re.MULTILINE | re.DOTALL)[1]
        assert set(re.findall(r"--[\w-]+", run(weir, command, "--help"))) == set(re.findall(r"--[\w-]+", section))


def complete_in_bash(prefix, line):
    script = """source "$1"; shift; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        read -ra spec < <(complete -p weir); "${spec[-2]}" weir "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
    return run(
        "bash", "-c", script, "bash", prefix / "share/bash-completion/completions/weir", *line.split(" ")
    ).split()


def complete_in_fish(prefix, line):
    script = "source $argv[1]; complete --do-complete $argv[2]"
    offers = run("fish", "--no-config", "-c", script, prefix / "share/fish/vendor_completions.d/weir.fish", line)
    return [offer.split("\t")[0] for offer in offers.splitlines()]


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_fish])
def test_a_shell_completes_commands_flags_and_choices(prefix, complete):
    assert complete(prefix, "weir que") == ["query"]
    assert complete(prefix, "weir --val") == ["--validate-and-exit"]
    assert complete(prefix, "weir query --exp") == ["--explain"]
    assert complete(prefix, "weir send --exp") == []
    assert complete(prefix, "weir buffer ins") == ["inspect"]
    assert sorted(complete(prefix, "weir send --protocol otl")) == ["otlp", "otlp-http"]


def test_zsh_completes_at_a_terminal(prefix):
    script = r"""zmodload zsh/zpty; zpty shell zsh -fi
        zpty -w shell "fpath+=$1; autoload compinit; compinit -uD; weir() { print -r \"<\$*>\" }; print \$((6*7))ok"
        zpty -r shell seen '*42ok*'
        zpty -w shell $'weir sen\t--prot\tota\t'
        zpty -r shell seen '*<s*>*'; print -r $seen"""
    assert "<send --protocol otap>" in run("zsh", "-fc", script, "zsh", prefix / "share/zsh/site-functions", timeout=60)
