"""Download or export the models that `make check-models` runs.

Each becomes FOLDER/NAME/model.onnx, with its inputs by name in FOLDER/NAME/inputs.npz.
Run this with the Python that environment.sh sets up.
"""

import argparse
import logging
import sys
import tempfile
import traceback
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from recipes import ON_REQUEST, RECIPES
from recipes.common import Inputs


def run(model: Path, inputs: Inputs) -> None:
    """Run the graph as written: onnxruntime's layer norm fusion fails on minilm-fp16."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    onnxruntime.InferenceSession(model, options).run(None, inputs)


def obtain(name: str, folder: Path) -> None:
    """Make folder/name, which appears only once onnxruntime has run the model."""
    with tempfile.TemporaryDirectory(prefix=f".{name}-", dir=folder) as scratch:
        draft = Path(scratch, name)
        draft.mkdir()
        model = draft / "model.onnx"
        torch.manual_seed(0)
        inputs = RECIPES[name](model)
        run(model, inputs)
        np.savez(draft / "inputs.npz", allow_pickle=False, **inputs)
        draft.rename(folder / name)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Models: " + ", ".join(RECIPES))
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="models already here are kept")
    parser.add_argument(
        "names", metavar="NAME", nargs="*", default=[], help="default: all but SmolLM2"
    )
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in RECIPES]:
        parser.error(f"no model named {', '.join(unknown)}; choose from {', '.join(RECIPES)}")

    logging.getLogger().setLevel(logging.WARNING)  # importing onnxruntime's tools sets INFO
    args.folder.mkdir(parents=True, exist_ok=True)
    failed = []
    for name in args.names or [name for name in RECIPES if name not in ON_REQUEST]:
        if (args.folder / name).exists():
            continue
        print(f"obtaining {name}", flush=True)
        try:
            obtain(name, args.folder)
        except Exception:
            traceback.print_exc()
            failed.append(name)
    if failed:
        print(f"could not obtain: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
