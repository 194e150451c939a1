#include "src/commands/time/profile_report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "src/commands/parts.h"

enum { MOST_SHOWN = 25, MOST_LEFT_OVER = 8, LEAST_NAME = 12, NUMBERS_WIDTH = 48 };

#define OWN_HEADER \
    "\v{@dim}time{@}\v{@dim}share{@}\v{@dim}GFLOP/s{@}\v{@dim}GB/s{@}\t{@dim}bound{@}\v"
#define OWN_COLUMNS \
    "\v{@time}{ms:ms}{@}\v{share:percent}\v{_gflops}\v{_gb_per_s}\t{bound}{_kept}\v{@dim}{_of_" \
    "ceiling}{@" \
    "}"
#define GPU_HEADER \
    "\v{@dim}time{@}\v{@dim}share{@}\v{@dim}GFLOP/s{@}\v{@dim}GB/" \
    "s{@}\v{@dim}copies{@}\t{@dim}on{@}"
#define GPU_COLUMNS \
    "\v{@time}{ms:ms}{@}\v{share:percent}\v{_gflops}\v{_gb_per_s}\v{_copy_ms:ms}\t{device}"
#define BOTH_HEADER \
    "\v{@dim}onnxview{@}\v{@dim}share{@}\v{@dim}{_other}{@}\v{?{@dim}{_gpu}{@}?}\v{@dim}ratio{@}"
#define BOTH_COLUMNS \
    "\v{@time}{ms:ms}{@}\v{share:percent}\v{@time}{imported_ms:ms}{@}\v{imported_gpu_ms:ms}\v{_" \
    "ratio}"
#define BOTH_SUMMARY \
    FATES_LAYOUT \
    "{?On none of our nodes: {_left_count:+kernel}, {_left_ms:ms}\n{_left_over:lines}?}" \
    "{@bold}{total_ms:ms}{@} a pass in onnxview, the median of {runs} on {threads:+thread}\n" \
    "{imported}; {joined_share:percent} of its kernels' time is on our nodes\n"
#define NODE_LABEL "\t{@dim}{_id}{@}\t{@op}{_op}{@}\t{_name}"
#define GROUP_LABEL "\v{@dim}{nodes}{@}\t{@op}{_name}{@}"

/* A row of the report: a node, or the sum of a group's. */
struct line {
    struct profile_row sum;
    const char *group;
    int64_t nodes;
    bool has_other;
    struct imported_row other; /* with the times of all the kernels that count here */
    double fused_millis;       /* ours, of the other nodes of its kernel */
    const struct node *fused_into;
};

struct report {
    struct invocation *invocation;
    const struct imported *imported;
    const struct roofline *roofline;
    enum grouping grouping;
    bool on_gpu; /* it was chosen for some node */
    double all;  /* the sum of the nodes' times */
    size_t count;
    struct line *lines;
};

static void add_rate(struct reply *object, const char *key, double rate)
{
    reply_printf(object, key, "%.*f", rate < 100, rate);
}

const struct roofline *reply_roofline(struct invocation *invocation)
{
    struct roofline *roofline = &invocation->session->roofline;
    if (!roofline_measure(roofline, debugger_run_mode(invocation->debugger)->device,
                          &invocation->debugger->machine))
        return NULL;
    struct reply *object =
        reply_object(invocation->reply, "ceilings",
                     "{_gflops} GFLOP/s in a float32 product and {_gb_per_s} GB/s in a large copy");
    reply_string(invocation->reply, "_reacher", roofline->device->kind->noun);
    reply_real(object, "gflops", roofline->gflops);
    reply_real(object, "gb_per_s", roofline->gb_per_s);
    add_rate(object, "_gflops", roofline->gflops);
    add_rate(object, "_gb_per_s", roofline->gb_per_s);
    return roofline;
}

void reply_device(struct reply *object, const struct profile_row *row)
{
    reply_string(object, "device", row->device ? row->device->name : "both");
    if (row->fallback)
        reply_string(object, "fallback", fallback_name(row->fallback));
    if (row->fallback || !row->device || !device_is_cpu(row->device) || row->copy_millis > 0)
        reply_real(object, "copy_ms", row->copy_millis);
    if (row->copy_millis > 0)
        reply_real(object, "_copy_ms", row->copy_millis);
}

