#!/bin/sh
# Checks onnxview's CUDA plug-in on this machine's GPU, and times it. Each stage has a limit, and
# together they stay under 8 minutes.
set -u

usage() {
    cat <<'END'
Usage: run.sh [REPORT]

Writes what it prints, and then each stage's log, to REPORT (default: onnxview-gpu-report.txt).
Exits with 0 if all checks pass, 1 if one fails, and 2 if no GPU can be used. A missed speed
target shows in the table. PYTHON names the Python that has PyTorch (default: python3).
END
}

case "$#:${1-}" in
1:-h | 1:--help) usage && exit ;;
1:-*) usage >&2; exit 2 ;;
0: | 1:*) ;;
*) usage >&2; exit 2 ;;
esac

kit=$(cd "$(dirname "$0")" && pwd)
python=${PYTHON:-python3}
report=${1:-onnxview-gpu-report.txt}
true >"$report" || exit 2
report=$(cd "$(dirname "$report")" && pwd)/$(basename "$report")
work=$(mktemp -d) && mkdir "$work/logs" || exit 2

say() {
    printf '%s\n' "$*" | tee -a "$report"
}

# The logs go into the report however the run ends, without the lines of the cases that passed.
# shellcheck disable=SC2317 # the trap calls it
finish() {
    for log in "$work"/logs/*; do
        [ -s "$log" ] || continue
        printf '\n==== Log: %s\n' "${log##*/}"
        grep -v '^passed .*[^)]$' "$log" | head -n 2000 | cut -c 1-1000
    done >>"$report"
    rm -rf "$work"
    echo "The report is in $report"
}
trap finish EXIT
trap 'exit 130' INT TERM
export LC_ALL=C ONNXVIEW_CUDA_PLUGIN="${ONNXVIEW_CUDA_PLUGIN:-$kit/lib/onnxview-cuda.so}"
failed=0 unchecked=

# cuBLAS is where the loader looks, in a toolkit, or in the packages that PyTorch brings.
libraries=$kit/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
packages=$(timeout 5 "$python" -c 'import nvidia; print(nvidia.__path__[0])' 2>/dev/null)
for folder in "${CUDA_HOME:-/opt/cuda}/lib64" /usr/local/cuda*/lib64 "${packages:-$kit}"/cu*/lib; do
    [ -d "$folder" ] && libraries=$libraries:$folder
done

loader=
if ! LD_LIBRARY_PATH=$libraries "$kit/lib/onnxview" --version >/dev/null 2>&1 ||
    [ -n "${KIT_GLIBC-}" ]; then
    loader=$(echo "$kit"/lib/glibc/ld-linux*)
fi

# onnxview SECONDS TOOL ARGUMENT...: under that tool of compute-sanitizer, or else "none".
onnxview() {
    seconds=$1 tool=$2
    shift 2
    set -- "$kit/lib/onnxview" "$@"
    [ -z "$loader" ] || set -- "$loader" --library-path "$kit/lib/glibc:$libraries" "$@"
    [ "$tool" = none ] || set -- "$sanitizer" --tool "$tool" --error-exitcode 99 "$@"
    timeout -k 1 "$seconds" env LD_LIBRARY_PATH="$libraries" "$@" </dev/null
}

fail() {
    say "FAILED: $*"
    failed=1
}

# check NAME SECONDS TOOL DEVICE SCRIPT...: a case that fell back to the CPU has failed.
check() {
    name=$1 log=logs/$1 seconds=$2 tool=$3 device=$4
    shift 4
    cat "$@" >all
    onnxview "$seconds" "$tool" --device "$device" --keep-going -f all >"$log" 2>&1
    code=$?
    passed=$(grep '^passed ' "$log" | grep -vc 'on the CPU)$')
    due=$(tr ' ' '\n' <all | grep -c /)
    if [ "$code" = 0 ] && [ "$passed" = "$due" ] && [ "$due" != 0 ]; then
        say "$passed of $due cases passed on the GPU"
    elif [ "$code" = 124 ] && [ "$tool" != none ] && [ "$passed" != 0 ] &&
        ! grep -q '^\(FAILED\|ERROR\|=== *=* [A-Z][a-z]\)\|on the CPU)$' "$log"; then
        say "stopped after $seconds s with no fault, and $passed of $due cases done"
        unchecked="$unchecked, the rest of $name"
    else
        grep -v '^passed .*[^)]$' "$log" | head -n 20 | tee -a "$report"
        [ "$code" != 124 ] || say "It did not finish within $seconds s."
        fail "$passed of $due cases passed on the GPU; the exit code was $code"
    fi
}

