"""What onnx.checker, ONNX Runtime and `check` say of models."""

import contextlib
import faulthandler
import multiprocessing
import resource
from pathlib import Path

import onnx
import onnxruntime
from harness import onnxview, save


def checker_refusal(model):
    try:
        onnx.checker.check_model(model, full_check=True)
    except Exception as error:
        return str(error)
    return None


def runtime_refusal(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        onnxruntime.InferenceSession(model.SerializeToString(), options, enable_fallback=False)
    except Exception as error:
        return str(error)
    return None


def apart(judge, items):
    """`judge` of each item, in a child process: a broken model can crash it, which gives None."""
    context, verdicts = multiprocessing.get_context("fork"), []

    def work(sender):
        faulthandler.disable()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        for item in items[len(verdicts) :]:
            sender.send(judge(item))

    while len(verdicts) < len(items):
        receiver, sender = context.Pipe(duplex=False)
        child = context.Process(target=work, args=[sender])
        child.start()
        sender.close()
        with receiver, contextlib.suppress(EOFError):
            while True:
                verdicts.append(receiver.recv())
        child.join()
        assert child.exitcode <= 0, "the judge raised an exception"
        verdicts += [None] * (len(verdicts) < len(items))
    return verdicts


def findings_of(folder, models):
    """A list of findings for each model or path, from one process."""
    paths = [
        model if isinstance(model, Path) else save(folder, model, f"{index}.onnx")
        for index, model in enumerate(models)
    ]
    lines = [f"open {path}\ncheck\n" for path in paths]
    replies = onnxview("--json", "--keep-going", "--threads", 1, stdin="".join(lines)).replies
    assert len(replies) == 2 * len(models) and all(reply["ok"] for reply in replies)
    return [reply["findings"] for reply in replies[1::2]]


def errors(findings):
    return [finding for finding in findings if finding["severity"] == "error"]