void reply_speed(struct reply *object, const struct profile_row *row,
                 const struct roofline *roofline)
{
    if (!(row->millis > 0))
        return;
    double gflops = 2e-6 * row->multiply_adds / row->millis,
           bandwidth = 1e-6 * row->bytes / row->millis;
    if (gflops > 0) {
        reply_real(object, "gflops", gflops);
        add_rate(object, "_gflops", gflops);
    }
    reply_real(object, "gb_per_s", bandwidth);
    if (bandwidth > 0)
        add_rate(object, "_gb_per_s", bandwidth);
    if (roofline && row->device == roofline->device && bandwidth > 0) {
        double compute = gflops / roofline->gflops, memory = bandwidth / roofline->gb_per_s;
        reply_string(object, "bound", compute > memory ? "compute" : "memory");
        reply_real(object, "of_ceiling", fmax(compute, memory));
        reply_printf(object, "_of_ceiling", "%.0f%%", 100 * fmax(compute, memory));
    }
}

static void add_other(struct reply *object, const struct report *report,
                      const struct imported_row *row)
{
    reply_real(object, "imported_ms", row->millis);
    if (report->imported->has_gpu)
        reply_real(object, "imported_gpu_ms", row->gpu_millis);
    if (row->op) {
        reply_string(object, "imported_op", row->op);
        reply_string(object, "imported_provider", row->provider);
    }
}

static void add_times(struct reply *object, const struct report *report, const struct line *line)
{
    const struct profile_row *row = &line->sum;
    if (row->node || report->on_gpu)
        reply_device(object, row);
    reply_real(object, "ms", row->millis);
    reply_real(object, "share", report->all > 0 ? row->millis / report->all : 0);
    reply_int(object, "calls", row->calls);
    if (row->kept) {
        reply_bool(object, "kept", true);
        reply_string(object, "_kept", "kept");
    }
    reply_speed(object, row, report->roofline);
    reply_int(object, "live_bytes", row->live_bytes);
    if (line->fused_into)
        reply_node(object, "fused_into", line->fused_into, "");
    if (!line->has_other)
        return;
    add_other(object, report, &line->other);
    double other = line->other.gpu_millis > 0 ? line->other.gpu_millis : line->other.millis;
    if (other > 0 && row->calls && !report->imported->launches_only)
        reply_printf(object, "_ratio", "%.2f", (row->millis + line->fused_millis) / other);
}

/* The end of a long name, which is what tells it from its neighbours. */
static void add_name(struct reply *object, const struct report *report, const char *name,
                     size_t used)
{
    size_t length = strlen(name),
           room = (size_t)max_i64(LEAST_NAME,
                                  report->invocation->session->viewport.columns - (int64_t)used);
    const char *tail = length > room ? name + length - (room - 3) : name;
    while ((*tail & 0xc0) == 0x80)
        tail++;
    reply_printf(object, "_name", "%s%s", length > room ? "..." : "", tail);
}

static int slowest_first(const void *a, const void *b)
{
    const struct line *x = a, *y = b;
    if (x->sum.millis != y->sum.millis)
        return x->sum.millis < y->sum.millis ? 1 : -1;
    if (x->other.millis != y->other.millis)
        return x->other.millis < y->other.millis ? 1 : -1;
    if (x->group)
        return strcmp(x->group, y->group);
    return x->sum.node ? x->sum.node->id - y->sum.node->id : strcmp(x->other.name, y->other.name);
}

static int slowest_of_theirs_first(const void *a, const void *b)
{
    const struct line *x = a, *y = b;
    double difference = y->other.gpu_millis != x->other.gpu_millis
                            ? y->other.gpu_millis - x->other.gpu_millis
                            : y->other.millis - x->other.millis;
    return difference != 0 ? (difference > 0 ? 1 : -1) : slowest_first(a, b);
}