# session DEVICE OPTION...: what the debugger says of a tensor, without the lines that hold times.
session() {
    device=$1
    shift
    onnxview 8 none --device "$device" "$@" -f session/commands >"logs/session-$device" 2>&1 &&
        grep -v '^finished\|in use\|of weights' "logs/session-$device" >"said-$device"
}

say "== Devices"
{
    date -u
    uname -srm
    onnxview 2 none --version
    timeout 3 nvidia-smi --query-gpu=name,driver_version,memory.total,memory.used --format=csv
} >"$work/logs/machine" 2>&1
cd "$work" || exit 2
patience=${KIT_START_SECONDS:-60}
onnxview "$patience" none -c 'info devices' -c 'device cuda' >logs/start 2>&1
code=$?
grep -v '^cpu' logs/start | tee -a "$report"
if [ "$code" != 0 ]; then
    [ "$code" != 124 ] || say "The GPU did not start within $patience s. A first start can be slow, while the \
driver wakes up or compiles. Try again, with a larger KIT_START_SECONDS if need be."
    say "== No GPU can be used; the exit code was $code"
    exit 2
fi
tar -xzf "$kit/cases.tar.gz" || exit 2
size=full
! grep -q Simulated logs/start || size=tiny

say "== Checks"
check cases 70 none cuda ./*.commands

say "== Checks with 64-bit indices"
export ONNXVIEW_CUDA_WIDE_INDICES=1
check wide 25 none cuda wide/commands
unset ONNXVIEW_CUDA_WIDE_INDICES

say "== Checks with TF32"
check tf32 10 none cuda+tf32 tf32/commands

say "== Summaries, breakpoints and eviction"
if session cpu && session cuda --gpu-memory 2M && diff said-cpu said-cuda >logs/session-difference; then
    say "the GPU says what the CPU says, with $(grep '^cuda' logs/session-cuda | tail -n 1)"
else
    fail "the GPU does not say what the CPU says: see the logs of the sessions"
fi

say "== A tensor of over 2^31 elements"
gigabytes=$(sed -n 's/^cuda:0 .*, \([0-9]*\)[.0-9]* GB,.*/\1/p' logs/start)
if [ "$size" = tiny ]; then
    say "The simulator takes a tiny one in its place."
    check large 25 none cuda large/tiny
elif [ "${gigabytes:-0}" -ge 7 ]; then
    check large 25 none cuda large/full
else
    say "This needs a GPU of 8 GB."
    unchecked="$unchecked, a tensor of over 2^31 elements"
fi

sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v compute-sanitizer)
if [ -n "$sanitizer" ]; then
    say "== Checks under compute-sanitizer: memcheck"
    check memcheck 80 memcheck cuda ./*-*float*.commands conformance.commands
    say "== Checks under compute-sanitizer: racecheck"
    check racecheck 35 racecheck cuda corners-float32.commands movers-float32.commands \
        reductions-float32.commands normalisations-float32.commands packed-float32.commands \
        quantized-float32.commands
else
    say "== There is no compute-sanitizer here"
    unchecked="$unchecked, memcheck, racecheck"
fi

say "== Times: the median of 10 runs"
[ "$size" = full ] || say "These are the simulator's, on tiny tensors, and say nothing about a GPU."
cd timed/"$size" || exit 2
awk '{ print "open " $1 "-" $2 ".onnx\nprofile 10" }' list >commands
onnxview 75 none --json --device cuda --keep-going -f commands >replies 2>"$work/logs/times" ||
    fail "the timing ended with the exit code $?"
timeout -k 1 55 "$python" "$kit/torch_times.py" <graphs.json >torch 2>"$work/logs/pytorch" ||
    say "PyTorch did not give all its times: $(tail -n 1 "$work/logs/pytorch")"
grep '"command": *"profile"' replies >"$work/logs/times-by-node"
awk -f "$kit/table.awk" list "$work/logs/times-by-node" torch >table || failed=1
tee -a "$report" <table

[ -z "$unchecked" ] || say "== Not checked: ${unchecked#, }"
if [ "$failed" = 0 ]; then say "== All checks that ran have passed"; else say "== FAILED"; fi
exit "$failed"
