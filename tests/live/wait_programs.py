"""Builds the programs of workloads/waits, and keeps them in the build directory."""

import functools
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BUILD, SOURCE, words

SOURCES = SOURCE / "tests" / "workloads" / "waits"
C_FLAGS = ["-D_GNU_SOURCE", "-O2", "-g", "-fomit-frame-pointer", "-pthread", "-Wall"]
DEBIAN_RUSTC = "/usr/bin/rustc"
DEBIAN_CRATES = Path("/usr/share/cargo/registry")
# parking_lot and what it needs, in the order of building, with what their build scripts would set.
CRATES = {
    "cfg-if": ["--edition=2018"],
    "libc": [f"--cfg={name}" for name in ("libc_priv_mod_use", "libc_union", "libc_const_size_of",
                                          "libc_align", "libc_core_cvoid", "libc_packedN")],
    "scopeguard": [],
    "smallvec": ["--edition=2018"],
    "lock_api": ["--edition=2018", "--cfg=has_const_fn_trait_bound",
                 '--cfg=feature="atomic_usize"'],
    "parking_lot_core": ["--edition=2018"],
    "parking_lot": ["--edition=2018"],
}


def tool(*command, **options):
    result = subprocess.run(words(command), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def kept(directory, fill):
    """Has `fill` make a directory's contents, unless an earlier run did."""
    if not directory.exists():
        directory.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory.parent) as scratch:
            contents = Path(scratch) / "contents"
            contents.mkdir()
            fill(contents)
            contents.rename(directory)
    return directory


def fetch_debian_13_libc(directory):
    tool(SOURCE / "tests" / "with-suite", "trixie", "apt-get", "-qq", "download", "libc6",
         cwd=directory)
    (package,) = directory.glob("*.deb")
    tool("dpkg", "-x", package, directory)
    package.unlink()


def build_c(compiler, source, flags, directory):
    tool(compiler, *C_FLAGS, SOURCES / source, SOURCES / "stage.c", *flags, "-o",
         directory / "waits")


def debian_13_loader():
    """The libraries of glibc 2.41 are beside it."""
    root = kept(BUILD / "packages" / "libc6-trixie", fetch_debian_13_libc)
    (libc,) = root.glob("usr/lib/*/libc.so.6")
    (loader,) = libc.parent.glob("ld-linux*")
    return loader


def build_for_debian_13(directory):
    loader = debian_13_loader()
    build_c("gcc", "posix.c", [f"-Wl,--dynamic-linker={loader},-rpath={loader.parent}"], directory)


def build_stage(directory):
    tool("gcc", *C_FLAGS, "-c", SOURCES / "stage.c", "-o", directory / "stage.o")
    return directory / "stage.o"


def build_cxx(source, libraries, directory):
    tool("g++", "-std=c++20", *C_FLAGS, SOURCES / source, build_stage(directory), *libraries, "-o",
         directory / "waits")


def build_abseil(directory):
    build_cxx("abseil.cc", tool("pkg-config", "--libs", "absl_synchronization").split(), directory)


def build_rust(rustc, flags, directory):
    """Without cargo, since Debian's crates would bring all their optional dependencies."""
    command = [rustc, "-O", "-g", *flags, "-L", directory, "--out-dir", directory]
    for crate, crate_flags in CRATES.items():
        name = crate.replace("-", "_")
        source = max(DEBIAN_CRATES.glob(f"{crate}-[0-9]*")) / "src" / "lib.rs"
        tool(*command, *crate_flags, "--cap-lints=allow", "--crate-type=rlib", "--crate-name", name,
             source)
        command.append(f"--extern={name}={directory}/lib{name}.rlib")
    if int(tool(rustc, "--version").split(".")[1]) >= 70:
        command.append("--cfg=has_once_lock")
    tool(*command, "--edition=2021", f"-Clink-arg={build_stage(directory)}", "-Clink-arg=-lc",
         SOURCES / "waits.rs")


def build_ring(directory):
    tool("gcc", *C_FLAGS, SOURCES / "ring.c", "-luring", "-o", directory / "waits")


def build_go(flags, directory):
    tool("go", "build", *flags, "-o", directory / "waits", SOURCES / "pool.go",
         env={**os.environ, "GOCACHE": str(BUILD / "waits" / "go-cache")})


def build_java(directory):
    tool("javac", "-d", directory, SOURCES / "Pool.java")


# "rust" is the first rustc on the PATH, which may be newer than Debian's.
RECIPES = {
    "glibc": functools.partial(build_c, "gcc", "posix.c", []),
    "glibc-2.41": build_for_debian_13,
    "musl": functools.partial(build_c, "musl-gcc", "posix.c", []),
    "musl-static": functools.partial(build_c, "musl-gcc", "posix.c", ["-static"]),
    "c++": functools.partial(build_cxx, "standard.cc", []),
    "rust": functools.partial(build_rust, "rustc", []),
    "rust-v0": functools.partial(build_rust, "rustc", ["-Csymbol-mangling-version=v0"]),
    "rust-debian": functools.partial(build_rust, DEBIAN_RUSTC, []),
    "libgomp": functools.partial(build_c, "gcc", "openmp.c", ["-fopenmp"]),
    "libomp": functools.partial(build_c, "clang", "openmp.c", ["-fopenmp", "-gdwarf-4"]),
    "abseil": build_abseil,
    "raw": functools.partial(build_c, "gcc", "raw.c", []),
    "ring": build_ring,
    "go": functools.partial(build_go, []),
    "go-stripped": functools.partial(build_go, ["-ldflags=-s -w"]),
    "java": build_java,
}
# By default, LLVM's runtime spins for its locks, and for 200 ms before any other wait.
PREFIXES = {"libomp": ["env", "KMP_LOCK_KIND=futex", "KMP_BLOCKTIME=0"]}


@functools.cache
def cache_directory():
    """It is named for the sources and recipes. Those of other versions are removed."""
    files = [Path(__file__), SOURCES.parent / "workload.h", *sorted(SOURCES.glob("*.*"))]
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    directory = BUILD / "waits" / f"version-{digest[:12]}"
    for other in directory.parent.glob("version-*"):
        if other != directory:
            shutil.rmtree(other)
    return directory


def command(name):
    """The words that run a program, which is built if need be."""
    if name == "python":
        return [sys.executable, SOURCES / "pool.py"]
    if name == "node":
        return ["node", SOURCES / "pool.js"]
    if name == "java-glibc-2.41":
        loader = debian_13_loader()
        java, *arguments = command("java")
        return [loader, "--library-path", loader.parent, Path(shutil.which(java)).resolve(),
                *arguments]
    directory = kept(cache_directory() / name, RECIPES[name])
    if name == "java":
        return ["java", "-XX:-UsePerfData", "-cp", directory, "Pool"]
    return [*PREFIXES.get(name, []), directory / "waits"]