/* A line for each of our nodes, and then for each of the other side's that is left over. */
static bool make_lines(struct report *report, const struct profile *profile)
{
    struct arena *arena = report->invocation->arena;
    size_t other_count = report->imported ? report->imported->row_count : 0;
    struct line **by_id = ARENA_NEW(arena, struct line *, report->invocation->model->nodes.count);
    report->lines = ARENA_NEW(arena, struct line, profile->row_count + other_count);
    if (!by_id || !report->lines)
        return false;
    for (size_t i = 0; i < profile->row_count; i++) {
        report->lines[i] = (struct line){ .sum = profile->rows[i], .nodes = 1 };
        by_id[profile->rows[i].node->id] = &report->lines[i];
        report->all += profile->rows[i].millis;
        report->on_gpu |= !device_is_cpu(profile->rows[i].device) || profile->rows[i].fallback;
    }
    report->count = profile->row_count;
    for (size_t i = 0; i < other_count; i++) {
        const struct imported_row *row = &report->imported->rows[i];
        struct line *line = row->node ? by_id[row->node->id] : &report->lines[report->count++];
        struct imported_row before = line->other;
        if (!line->has_other || row->nodes.count)
            line->other = *row;
        line->has_other = true;
        line->other.millis = before.millis + row->millis;
        line->other.gpu_millis = before.gpu_millis + row->gpu_millis;
        for (size_t j = 0; j < row->nodes.count; j++) {
            struct line *part = by_id[row->nodes.items[j]->id];
            part->fused_into = part == line ? NULL : row->node;
            line->fused_millis += part == line ? 0 : part->sum.millis;
        }
    }
    qsort(report->lines + profile->row_count, report->count - profile->row_count,
          sizeof *report->lines, slowest_first);
    return true;
}

/* By operator, their left-over nodes count under their own; they have no scope. */
static bool merge_lines(struct report *report)
{
    struct groups groups = { .by = report->grouping };
    bool ok = true;
    for (size_t i = 0; i < report->count; i++) {
        struct line part = report->lines[i];
        const struct node *node = part.sum.node;
        if (!node && report->grouping == BY_SCOPE)
            continue;
        const struct group *group =
            node ? groups_add(&groups, node) : groups_add_named(&groups, part.other.op);
        if (!(ok = group != NULL))
            break;
        struct line *line = &report->lines[group->index];
        if (group->members == 1)
            *line = (struct line){ .sum.device = part.sum.device, .group = group->name };
        if (node && part.sum.device != line->sum.device)
            line->sum.device = NULL;
        line->nodes += part.nodes;
        line->sum.millis += part.sum.millis;
        line->sum.copy_millis += part.sum.copy_millis;
        line->sum.calls += part.sum.calls;
        line->sum.multiply_adds += part.sum.multiply_adds;
        line->sum.bytes += part.sum.bytes;
        line->sum.live_bytes = max_i64(line->sum.live_bytes, part.sum.live_bytes);
        line->has_other |= part.has_other;
        line->other.millis += part.other.millis;
        line->other.gpu_millis += part.other.gpu_millis;
    }
    report->count = groups.list.count;
    groups_free(&groups);
    return ok;
}

static void add_nodes(const struct report *report, size_t count)
{
    struct reply *reply = report->invocation->reply, *nodes = reply_list(reply, "nodes");
    const struct profile_row *peak = NULL;
    int64_t kept = 0;
    double once_millis = 0;
    for (size_t i = 0; i < count; i++) {
        const struct profile_row *row = &report->lines[i].sum;
        struct reply *object = reply_object(nodes, NULL, "");
        reply_node(object, "node", row->node, "");
        add_times(object, report, &report->lines[i]);
        if (row->kept)
            reply_real(object, "once_ms", row->once_millis);
        kept += row->kept;
        once_millis += row->once_millis;
        peak = !peak || row->live_bytes > peak->live_bytes ? row : peak;
    }
    reply_int(reply, "kept", kept);
    reply_real(reply, "once_ms", once_millis);
    reply_bool(reply, "_any_kept", kept > 0);
    reply_int(reply, "live_bytes", peak ? peak->live_bytes : 0);
    reply_node(reply, "peak", peak ? peak->node : NULL, "{id} {@op}{op}{@}");
}

