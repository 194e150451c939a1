"""Print the program's times as ratios against a peer that is measured in the same run.

The two sides take turns for several rounds, and each one's best median counts.
A ratio is our time over the peer's. Nothing fails for being slow.
"""

import argparse
import os
import re
import sys
import tempfile
from functools import partial
from pathlib import Path

import against_runtime
import made
import numpy as np
import onnxruntime
from measure import Failure, Peer, fastest, our_pass, run_commands, run_process, usable_cores

# The most that a pass may take, against onnxruntime's with all its optimisation on.
PASS_TARGETS = {
    "bert-base": 1.05,
    "decoder-fp32-1": 1.05,
    "decoder-fp32-60": 1.05,
    "t5-small-encoder": 1.1,
    "t5-small-decoder-merged": 1.1,
    "resnet50": 1.2,
    "mobilenetv2": 1.5,
    "minilm-int8": 1.3,
    "decoder-int4-1": 1.3,
    "decoder-int4-60": 1.3,
}
OTHER_PASSES = "vit-base", "distilgpt2", "minilm-4bit", "forest", "lstm"
OTHER_TARGET = 2
OPERATOR_TARGET, OPERATOR_SHARE = 2, 0.02
ROUND_MS = 700


def verdict(met, target):
    return f"{'meets' if met else 'MISSES'} {target}"


def at_most(figure, limit, unit=""):
    return verdict(figure <= limit, f"{limit}{unit}")


def obtained(args, name):
    if not (args.models / name / "model.onnx").exists():
        raise Failure(f"there is no {args.models / name / 'model.onnx'}")
    return args.models / name


def print_operators(ours, theirs):
    for op, ms in ours.ops.most_common():
        peer, share = theirs.ops[op], ms / ours.ops.total()
        if share >= OPERATOR_SHARE or peer >= OPERATOR_SHARE * theirs.ms:
            ratio = f"{ms / peer:6.2f}  {at_most(ms / peer, OPERATOR_TARGET):10}" if peer else ""
            print(f"  {op[:30]:30} {share:4.0%} {ms:9.2f} {peer:9.2f} {ratio}".rstrip())


def decoder(args, scratch, kind, tokens):
    """One token follows a prompt of 60. The untrained llama-* have SmolLM2's layer sizes."""
    name = f"smollm2-{kind}" if (args.models / f"smollm2-{kind}").exists() else f"llama-{kind}"
    past = 60 if tokens == 1 else 0
    return made.decoder_pass(scratch / name, obtained(args, name), past, tokens)


def pass_folder(args, scratch, name):
    if match := re.fullmatch(r"decoder-(\w+)-(\d+)", name):
        return decoder(args, scratch, match[1], int(match[2]))
    if name == "forest":
        return made.forest(scratch / name)
    if name == "distilgpt2":
        return made.decoding_step(scratch / name, obtained(args, name))
    return obtained(args, name)


def passes(args, scratch, name):
    folder = pass_folder(args, scratch, name)
    target = PASS_TARGETS.get(name, OTHER_TARGET)
    title = name if folder.name == name else f"{name} ({folder.name})"
    print(f"{title:29} threads   ours ms   peer ms  ratio")
    for threads in args.threads:
        runs = max(3, min(50, int(ROUND_MS / our_pass(args.program, folder, threads, 1).ms)))
        measurements = [
            partial(our_pass, args.program, folder, threads, runs),
            partial(Peer(folder, threads, optimised=True).whole, runs),
        ]
        if args.operators:
            measurements.append(partial(Peer(folder, threads, optimised=False).by_operator, runs))
        ours, theirs, *operators = fastest(args.rounds, *measurements)
        ratio = ours.ms / theirs.ms
        print(
            f"{'a pass':29} {threads:7} {ours.ms:9.2f} {theirs.ms:9.2f} {ratio:6.2f}  "
            f"{at_most(ratio, target)}"
        )
        if operators:
            print_operators(ours, *operators)


def table(args, scratch):
    for name in PASS_TARGETS:
        (scratch / name).mkdir()
        passes(args, scratch / name, name)


def opening(args, _):
    model = obtained(args, "bert-base") / "model.onnx"
    ours, theirs = fastest(
        args.rounds,
        partial(run_process, args.program, "-c", "info", "-c", "shapes", model),
        partial(
            run_process, sys.executable, "-c", "import onnx, sys; onnx.load(sys.argv[1])", model
        ),
    )
    speed = theirs.ms / ours.ms
    print("open: info and shapes on bert-base, against Python's onnx.load, as whole processes")
    print(f"  {ours.ms:.1f} ms against {theirs.ms:.0f}: {speed:.0f} times as fast", end=", ")
    print(verdict(speed >= 25, 25))
    print(
        f"  {ours.peak_mb:.0f} MB against {theirs.peak_mb:.0f}, {at_most(ours.peak_mb, 40, ' MB')}"
    )


