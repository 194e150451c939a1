/* The other side's kernels in a profile's reply: each one, the slowest, and what became of nodes.
 */
#include <stdlib.h>
#include <string.h>

#include "src/commands/parts.h"
#include "src/commands/time/profile_report.h"

enum { MOST_SHOWN = 20, MOST_KINDS = 4, MOST_NAMED = 4, NUMBERS_WIDTH = 38, LEAST_WIDTH = 20 };

static double time_of(const struct imported_row *row)
{
    return row->gpu_millis > 0 ? row->gpu_millis : row->millis;
}

static int slowest_first(const void *a, const void *b)
{
    const struct imported_row *const *x = a, *const *y = b;
    return time_of(*x) != time_of(*y) ? (time_of(*x) < time_of(*y) ? 1 : -1)
                                      : ((*x)->order > (*y)->order) - ((*x)->order < (*y)->order);
}

static void add_kernel(struct reply *kernels, const struct imported *imported,
                       const struct imported_row *row)
{
    struct reply *object = reply_object(kernels, NULL, "");
    reply_string(object, "name", row->name);
    reply_string(object, "op", row->op);
    reply_string(object, "provider", row->provider);
    reply_real(object, "ms", row->millis);
    if (imported->has_gpu)
        reply_real(object, "gpu_ms", row->gpu_millis);
    struct reply *nodes = reply_list(object, "nodes");
    for (size_t i = 0; i < row->nodes.count; i++)
        reply_node(nodes, NULL, row->nodes.items[i], "");
    if (row->node && !row->nodes.count)
        reply_node(object, "serves", row->node, "");
    reply_bool(object, "in_float", row->in_float);
    reply_bool(object, "fell_back", row->fell_back);
}

/* As in "#4 Conv + #5 Relu", or without the numbers. Of many, it names the chief one. */
static struct label label_nodes(const struct imported_row *row, bool with_ids)
{
    struct label label = { "" };
    bool many = row->nodes.count > MOST_NAMED;
    for (size_t i = 0; i < (many ? 1 : row->nodes.count); i++) {
        const struct node *node = many ? row->node : row->nodes.items[i];
        label =
            label_printf("%s%s%s%s%s", label.text, i ? " + " : "",
                         with_ids ? label_node_id(node).text : "", with_ids ? " " : "", node->op);
    }
    return many ? label_printf("%s + %zu more", label.text, row->nodes.count - 1) : label;
}

static void add_table_row(struct reply *table, const struct imported_row *row,
                          const double *our_millis, double all, int width)
{
    struct reply *object = reply_object(
        table, NULL, "\v{@time}{ms:ms}{@}\v{share:percent}\v{ours:ms}\t{@op}{op}{@}\t{nodes}");
    double ours = 0;
    for (size_t i = 0; i < row->nodes.count; i++)
        ours += our_millis[row->nodes.items[i]->id];
    reply_real(object, "ms", time_of(row));
    reply_real(object, "share", all > 0 ? time_of(row) / all : 0);
    if (row->nodes.count)
        reply_real(object, "ours", ours);
    reply_string(object, "op", row->op);
    struct label nodes =
        row->nodes.count ? label_nodes(row, true)
        : row->node      ? label_printf("for %s %s", label_node_id(row->node).text, row->node->op)
                         : label_printf("none of ours");
    if (row->nodes.count > 1 && (int)strlen(nodes.text) > width)
        nodes = label_printf("%s %s + %zu more", label_node_id(row->node).text, row->node->op,
                             row->nodes.count - 1);
    reply_string(object, "nodes", nodes.text);
}

enum fate { FUSED, IN_FLOAT, FELL_BACK, ADDED, FATE_COUNT };

static bool has_fate(const struct imported_row *row, enum fate fate)
{
    return fate == FUSED       ? row->nodes.count > 1
           : fate == IN_FLOAT  ? row->in_float
           : fate == FELL_BACK ? row->fell_back
                               : row->node && !row->nodes.count;
}

struct kind {
    struct label name;
    int64_t count;
    double millis;
};

static int costliest_first(const void *a, const void *b)
{
    const struct kind *x = a, *y = b;
    return x->millis != y->millis ? (x->millis < y->millis ? 1 : -1)
                                  : strcmp(x->name.text, y->name.text);
}