/* Names the operators that fell back, since the table may not reach them. */
static bool add_gpu_summary(const struct report *report, size_t count)
{
    enum { MOST_NAMED = 8 };
    struct reply *reply = report->invocation->reply;
    struct reply *operators = reply_list(reply, "_operators");
    struct groups fell_back = { .by = BY_OP };
    bool ok = true;
    int64_t on_gpu = 0, shapes = 0, others = 0;
    double copy_millis = 0;
    for (size_t i = 0; i < count; i++) {
        const struct profile_row *row = &report->lines[i].sum;
        copy_millis += row->copy_millis;
        if (!device_is_cpu(row->device) && !on_gpu++)
            reply_string(reply, "_noun", row->device->kind->noun);
        shapes += row->fallback == FALLBACK_SHAPES;
        others += row->fallback > FALLBACK_SHAPES;
        if (ok && row->fallback > FALLBACK_SHAPES)
            ok = groups_add(&fell_back, row->node) != NULL;
    }
    for (size_t i = 0; i < fell_back.list.count && i < MOST_NAMED; i++)
        reply_string(operators, NULL, fell_back.list.items[i]->name);
    groups_free(&fell_back);
    if (!on_gpu)
        reply_string(reply, "_noun", "device");
    reply_real(reply, "copy_ms", copy_millis);
    reply_int(reply, "fell_back", others);
    reply_int(reply, "_on_gpu", on_gpu);
    if (shapes)
        reply_int(reply, "_shapes", shapes);
    if (others)
        reply_int(reply, "_others", others);
    return ok;
}

/* Their left-over nodes are the lines from `first` on. */
static void add_imported(const struct report *report, size_t first)
{
    const struct imported *imported = report->imported;
    struct reply *reply = report->invocation->reply;
    struct reply *object = reply_object(reply, "imported",
                                        "{@bold}{total_ms:ms}{@} a pass in onnxruntime, the median "
                                        "of {runs}");
    size_t count = report->count - first;
    reply_real(object, "total_ms", imported->total_millis);
    reply_int(object, "runs", (int64_t)imported->runs);
    reply_int(object, "joined", (int64_t)(imported->row_count - count));
    reply_bool(object, "launches_only", imported->launches_only);
    const char *title = imported->launches_only ? "ORT launch"
                        : imported->has_gpu     ? "ORT host"
                                                : "onnxruntime";
    reply_string(reply, "_other", title);
    reply_string(reply, "_host", imported->has_gpu ? NULL : title);
    reply_bool(reply, "_is_live", imported->is_live);
    reply_string(reply, "_gpu", imported->has_gpu ? "ORT GPU" : NULL);

    struct reply *all = reply_list(object, "left_over"), *shown = reply_list(reply, "_left_over");
    double millis = 0;
    for (size_t i = 0; i < count; i++) {
        const struct imported_row *row = &report->lines[first + i].other;
        struct reply *item = reply_object(all, NULL, "");
        reply_string(item, "name", row->name);
        add_other(item, report, row);
        millis += row->millis;
        if (i < MOST_LEFT_OVER && report->grouping != BY_OP) {
            item = reply_object(shown, NULL,
                                "\v{@time}{imported_ms:ms}{@}\v{?{imported_gpu_ms:ms} "
                                "GPU?}\t{@op}{imported_op}{@}\t{_name}");
            add_other(item, report, row);
            add_name(item, report, row->name, NUMBERS_WIDTH);
        }
    }
    reply_int(reply, "_left_count", (int64_t)count);
    reply_real(reply, "_left_ms", millis);
}

static void add_slowest(const struct report *report)
{
    struct reply *reply = report->invocation->reply, *shown = reply_list(reply, "_table");
    size_t count = (size_t)min_i64((int64_t)report->count, MOST_SHOWN), id_width = 4, op_width = 0;
    for (size_t i = 0; i < count; i++) {
        const struct node *node = report->lines[i].sum.node;
        id_width = (size_t)max_i64((int64_t)id_width, (int64_t)strlen(label_node_id(node).text));
        op_width = (size_t)max_i64((int64_t)op_width, (int64_t)strlen(node->op));
    }
    for (size_t i = 0; i < count; i++) {
        const struct node *node = report->lines[i].sum.node;
        struct reply *object = reply_object(shown, NULL,
                                            report->imported ? BOTH_COLUMNS NODE_LABEL
                                            : report->on_gpu ? GPU_COLUMNS NODE_LABEL
                                                             : OWN_COLUMNS NODE_LABEL);
        add_times(object, report, &report->lines[i]);
        reply_string(object, "_id", label_node_id(node).text);
        reply_string(object, "_op", node->op);
        add_name(object, report, node->name, NUMBERS_WIDTH + id_width + op_width + 4);
    }
    if (report->count > count)
        reply_int(reply, "_more", (int64_t)(report->count - count));
}