def diagnosing(args, _):
    folder = obtained(args, "bert-base")
    polygraphy = Path(sys.executable).with_name("polygraphy"), "run", folder / "model.onnx"
    ours, theirs = fastest(
        args.rounds,
        session_on(args, folder, "diagnose"),
        partial(
            run_process, *polygraphy, "--onnxrt", "--onnx-outputs", "mark", "all", "--validate"
        ),
    )
    speed = theirs.ms / ours.ms
    print(
        "diagnose: on bert-base, against Polygraphy's --validate of all outputs, as whole processes"
    )
    print(f"  {ours.ms:.0f} ms against {theirs.ms:.0f}: {speed:.1f} times as fast", end=", ")
    print(verdict(speed >= 5, 5))
    print(f"  {ours.peak_mb:.0f} MB against {theirs.peak_mb:.0f}")


def mixed_precision(args, scratch):
    """Both sides search for 40 dB on one thread, and save what they find."""
    script = Path(__file__).with_name("peer_mixed_precision.py")
    print("half: edit f16 auto, against onnxconverter-common's search, as whole processes")
    for name in "resnet18-export", "mobilenetv2", "minilm", "t5-small-encoder":
        folder, saved = obtained(args, name), scratch / f"{name}.onnx"
        options = ["--threads", 1, "-i", folder / "inputs.npz"]
        model, commands = folder / "model.onnx", ["edit f16 auto", f"save {saved}"]
        ours, theirs = fastest(
            args.rounds,
            partial(run_commands, args.program, model, *commands, options=options),
            partial(run_process, sys.executable, script, folder, scratch / "peer.onnx"),
        )
        kept, sqnr_db = ours.replies[0]["kept"], ours.replies[0]["outputs"][0]["sqnr_db"]
        print(
            f"  {name:17} {ours.ms:6.0f} ms against {theirs.ms:6.0f}: "
            f"{theirs.ms / ours.ms:.0f} times as fast\n"
            f"    ours keeps {len(kept)} nodes, at {sqnr_db:.0f} dB; "
            f"the peer {theirs.output.splitlines()[-1]}"
        )


def watching(args, _):
    """A run keeps history, and `profile` does not. Longer sessions less shorter ones leave runs."""

    def per_run(folder, runs, *first):
        options = ["--threads", 1, "-i", folder / "inputs.npz"]
        session = partial(
            run_commands, args.program, folder / "model.onnx", *first, options=options
        )
        short, long = fastest(
            args.rounds, partial(session, *["run"] * 2), partial(session, *["run"] * (2 + runs))
        )
        if long.replies[-1]["stop"]["reason"] != "done":
            raise Failure(long.replies[-1]["stop"]["message"])
        return (long.ms - short.ms) / runs

    print("watch: on 1 thread, a run against a bare pass")
    for name, runs in {"resnet50": 10, "mobilenetv2": 50, "bert-base": 5}.items():
        folder = obtained(args, name)
        (bare,) = fastest(args.rounds, partial(our_pass, args.program, folder, 1, runs))
        for what, first in {"history": [], "and NaN, Inf": ["break nan", "break inf"]}.items():
            ms = per_run(folder, runs, *first)
            extra = 100 * (ms / bare.ms - 1)
            print(
                f"  {name:12} {what:13} {ms:7.1f} ms against {bare.ms:7.1f}: "
                f"{extra:+3.0f}%, {at_most(extra, 15, '%')}"
            )


def first_steps(args, scratch):
    """Each node's least time over several fresh processes, in their first run and their third."""
    up = made.upsampler(scratch / "upsampler")
    models = {"demo": ["--demo"], "upsampler": ["-i", up / "inputs.npz", up / "model.onnx"]}
    for name in "mobilenetv2", "minilm-int8", "t5-small-encoder":
        if (args.models / name / "model.onnx").exists():
            folder = args.models / name
            models[name] = ["-i", folder / "inputs.npz", folder / "model.onnx"]
    commands = [word for line in ("run", "list", "run", "run", "list") for word in ("-c", line)]
    print(
        "first: the node that is worst in a fresh process, against 3 times its warm time + 0.05 ms"
    )
    for name, arguments in models.items():
        for threads in args.threads:
            words = args.program, "--json", "--threads", threads, *commands, *arguments
            sessions = [run_process(*words).replies for _ in range(2 * args.rounds + 1)]
            first, warm = (
                np.min([[node["ms"] for node in replies[at]["nodes"]] for replies in sessions], 0)
                for at in (1, 4)
            )
            limits = 3 * warm + 0.05
            worst = int(np.argmax(first / limits))
            node = sessions[0][1]["nodes"][worst]
            print(
                f"  {name:16} {threads:2} threads  {node['id'] + ' ' + node['op']:22}"
                f"{first[worst]:7.3f} ms against {warm[worst]:.3f}, "
                f"{at_most(first[worst], round(limits[worst], 3), ' ms')}"
            )


