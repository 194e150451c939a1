"""The docs' commands print what they show, and the generated pages are current."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from harness import F32, PROGRAM, ROOT, floats, make_model, node, save
from oracle import run_onnxruntime


def write_nan(folder):
    nodes = [
        node("Where", "mask zero low", "bias", name="/attention/Where"),
        node("Add", "scores bias", "masked", name="/attention/Add"),
        node("Softmax", "masked", "weights", name="/attention/Softmax"),
    ]
    inputs = {
        "scores": np.float32([[1, 2, 3], [4, 5, 6]]),
        "mask": np.array([[1, 1, 0], [0, 0, 0]], bool),
    }
    save(
        folder,
        make_model(nodes, inputs, "weights", {"zero": np.float32(0), "low": np.float32(-np.inf)}),
        "attention.onnx",
    )
    np.savez(folder / "batch.npz", **inputs)


def unet(**resize):
    nodes = [
        node("Conv", "x w", "down", strides=[2, 2], pads=[1] * 4),
        node("Resize", ["down", "", "scales"], "up", mode="linear", name="/neck/Resize", **resize),
        node("Concat", "up x", "y", axis=1, name="/neck/Concat"),
    ]
    weights = {"w": np.ones((1, 1, 3, 3), np.float32), "scales": np.float32([1, 1, 2, 2])}
    return make_model(nodes, {"x": (F32, [1, 1, "H", "W"])}, "down up y", weights)


def write_unet(folder):
    image = np.arange(16, dtype=np.float32).reshape(1, 1, 4, 4)
    save(folder, unet(), "unet.onnx")
    np.save(folder / "image.npy", image)
    theirs = run_onnxruntime(unet(coordinate_transformation_mode="asymmetric"), {"x": image})
    np.savez(folder / "board.npz", x=image, **dict(zip(["down", "up", "y"], theirs, strict=True)))


def write_traced(folder):
    nodes = [node("Reshape", "x flat", "features"), node("Softmax", "features", "y")]
    ports = {"x": (F32, [1, 2, 2])}, {"y": (F32, [1, 4])}
    save(folder, make_model(nodes, *ports, {"flat": np.array([1, 4])}), "traced.onnx")


def write_refused(folder):
    nodes = [node("Clip", "x", "y", name="/Clip", min=0.0, max=6.0)]
    save(folder, make_model(nodes, {"x": (F32, [4])}, {"y": (F32, [4])}), "refused.onnx")


def write_norm(folder):
    nodes = [
        node("Pow", "x two", "squares", name="/norm/Pow"),
        node("ReduceMean", "squares", "variance", name="/norm/ReduceMean"),
        node("Sqrt", "variance", "deviation", name="/norm/Sqrt"),
        node("Div", "x deviation", "normed", name="/norm/Div"),
        node("MatMul", "normed w", "y", name="/dense/MatMul"),
    ]
    x = np.float32([[300, -300, 1, -1]])
    weights = {"two": np.float32(2), "w": np.sin(np.arange(4096.0)).astype("f4").reshape(4, -1)}
    save(folder, make_model(nodes, {"x": x}, {"y": (F32, [1, 1024])}, weights), "norm.onnx")
    np.save(folder / "hidden.npy", x)


def write_detector(folder):
    inputs = {"boxes": np.float32([[10, 20, 300, 630]]), "scores": np.float32([[0.9, 0.3]])}
    quantised = [
        node("Concat", "boxes scores", "joined", axis=1, name="/head/Concat"),
        node("QuantizeLinear", "joined scale zero", "q", name="/head/Quantize"),
        node("DequantizeLinear", "q scale zero", "found"),
    ]
    save(
        folder,
        make_model(quantised, inputs, "found", {"scale": np.float32(2.5), "zero": np.uint8(0)}),
        "int8.onnx",
    )
    np.savez(folder / "head.npz", **inputs)


def write_layers(folder):
    """One large weight of the second layer takes up the range of its scale."""
    x, weights = floats(8, 16), {f"w{i}": floats(16, 16, seed=i) / 4 for i in (1, 2)}
    weights["w2"][:, 0] = -20
    nodes = [
        node("MatMul", "x w1", "hidden", name="/fc1/MatMul"),
        node("Relu", "hidden", "active"),
        node("MatMul", "active w2", "scores", name="/fc2/MatMul"),
        node("Relu", "scores", "y"),
    ]
    save(folder, make_model(nodes, {"x": x}, {"y": x}, weights), "mlp.onnx")
    codes = {}
    for name, weight in weights.items():
        scale = np.abs(weight).max() / np.float32(127)
        codes |= {f"{name}_codes": np.int8(np.rint(weight / scale)), f"{name}_scale": scale}
        nodes.insert(0, node("DequantizeLinear", f"{name}_codes {name}_scale", name))
    save(folder, make_model(nodes, {"x": x}, {"y": x}, codes), "mlp-int8.onnx")
    np.save(folder / "rows.npy", x)


def write_projection(folder):
    nodes = [node("Transpose", "x", "t", perm=[1, 0]), node("MatMul", "t v", "y")]
    inputs = {"x": np.zeros((2, 2), "f"), "v": np.zeros(2, "f")}
    save(folder, make_model(nodes, inputs, "y"), "project.onnx")


def examples(page):
    """Each command in the page's console blocks, with the lines that it is shown to print."""
    for block in re.findall(r"```console\n(.*?)```", (ROOT / page).read_text(), re.S):
        for example in re.split(r"^\$ ", block, flags=re.M)[1:]:
            command, *lines = example.splitlines()
            yield command, lines


@pytest.mark.parametrize("page", ["README.md", "docs/recipes.md"])
def test_examples_print_what_they_show(page, tmp_path):
    for write in write_nan, write_unet, write_norm, write_detector, write_layers, write_projection:
        write(tmp_path)
    write_traced(tmp_path)
    write_refused(tmp_path)
    path = os.pathsep.join(
        [str(PROGRAM.parent), os.path.dirname(sys.executable), os.environ["PATH"]]
    )
    environment = os.environ | {
        "PATH": path,
        "PYTHONPATH": str(ROOT / "python"),
        "LC_ALL": "C.UTF-8",
    }
    assert list(examples(page))
    for command, lines in examples(page):
        done = subprocess.run(
            command,
            shell=True,
            cwd=tmp_path,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        assert done.returncode != 2, done.stdout
        parts = re.split(r"^\.\.\.$", "\n".join(lines), flags=re.M)
        shown = ".*".join(re.escape("".join(part.split())) for part in parts)
        assert not lines or re.fullmatch(shown, "".join(done.stdout.split())), (
            f"{command}\n{done.stdout}"
        )


def test_generated_pages_are_current():
    subprocess.run([sys.executable, ROOT / "docs" / "generate.py", "--check", PROGRAM], check=True)


def test_links_lead_somewhere():
    for page in ROOT / "README.md", *(ROOT / "docs").glob("*.md"):
        for target in re.findall(r"\]\(([^):#]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_manual_page_has_every_option():
    options = re.findall(r"--[a-z][-a-z]+", subprocess.check_output([PROGRAM, "--help"], text=True))
    page = (ROOT / "man" / "onnxview.1").read_text().replace(r"\-", "-")
    assert len(options) > 20
    assert not [option for option in options if option not in page]
