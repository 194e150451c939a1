"""Records every tensor that onnxruntime computes, for onnxview's `diff FILE.npz`.

python -m onnxview.capture MODEL -i INPUTS -o FILE.npz [--provider P] [--optimize] [--profile FILE]

`capture_module` does the same for the submodules of a PyTorch module.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from onnxview import _modules

Array: TypeAlias = NDArray[Any]

BATCH_BYTES = 256 << 20
PROFILED_RUNS = 5
_LARGE_MODEL = 32 << 20

# The tensor types that both onnxruntime's Python interface and .npy files hold.
_RECORDED_TYPES = {f"tensor({name})" for name in ("float", "double", "float16", "bool", "string")}
_RECORDED_TYPES |= {f"tensor({u}int{bits})" for u in ("", "u") for bits in (8, 16, 32, 64)}


class CaptureError(Exception):
    """The model, its inputs or the provider cannot be used."""


class CaptureWarning(UserWarning):
    """The results were recorded, and are not quite what the provider's name suggests."""


def _onnxruntime() -> Any:
    """From 1.32 on it reports its use over the network, unless told not to before its import."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime  # type: ignore[import-untyped]
    except ImportError as error:
        raise CaptureError("it needs onnxruntime: pip install onnxruntime") from error
    return onnxruntime


def _real_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    weights = {weight.name for weight in graph.initializer}
    return [info for info in graph.input if info.name not in weights]


def _read_arrays(path: Path) -> dict[str, Array]:
    """By the names that the file gives them; a lone array may have the name ""."""
    if path.is_dir():
        folder = path / "test_data_set_0" if (path / "test_data_set_0").is_dir() else path
        files = [file for file in sorted(folder.iterdir()) if file.suffix in (".npy", ".pb")]
        return {
            name or file.stem: array
            for file in files
            if not file.stem.startswith("output_")
            for name, array in _read_arrays(file).items()
        }
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            return dict(arrays)
    if path.suffix == ".npy":
        return {"": np.load(path)}
    if path.suffix == ".pb":
        tensor = onnx.load_tensor(path)
        return {tensor.name: numpy_helper.to_array(tensor)}
    raise CaptureError(f"cannot read {path}: inputs are .npz, .npy, .pb or a folder of them")


def read_inputs(graph: onnx.GraphProto, sources: Iterable[str]) -> dict[str, Array]:
    """Each source is [NAME=]PATH. Arrays are bound by name, or by number as in input_0.pb."""
    names = [info.name for info in _real_inputs(graph)]
    known = {f"{prefix}_{i}": name for prefix in ("input", "arr") for i, name in enumerate(names)}
    known |= {info.name: info.name for info in graph.input}
    inputs: dict[str, Array] = {}
    for source in sources:
        name, _, path = ("", "", source) if os.path.exists(source) else source.rpartition("=")
        if name and name not in known:
            raise CaptureError(f"the model has no input {name!r}; it has {', '.join(names)}")
        arrays = _read_arrays(Path(path))
        name = name or (names[0] if len(names) == 1 == len(arrays) else "")
        if name and len(arrays) == 1:
            arrays = {name: next(iter(arrays.values()))}
        for key, array in arrays.items():
            if key in known and name in ("", known[key]):
                inputs[known[key]] = array
    return inputs


def _fit_inputs(graph: onnx.GraphProto, inputs: Mapping[str, Array]) -> dict[str, Array]:
    """NumPy's float64 and int64 become the model's own float and integer types."""
    missing = [info.name for info in _real_inputs(graph) if info.name not in inputs]
    if missing:
        raise CaptureError(f"no value was given for the input {', '.join(missing)}")
    fitted = dict(inputs)
    for info in graph.input:
        if info.name in inputs and info.type.tensor_type.elem_type:
            array = np.asarray(inputs[info.name])
            dtype = helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type)
            if array.dtype.kind == dtype.kind or dtype.kind == "O":
                converted = array.astype(dtype, copy=False)
                if dtype.kind not in "iu" or np.array_equal(converted, array):
                    fitted[info.name] = converted
    return fitted


def _options(optimize: bool) -> Any:
    runtime = _onnxruntime()
    levels = runtime.GraphOptimizationLevel
    options = runtime.SessionOptions()
    options.log_severity_level = 3
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimize else levels.ORT_DISABLE_ALL
    return options


def _session(model: str | bytes, options: Any, provider: str) -> Any:
    """onnxruntime would take the CPU for a provider that fails, at the start or in any run."""
    runtime = _onnxruntime()
    available = runtime.get_available_providers()
    chosen = [
        p
        for p in available
        if p.lower() in (provider.lower(), f"{provider.lower()}executionprovider")
    ]
    if not chosen:
        raise CaptureError(f"onnxruntime has no provider {provider}; it has {', '.join(available)}")
    session = runtime.InferenceSession(model, options, providers=chosen, enable_fallback=0)
    session.disable_fallback()
    if chosen[0] not in session.get_providers():
        raise CaptureError(f"onnxruntime could not start {chosen[0]}")
    return session


def _optimized(path: Path, folder: Path, provider: str) -> Path:
    """Asking for a tensor would keep it from being fused away, so the fusing is done first."""
    options = _options(True)
    options.optimized_model_filepath = str(folder / "optimized.onnx")
    options.add_session_config_entry(
        "session.optimized_model_external_initializers_file_name", "optimized.data"
    )
    _session(str(path), options, provider)
    return folder / "optimized.onnx"


def _external_tensors(message: Any) -> Iterator[onnx.TensorProto]:
    """At any depth of a model."""
    if isinstance(message, onnx.TensorProto):
        if message.data_location == onnx.TensorProto.EXTERNAL:
            yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for item in [value] if hasattr(value, "ListFields") else value:
                yield from _external_tensors(item)


def _follow_links(model: onnx.ModelProto, path: Path) -> Path:
    """Returns the folder of the external data, and has the model name its files as they are there.

    In Hugging Face's cache a model and its data are links into one folder of blobs. onnxruntime
    follows such links only for a model that it opens by its path.
    """
    entries = [
        entry
        for tensor in _external_tensors(model)
        for entry in tensor.external_data
        if entry.key == "location"
    ]
    files = {entry.value: (path.parent / entry.value).resolve() for entry in entries}
    for folder in path.parent.resolve(), path.resolve().parent:
        if all(file.is_relative_to(folder) and file.exists() for file in files.values()):
            for entry in entries:
                entry.value = str(files[entry.value].relative_to(folder))
            return folder
    return path.resolve().parent


def _without_weights(path: Path, folder: Path) -> Path:
    """With its weights in a file beside it, a large model is not copied for every session."""
    if path.stat().st_size < _LARGE_MODEL:
        return path
    model = onnx.load(path, load_external_data=False)
    if any(_external_tensors(model)):
        return path
    onnx.save(model, folder / "slim.onnx", save_as_external_data=True, location="slim.data")
    return folder / "slim.onnx"


def _results(graph: onnx.GraphProto) -> list[str]:
    return [name for node in graph.node for name in node.output if name]


class _Recorder:
    """Runs a model with any of its tensors as outputs."""

    def __init__(self, path: Path, inputs: Mapping[str, Array], provider: str) -> None:
        self.model = onnx.load(path, load_external_data=False)
        self.folder = _follow_links(self.model, path)
        self.inputs = inputs
        self.provider = provider

    def session(
        self, outputs: Iterable[str], nodes: Sequence[onnx.NodeProto] = (), profile: str = ""
    ) -> Any:
        graph = self.model.graph
        counts = len(graph.output), len(graph.node)
        present = {output.name for output in graph.output}
        graph.output.extend(onnx.ValueInfoProto(name=x) for x in outputs if x not in present)
        graph.node.extend(nodes)
        data = self.model.SerializeToString()
        del graph.output[counts[0] :], graph.node[counts[1] :]
        options = _options(False)
        options.enable_cpu_mem_arena = False
        if profile:
            options.enable_profiling = True
            options.profile_file_prefix = profile
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", str(self.folder)
        )
        return _session(data, options, self.provider)

    def placement(self) -> Counter[str]:
        """How many nodes each provider runs: what one lacks goes to the CPU without a word."""
        with tempfile.TemporaryDirectory() as folder:
            session = self.session([], profile=os.path.join(folder, "profile"))
            session.run(None, self.inputs)
            events = json.loads(Path(session.end_profiling()).read_text(errors="replace"))
        placed = {
            event["name"]: event["args"]["provider"]
            for event in events
            if event.get("cat") == "Node" and "provider" in event.get("args", {})
        }
        return Counter(placed.values())

    def types(self, names: list[str]) -> dict[str, str]:
        return {output.name: output.type for output in self.session(names).get_outputs()}

    def sizes(self, names: list[str]) -> list[int]:
        """Elements, from one run that keeps no tensor: shapes may depend on the data."""
        nodes = [helper.make_node("Size", [name], [f"{name}:onnxview-size"]) for name in names]
        outputs = [node.output[0] for node in nodes]
        return [int(size) for size in self.session(outputs, nodes).run(outputs, self.inputs)]

    def record(self, names: list[str]) -> Iterator[tuple[str, Array]]:
        yield from zip(names, self.session(names).run(names, self.inputs), strict=True)


def _check_provider(recorder: _Recorder) -> None:
    """Refuses to record the CPU's results under another name, and warns of what may mislead."""
    name = recorder.provider.lower().removesuffix("executionprovider")
    if name == "cpu":
        return
    placed = recorder.placement()
    on_cpu = placed["CPUExecutionProvider"]
    if on_cpu and on_cpu == placed.total():
        raise CaptureError(
            f"{recorder.provider} takes none of the nodes: the CPU would run them all"
        )
    if on_cpu:
        warnings.warn(
            f"{on_cpu} of {placed.total()} nodes ran on the CPU, and not on {recorder.provider}",
            CaptureWarning,
            stacklevel=3,
        )
    if name in ("cuda", "tensorrt") and os.environ.get("NVIDIA_TF32_OVERRIDE") != "0":
        warnings.warn(
            "from Ampere on, NVIDIA's GPUs round the factors of float32 products to TF32, which "
            "`diff` reports as a difference in precision; NVIDIA_TF32_OVERRIDE=0 turns that off",
            CaptureWarning,
            stacklevel=3,
        )