def session_on(args, folder, *commands, memory=None):
    options = ["-i", folder / "inputs.npz", *(["--memory", memory] if memory else [])]
    return partial(run_commands, args.program, folder / "model.onnx", *commands, options=options)


def many_nodes(args, scratch):
    folders = [made.chain(scratch / str(count), count) for count in (10_000, 100_000)]
    few, many = fastest(
        args.rounds, *(session_on(args, folder, "check", "run", "back 50") for folder in folders)
    )
    growth = many.ms / few.ms
    print("nodes: check, run and back 50 on 100,000 nodes, against 10,000")
    print(f"  {many.ms:.0f} ms against {few.ms:.0f}: {growth:.1f} times, {at_most(growth, 15)}")
    print(f"  {many.peak_mb:.0f} MB, {at_most(many.peak_mb, 300, ' MB')}")


def long_loop(args, scratch):
    folders = [made.loop(scratch / str(count), count) for count in (1, 1_000_000)]
    idle, busy = (session_on(args, folder, "run", memory="64M")() for folder in folders)
    grown = busy.peak_mb - idle.peak_mb
    print("loop: 1,000,000 iterations under --memory 64M")
    print(f"  {busy.ms:.0f} ms; {grown:.0f} MB more than one takes, {at_most(grown, 64, ' MB')}")


def scaling(args, scratch):
    def inputs(folder, count):
        return session_on(args, made.many_inputs(folder, count), "run")

    def made_up(folder, count):
        model = made.many_inputs(folder, count) / "model.onnx"
        return partial(run_commands, args.program, model, "info inputs", "run")

    def sequence(folder, count):
        return session_on(args, made.growing_sequence(folder, count), "run")

    def siblings(folder, count):
        other = made.siblings(folder.with_suffix(".other"), count, "u") / "model.onnx"
        return session_on(args, made.siblings(folder, count), f"diff {other}")

    print("scaling: the time at ten times the size, over the time at the size, as whole processes")
    for what, session, size in [
        ("inputs given with -i", inputs, 1000),
        ("made-up inputs with named axes", made_up, 3000),
        ("SequenceInserts in a Loop", sequence, 2000),
        ("sibling nodes in a diff", siblings, 500),
    ]:
        sessions = (session(scratch / f"{session.__name__}{n}", n) for n in (size, 10 * size))
        few, many = fastest(args.rounds, *sessions)
        growth = many.ms / few.ms
        print(
            f"  {10 * size:6} {what:31} {many.ms:6.0f} ms against {few.ms:4.0f}: "
            f"{growth:5.1f} times, {at_most(growth, 15)}"
        )


def huge_weights(args, scratch):
    folders = [made.layers(scratch / str(width), 80, width) for width in (8, 8192)]
    small, huge = fastest(
        3 * args.rounds, *(session_on(args, folder, "info", "shapes") for folder in folders)
    )
    run = session_on(args, folders[1], "run", memory="2G")()
    print("weights: 20 GB of them, in a sparse file")
    print(f"  opens in {huge.ms:.1f} ms, against {small.ms:.1f} with small ones")
    print(f"  runs under --memory 2G in {run.ms / 1e3:.1f} s and {run.peak_mb:.0f} MB")


CASES = {"open": opening, "diagnose": diagnosing, "half": mixed_precision, "table": table}
CASES |= {name: partial(passes, name=name) for name in OTHER_PASSES}
CASES |= {"watch": watching, "nodes": many_nodes, "loop": long_loop, "weights": huge_weights}
CASES |= {"scaling": scaling, "first": first_steps}
CASES |= {"planted": against_runtime.planted_fault, "healthy": against_runtime.healthy_model}


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Cases: " + ", ".join(CASES))
    parser.add_argument("--program", type=Path, required=True, metavar="PATH")
    parser.add_argument("--models", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--rounds", type=int, default=3, metavar="N")
    parser.add_argument("--threads", type=int, action="append", help="default: 1, and all")
    parser.add_argument(
        "--operators",
        action="store_true",
        help="also time each operator, against onnxruntime's with its optimisation off",
    )
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="a case, a row of `table`, or any model in FOLDER"
    )
    args = parser.parse_args()
    args.program = args.program.resolve()
    args.threads = args.threads or sorted({1, usable_cores()})

    sys.stdout.reconfigure(line_buffering=True)
    print(run_process(args.program, "-c", "info devices").output.strip())
    print(f"onnxruntime {onnxruntime.__version__}; load average {os.getloadavg()[0]:.1f}")
    failed = False
    for name in args.names or CASES:
        print()
        with tempfile.TemporaryDirectory() as scratch:
            try:
                CASES.get(name, partial(passes, name=name))(args, Path(scratch))
            except Failure as failure:
                print(f"{name} could not be measured: {failure}")
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