/* A line for the kernels of one fate, and under it one for each of their costliest kinds. */
static bool add_fate(struct reply *fates, const struct imported *imported, enum fate fate)
{
    static const char *const layouts[FATE_COUNT] = {
        "{@bold}Fused{@}: {nodes:+node} into {count:+kernel}, {ms:ms}\n{kinds:lines}",
        "{@warning}In float32{@}, though the model has them quantised or in 16 bits: "
        "{count:+kernel}, {ms:ms}\n{kinds:lines}",
        "{@warning}Fell back to the CPU{@}: {count:+kernel}, {ms:ms}\n{kinds:lines}",
        "{@bold}Added{@}, and counted with the nodes that they serve: {count:+kernel}, "
        "{ms:ms}\n{kinds:lines}",
    };
    VECTOR(struct kind) kinds = { 0 };
    struct kind all = { 0 };
    int64_t nodes = 0;
    for (const struct imported_row *row = imported->rows;
         row < imported->rows + imported->row_count; row++) {
        if (!has_fate(row, fate))
            continue;
        struct kind kind = { fate == FUSED
                                 ? label_printf("%s from %s", row->op, label_nodes(row, false).text)
                                 : label_printf("%s", row->op),
                             0, 0 };
        size_t at = 0;
        while (at < kinds.count && strcmp(kinds.items[at].name.text, kind.name.text) != 0)
            at++;
        if (at == kinds.count && !VECTOR_PUSH(&kinds, kind)) {
            free(kinds.items);
            return false;
        }
        kinds.items[at].count++;
        kinds.items[at].millis += time_of(row);
        all.count++;
        all.millis += time_of(row);
        nodes += (int64_t)row->nodes.count;
    }
    if (!all.count)
        return true;
    qsort(kinds.items, kinds.count, sizeof *kinds.items, costliest_first);
    struct reply *object = reply_object(fates, NULL, layouts[fate]),
                 *list = reply_list(object, "kinds");
    reply_int(object, "nodes", nodes);
    reply_int(object, "count", all.count);
    reply_real(object, "ms", all.millis);
    for (size_t i = 0; i < kinds.count && i < MOST_KINDS; i++) {
        struct reply *line = reply_object(list, NULL, "  \v{@time}{ms:ms}{@}\v{count}\t{name}");
        reply_real(line, "ms", kinds.items[i].millis);
        reply_int(line, "count", kinds.items[i].count);
        reply_string(line, "name", kinds.items[i].name.text);
    }
    free(kinds.items);
    return true;
}

bool reply_kernels(struct invocation *invocation, const struct profile *profile,
                   const struct imported *imported)
{
    struct reply *reply = invocation->reply;
    size_t count = imported->row_count, op_width = 0;
    const struct imported_row **rows =
        ARENA_NEW(invocation->arena, const struct imported_row *, count);
    double *our_millis = ARENA_NEW(invocation->arena, double, invocation->model->nodes.count);
    if (!rows || !our_millis)
        return false;
    for (size_t i = 0; i < profile->row_count; i++)
        our_millis[profile->rows[i].node->id] = profile->rows[i].millis;
    double all = 0, joined = 0;
    for (size_t i = 0; i < count; i++) {
        rows[i] = &imported->rows[i];
        all += time_of(rows[i]);
        joined += rows[i]->node ? time_of(rows[i]) : 0;
    }
    qsort(rows, count, sizeof *rows, slowest_first);
    reply_real(reply, "joined_share", all > 0 ? joined / all : 0);

    for (size_t i = 0; i < count && i < MOST_SHOWN; i++)
        op_width = (size_t)max_i64((int64_t)op_width, (int64_t)strlen(rows[i]->op));
    int width = (int)max_i64(LEAST_WIDTH, invocation->session->viewport.columns - NUMBERS_WIDTH -
                                              (int64_t)op_width);
    struct reply *kernels = reply_list(reply, "kernels"),
                 *table = reply_list(reply, "_kernel_table");
    for (size_t i = 0; i < count; i++) {
        add_kernel(kernels, imported, rows[i]);
        if (i < MOST_SHOWN)
            add_table_row(table, rows[i], our_millis, all, width);
    }
    if (count > MOST_SHOWN)
        reply_int(reply, "_more_kernels", (int64_t)(count - MOST_SHOWN));
    struct reply *fates = reply_list(reply, "_fates");
    bool ok = true;
    for (int fate = 0; ok && fate < FATE_COUNT; fate++)
        ok = add_fate(fates, imported, (enum fate)fate);
    return ok;
}
