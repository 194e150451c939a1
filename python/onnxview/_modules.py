"""Records what each submodule of a PyTorch module returns, through hooks."""

import inspect
import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Its rows are described in engine/analysis/diff/modules.h.
INDEX = "onnxview:modules"
COLUMNS = 5

Save = Callable[[str, NDArray[Any]], None]


def _tensors(nest: Any) -> Iterator[Any]:
    """In the order in which the exporters flatten them."""
    if hasattr(nest, "detach"):
        yield nest
    elif isinstance(nest, Mapping | list | tuple):
        for item in nest.values() if isinstance(nest, Mapping) else nest:
            yield from _tensors(item)


def _array(tensor: Any) -> NDArray[Any]:
    tensor = tensor.detach().cpu()
    if tensor.is_floating_point() and str(tensor.dtype) not in ("torch.float16", "torch.float64"):
        tensor = tensor.float()
    return np.asarray(tensor.numpy())


def _version(tensor: Any) -> int:
    """It counts the changes in place. Tensors made in inference mode have no such count."""
    return 0 if tensor is None or tensor.is_inference() else int(tensor._version)


def _caller() -> str:
    """The innermost line that is neither PyTorch's machinery nor ours."""
    frame = inspect.currentframe()
    while frame:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in ("torch", "onnxview"):
            return f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}"
        frame = frame.f_back
    return ""


class _Hooks:
    """Each result is saved at once, since a later module may overwrite it in place."""

    def __init__(self, save: Save) -> None:
        self.save = save
        self.rows: list[tuple[str, str, str, str, str]] = []
        self.calls: Counter[str] = Counter()
        self.makers: dict[int, tuple[weakref.ref[Any], int, str]] = {}
        self.entered: list[tuple[Any, int, str]] = []

    def maker(self, tensor: Any) -> str:
        reference, version, name = self.makers.get(id(tensor), (None, 0, ""))
        return name if reference and reference() is tensor and _version(tensor) == version else ""

    def enter(self, _: Any, arguments: Any) -> None:
        first = next(_tensors(arguments), None)
        self.entered.append((first, _version(first), self.maker(first)))

    def leave(self, path: str, module: Any, _: Any, output: Any) -> None:
        first, version, feeder = self.entered.pop()
        result = next(_tensors(output), None)
        if result is None:
            return
        if _version(result) == version and result is first:
            return  # as from Identity or Dropout, which leave no node
        self.calls[path] += 1
        name = f"module:{path}" + (f"#{self.calls[path]}" if self.calls[path] > 1 else "")
        self.save(name, _array(result))
        self.rows.append((name, path, type(module).__name__, _caller(), feeder))
        if not self.maker(result):
            self.makers[id(result)] = weakref.ref(result), _version(result), name


def record(
    module: Any, arguments: Sequence[Any], keywords: Mapping[str, Any], save: Save
) -> list[str]:
    """Runs the module once, in evaluation mode as the exporters do. Returns the results' names."""
    import torch  # type: ignore[import-not-found, unused-ignore]

    for number, tensor in enumerate(_tensors(arguments)):
        save(f"input_{number}", _array(tensor))
    for name, value in keywords.items():
        if isinstance(value, torch.Tensor):
            save(name, _array(value))
    hooks = _Hooks(save)
    with ExitStack() as undo, torch.inference_mode(False), torch.no_grad():
        for path, part in module.named_modules():
            undo.callback(setattr, part, "training", part.training)
            if path and not isinstance(part, torch.jit.ScriptModule):
                undo.enter_context(part.register_forward_pre_hook(hooks.enter))
                undo.enter_context(part.register_forward_hook(partial(hooks.leave, path)))
        output = module.eval()(*arguments, **keywords)
    for number, tensor in enumerate(_tensors(output)):
        save(f"output_{number}", _array(tensor))
    save(INDEX, np.array(hooks.rows, dtype=str).reshape(-1, COLUMNS))
    return [row[0] for row in hooks.rows]
