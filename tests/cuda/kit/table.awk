# The table of times, from the list of operators, our `profile` replies and PyTorch's times.
function number(text, key) {
    return match(text, "\"" key "\": *[-+.e0-9]+") ? substr(text, RSTART + length(key) + 3, RLENGTH - length(key) - 3) + 0 : 0
}

FILENAME == ARGV[1] { name[FNR] = $1 " " $2; target[FNR] = $3; rows = FNR }

FILENAME == ARGV[2] {
    if (match($0, /"ceilings": *[{][^}]*[}]/)) {
        start = RSTART; size = RLENGTH
        copy = number(substr($0, start, size), "gb_per_s")
        $0 = substr($0, 1, start - 1) substr($0, start + size)
    }
    pass[FNR] = number($0, "total_ms")
    nodes = $0 ~ /"device": *"cpu/ ? 0 : split($0, node, /"node":/)
    for (i = 2; i <= nodes; i++)
        ms[FNR] += number(node[i], "ms")
    rate[FNR] = number(node[2], "gb_per_s")
}

FILENAME == ARGV[3] { torch[$1 " " $2] = $3 }

END {
    printf "A device copy moves %.1f GB/s, read plus written.\n", copy
    form = "%-26s %9s %8s %8s %11s %8s  %s\n"
    printf form, "operator", "ms", "GB/s", "of copy", "PyTorch ms", "ratio", "target"
    for (i = 1; i <= rows; i++) {
        if (!ms[i] || !copy) {
            print name[i], "was not timed on the GPU"
            missing = 1
            continue
        }
        theirs = torch[name[i]]
        if (target[i] == "memory")
            verdict = "80% of copy: " (rate[i] >= 0.8 * copy ? "met" : "MISSED")
        else if (target[i] == "model")
            verdict = sprintf("none; a pass that waits at each node takes %.2f ms", pass[i])
        else
            verdict = target[i] " times PyTorch: " (!theirs ? "unknown" : ms[i] <= target[i] * theirs ? "met" : "MISSED")
        printf form, name[i], sprintf("%.4f", ms[i]), target[i] == "model" ? "" : sprintf("%.1f", rate[i]),
            target[i] == "memory" ? sprintf("%.0f%%", 100 * rate[i] / copy) : "",
            theirs ? sprintf("%.4f", theirs) : "", theirs ? sprintf("%.2f", ms[i] / theirs) : "", verdict
    }
    exit missing
}
