"""Makes the folder that checks and times the CUDA plug-in on a machine with a GPU: see docs/gpu.md.

Usage: make_kit.py PLUGIN FOLDER
"""

import io
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from cases import GROUPS, conformance, write_group
from harness import PROGRAM, make_model, node, save, to_tensor
from kernel_cases import ints
from oracle import write_inputs
from timed_graphs import write_timed

HERE = Path(__file__).parent
GLIBC = re.compile(r"ld-linux|lib(c|m|mvec|dl|rt|pthread)\.so")
# The families that add no kernel with 64-bit indices to what the others launch.
NOT_WIDE = "conformance", "corners", "decoders", "networks", "normalisations", "reductions"
LARGEST_CASE = 500_000  # bytes; six of ONNX's are larger, and would take a fifth of the kit


def libraries(binary):
    listing = subprocess.run(["ldd", binary], capture_output=True, text=True, check=True).stdout
    return {Path(path) for path in re.findall(r"(/\S+) \(0x", listing)}


def copy_programs(plugin, kit):
    """NVIDIA's libraries are the machine's own. So is glibc, unless that is too old."""
    (kit / "lib" / "glibc").mkdir(parents=True)
    for source, name in (PROGRAM, "onnxview"), (plugin, "onnxview-cuda.so"):
        subprocess.run(["strip", "-o", kit / "lib" / name, source], check=True)
    for library in libraries(PROGRAM) | libraries(plugin):
        if GLIBC.match(library.name):
            shutil.copy(library, kit / "lib" / "glibc")
        elif not library.name.startswith(("libcu", "libgcc_s", "libstdc++")):
            shutil.copy(library, kit / "lib")


def write_session(folder):
    """The kernels behind `stats`, `break nan` and `break inf`. Together, a chain's values pass
    the kit's budget of 2 MB, so the first of them is dropped and has to be computed again."""
    folder.mkdir()
    script = []
    for dtype in "float32", "float16":
        x = np.random.default_rng(0).integers(-40, 200, (300, 333)).astype(dtype) / 8
        nodes = [node("Neg", f"t{i}", f"t{i + 1}") for i in range(12)]
        nodes += [node("Reciprocal", "t12", "pole"), node("Sqrt", "pole", "y")]
        save(folder, make_model(nodes, {"t0": x}, "y"), f"{dtype}.onnx")
        np.save(folder / f"{dtype}.npy", x)
        script += [
            f"open session/{dtype}.onnx",
            f"input t0=session/{dtype}.npy",
            "break inf",
            "run",
        ]
        script += ["delete", "break nan", "continue", "delete", "stats y", "stats t1"]
        script += ["print t2[299, 325:]", "info memory"]
    (folder / "commands").write_text("\n".join(script) + "\n")


def write_large(folder, name, rows):
    """Bytes, of which two tensors fit in 8 GB. Only the last corner comes back."""
    columns, data = 4099, folder / f"{name}-case" / "test_data_set_0"
    data.mkdir(parents=True)
    random = np.random.default_rng(0)
    inputs = {"row": random.integers(0, 99, columns, np.uint8)}
    inputs["column"] = (np.arange(rows) % 101).astype(np.uint8).reshape(-1, 1)
    nodes = [
        node("Add", "row column", "sum"),
        node("Pad", "sum pads", "padded"),
        node("Transpose", "padded", "turned"),
        node("Slice", "turned start end", "y"),
    ]
    constants = {"pads": ints(1, 2, 0, 0), "start": ints(-9, -9), "end": ints(2**40, 2**40)}
    save(data.parent, make_model(nodes, inputs, "y", constants))
    write_inputs(data, inputs)
    expected = (inputs["row"][-9:] + inputs["column"][-9:]).T
    (data / "output_0.pb").write_bytes(to_tensor(expected.copy()).SerializeToString())
    (folder / name).write_text(f"test large/{name}-case --rtol 0 --atol 0\n")


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*.pb"))


def pack_folder(pack, folder, name, packed):
    """Many cases share an input. A file that is in `packed` already becomes a link to it."""
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        data, entry = path.read_bytes(), tarfile.TarInfo(f"{name}/{path.relative_to(folder)}")
        first = packed.setdefault(data, entry.name) if len(data) > 1000 else entry.name
        if first == entry.name:
            entry.size = len(data)
        else:
            entry.type, entry.linkname = tarfile.LNKTYPE, first
        entry.mtime = int(path.stat().st_mtime)
        pack.addfile(entry, io.BytesIO(data))


def pack_cases(kit):
    """Each group is a script with one `test` command. The stages that follow have a folder each."""
    with (
        tempfile.TemporaryDirectory() as name,
        tarfile.open(kit / "cases.tar.gz", "w:gz", compresslevel=4) as pack,
    ):
        stages, tests = Path(name, "stages"), {}
        stages.mkdir()
        for group in [conformance()[0], *(write_group(name, *each) for each in GROUPS)]:
            if group.name == "conformance":
                group.folders = [x for x in group.folders if size_of(x) <= LARGEST_CASE]
            paths, packed = [f"{group.name}/{i}-{x.name}" for i, x in enumerate(group.folders)], {}
            for folder, path in zip(group.folders, paths, strict=True):
                pack_folder(pack, folder, path, packed)
            tests[group.name] = f"test {' '.join(paths)} {group.tolerance}\n"
            (stages / f"{group.name}.commands").write_text(tests[group.name])
        wide = [test for group, test in tests.items() if group.split("-")[0] not in NOT_WIDE]
        # TF32 keeps as many bits of each factor as float16 has.
        coarse = (
            tests["products-float32"].split(" --")[0] + " --rtol 4e-3 --atol 0 --of-peak 4e-3\n"
        )
        for stage, text in ("wide", "".join(wide)), ("tf32", coarse):
            (stages / stage).mkdir()
            (stages / stage / "commands").write_text(text)
        write_session(stages / "session")
        for size, rows in ("full", 2**19 + 77), ("tiny", 11):
            write_large(stages / "large", size, rows)
            write_timed(stages / "timed" / size, size == "full")
        for path in stages.iterdir():
            pack.add(path, path.name)


def make_kit(plugin, kit):
    with tempfile.TemporaryDirectory(dir=kit.parent) as name:
        draft = Path(name, "kit")
        shutil.copytree(HERE / "kit", draft, ignore=shutil.ignore_patterns("__pycache__"))
        for path in [draft, *draft.iterdir()]:
            path.chmod(path.stat().st_mode | 0o200)
        copy_programs(plugin, draft)
        pack_cases(draft)
        shutil.rmtree(kit, ignore_errors=True)
        draft.rename(kit)


if __name__ == "__main__":
    make_kit(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