static void add_groups(const struct report *report)
{
    struct reply *groups = reply_list(report->invocation->reply, "groups");
    for (size_t i = 0; i < report->count; i++) {
        const struct line *line = &report->lines[i];
        struct reply *object = reply_object(groups, NULL,
                                            report->imported ? BOTH_COLUMNS GROUP_LABEL
                                            : report->on_gpu ? GPU_COLUMNS GROUP_LABEL
                                                             : OWN_COLUMNS GROUP_LABEL);
        reply_string(object, "name", line->group);
        reply_int(object, "nodes", line->nodes);
        add_name(object, report, *line->group ? line->group : "(top level)", NUMBERS_WIDTH + 7);
        add_times(object, report, line);
    }
}

bool reply_profile(struct invocation *invocation, const struct profile *profile,
                   const struct imported *imported, enum grouping grouping)
{
    static const char *const labels[] = { [BY_NODE] = "\t{@dim}node{@}",
                                          [BY_OP] = "\v{@dim}nodes{@}\t{@dim}operator{@}",
                                          [BY_SCOPE] = "\v{@dim}nodes{@}\t{@dim}scope{@}" };
    struct reply *reply = invocation->reply;
    reply_real(reply, "total_ms", profile->total_millis);
    reply_int(reply, "runs", profile->runs);
    reply_int(reply, "threads", invocation->debugger->machine.threads);
    struct report report = { .invocation = invocation,
                             .imported = imported,
                             .grouping = grouping,
                             .roofline = reply_roofline(invocation) };
    if (!make_lines(&report, profile))
        return error_no_memory(invocation->error);
    add_nodes(&report, profile->row_count);
    if (report.on_gpu && !add_gpu_summary(&report, profile->row_count))
        return error_no_memory(invocation->error);
    if (imported)
        add_imported(&report, profile->row_count);
    if (imported && !reply_kernels(invocation, profile, imported))
        return error_no_memory(invocation->error);
    bool is_live = imported && imported->is_live;
    if (is_live && grouping == BY_NODE) {
        reply_layout(reply, KERNELS_LAYOUT BOTH_SUMMARY);
        return true;
    }

    if (grouping == BY_NODE)
        report.count = profile->row_count;
    else if (!merge_lines(&report))
        return error_no_memory(invocation->error);
    qsort(report.lines, report.count, sizeof *report.lines,
          is_live ? slowest_of_theirs_first : slowest_first);
    (grouping == BY_NODE ? add_slowest : add_groups)(&report);

    const char *layout = arena_printf(
        reply_arena(reply), "%s%s\n%s%s",
        imported        ? BOTH_HEADER
        : report.on_gpu ? GPU_HEADER
                        : OWN_HEADER,
        labels[grouping],
        "{_table:lines}{groups:lines}{?{@dim}and {_more} faster; `op` after the command sums them "
        "by operator{@}\n?}"
        "{?{_on_gpu:+node} on the {_noun}{?, {_shapes} on the CPU for shapes?}; copies take "
        "{copy_ms:ms}\n?}"
        "{?{_any_kept:flag}Not in a pass: {once_ms:ms} for {kept:+node} that read only weights, "
        "whose results are kept\n?}"
        "{?{@warning}{_others:+node} fell back to the CPU{@}: {_operators}\n?}",
        imported ? BOTH_SUMMARY
                 : ROOFLINE_LAYOUT
            "{?Results take {live_bytes:bytes} at most, at {peak}\n?}"
            "{@bold}{total_ms:ms}{@} a pass, the median of {runs} on {threads:+thread}\n");
    if (!layout)
        return error_no_memory(invocation->error);
    reply_layout(reply, layout);
    return true;
}
