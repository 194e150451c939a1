"""`make fuzz` runs this: libFuzzer on each target in turn, with a corpus that is kept."""

import argparse
import hashlib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import fixtures
import oracle
import pytest
import seeds
from harness import ROOT

LIMITS = [f"-max_len={seeds.LONGEST}", "-timeout=20", "-rss_limit_mb=2000", "-malloc_limit_mb=500"]

# With so many edges, keeping the entropic schedule would take four fifths of the time.
SCHEDULE = "-entropic=0"

SANITIZERS = {
    "ASAN_OPTIONS": "quarantine_size_mb=32:malloc_context_size=8",
    "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1",
}


def add_the_operator_tests(corpus):
    """They have operators and attributes that the onnx package's cases lack."""

    def keep(model, inputs, _):
        seed = seeds.with_inputs_as_weights(model, inputs)
        if len(seed) <= seeds.LONGEST:
            (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)

    with mock.patch.object(oracle, "check_facts", keep):
        pytest.main(["-qq", "--tb=no", "--no-summary", str(ROOT / "tests" / "ops")])


def fuzz(folder, target, seconds):
    """Whether it found nothing."""
    corpus, words, log = (folder / f"{target}.{kind}" for kind in ("corpus", "words", "log"))
    is_new = not corpus.exists()
    seeds.write_seeds(target, corpus)
    if is_new and target == "model":
        add_the_operator_tests(corpus)
    words.write_text(seeds.dictionary(target))

    command = [folder / "fuzzer", f"--target={target}", f"--files={folder / 'files'}"]
    options = [f"-dict={words}", f"-artifact_prefix={folder / target}-", SCHEDULE, *LIMITS]
    with log.open("w") as output, tempfile.TemporaryDirectory() as jails:
        done = subprocess.run(
            [*command, *options, f"-max_total_time={seconds}", corpus],
            stderr=output,
            env=os.environ | SANITIZERS | {"TMPDIR": jails},
        )
    report = log.read_text(errors="replace")
    if done.returncode:
        print(f"{target}: FAILED; see {log}", *re.findall("SUMMARY.*|Test unit written.*", report))
        print("To run that input again:", *command, "FILE", flush=True)
    else:
        runs, edges = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", report).groups()
        print(f"{target}: {int(runs):,} inputs, {int(edges):,} edges, nothing found", flush=True)
    return not done.returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="that holds the fuzzer")
    parser.add_argument("seconds", type=int, help="for each target")
    parser.add_argument("targets", nargs="*", help=f"some of {', '.join(seeds.TARGETS)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(seeds.TARGETS):
        parser.error(f"no such target: {', '.join(unknown)}; there are {', '.join(seeds.TARGETS)}")
    folder = arguments.folder.resolve()
    fixtures.write_fixtures(folder / "files")
    clean = [
        fuzz(folder, target, arguments.seconds) for target in arguments.targets or seeds.TARGETS
    ]
    return int(not all(clean))


if __name__ == "__main__":
    sys.exit(main())