def _batches(names: list[str], sizes: list[int], limit: int) -> Iterator[list[str]]:
    batch: list[str] = []
    total = 0
    for name, size in zip(names, sizes, strict=True):
        if batch and total + size > limit:
            yield batch
            batch, total = [], 0
        batch.append(name)
        total += size
    if batch:
        yield batch


@contextmanager
def _archive(path: Path) -> Iterator[zipfile.ZipFile]:
    """The file appears whole or not at all."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with zipfile.ZipFile(draft, "w") as archive:
            yield archive
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _add(archive: zipfile.ZipFile, name: str, array: Array) -> None:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        np.save(member, array.astype(str) if array.dtype.kind == "O" else array)


def _profile(
    path: Path, inputs: Mapping[str, Array], target: Path, provider: str, optimize: bool
) -> None:
    with tempfile.TemporaryDirectory() as folder:
        options = _options(optimize)
        options.enable_profiling = True
        options.profile_file_prefix = os.path.join(folder, "profile")
        session = _session(str(path), options, provider)
        for _ in range(PROFILED_RUNS):
            session.run(None, inputs)
        shutil.move(session.end_profiling(), target)


def capture(
    model: str | os.PathLike[str],
    inputs: Mapping[str, Array],
    output: str | os.PathLike[str],
    *,
    provider: str = "cpu",
    optimize: bool = False,
    profile: str | os.PathLike[str] | None = None,
    batch_bytes: int = BATCH_BYTES,
) -> tuple[list[str], list[str]]:
    """Writes the inputs and the results of the model's own graph to an .npz file.

    The model runs once for each `batch_bytes` of results. Returns the names of the results that
    were recorded, and of those that were optimised away or that the file cannot hold.
    """
    path = Path(model)
    graph = onnx.load(path, load_external_data=False).graph
    inputs, wanted = _fit_inputs(graph, inputs), _results(graph)
    del graph
    with tempfile.TemporaryDirectory() as folder, _archive(Path(output)) as archive:
        runnable = _optimized(path, Path(folder), provider) if optimize else path
        recorder = _Recorder(_without_weights(runnable, Path(folder)), inputs, provider)
        _check_provider(recorder)
        made = set(_results(recorder.model.graph))
        types = recorder.types([name for name in wanted if name in made])
        names = [name for name in wanted if types.get(name) in _RECORDED_TYPES]
        if not names:
            raise CaptureError("the model computes no tensor that an .npz file can hold")
        sizes = [
            count * (8 if "64" in types[name] or "double" in types[name] else 4)
            for name, count in zip(names, recorder.sizes(names), strict=True)
        ]
        for name, array in inputs.items():
            _add(archive, name, array)
        for batch in _batches(names, sizes, batch_bytes):
            for name, array in recorder.record(batch):
                _add(archive, name, array)
    if profile:
        _profile(path, inputs, Path(profile), provider, optimize)
    return names, [name for name in wanted if types.get(name) not in _RECORDED_TYPES]


def capture_module(
    module: Any,
    args: Any,
    output: str | os.PathLike[str],
    *,
    kwargs: Mapping[str, Any] | None = None,
) -> list[str]:
    """Writes a PyTorch module's inputs, its outputs and each submodule's result to an .npz file.

    `args` and `kwargs` are as for `torch.onnx.export`. Of a submodule that returns several tensors,
    the first is kept. Returns the names of the submodules' results, which `diff --map` takes.
    """
    if Path(output).suffix != ".npz":
        raise CaptureError("the output's name must end in .npz")
    with _archive(Path(output)) as archive:
        arguments = args if isinstance(args, tuple) else (args,)
        return _modules.record(module, arguments, kwargs or {}, partial(_add, archive))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m onnxview.capture",
        description="Record every tensor that onnxruntime computes, for `diff FILE.npz`.",
    )
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL")
    add(
        "-i",
        "--input",
        action="append",
        default=[],
        metavar="[NAME=]INPUTS",
        help="an .npz, .npy or .pb file, or a folder of them (repeats)",
    )
    add("-o", "--output", type=Path, required=True, metavar="FILE.npz")
    add("--provider", default="cpu", metavar="P", help="such as cpu (the default) or cuda")
    add("--optimize", action="store_true", help="record what is left after graph optimisation")
    add("--profile", type=Path, metavar="FILE", help="also write onnxruntime's profile")
    add(
        "--batch",
        type=int,
        default=BATCH_BYTES >> 20,
        metavar="MB",
        help="results to hold at a time (default: %(default)s)",
    )
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.output.suffix != ".npz":
        parser.error("the output's name must end in .npz")
    if options.model.resolve() in [x.resolve() for x in (options.output, options.profile) if x]:
        parser.error("the model is never written over")
    try:
        inputs = read_inputs(
            onnx.load(options.model, load_external_data=False).graph, options.input
        )
        with warnings.catch_warnings(record=True) as notes:
            warnings.simplefilter("always", CaptureWarning)
            recorded, left_out = capture(
                options.model,
                inputs,
                options.output,
                provider=options.provider,
                optimize=options.optimize,
                profile=options.profile,
                batch_bytes=options.batch << 20,
            )
    except Exception as error:  # onnxruntime's and protobuf's errors have no narrower base
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(f"wrote {len(recorded)} results and their inputs to {options.output}")
    for note in notes:
        print(f"note: {note.message}", file=sys.stderr)
    if left_out:
        why = "optimised away, or of a type" if options.optimize else "of a type"
        print(f"note: {len(left_out)} more are {why} that .npz cannot hold", file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main())
