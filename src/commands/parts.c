#include "src/commands/parts.h"

#include "engine/kernels/array/inspect.h"
#include "engine/kernels/gpu/gpu.h"
#include "engine/report/style.h"
#include "engine/report/value_text.h"

struct reply *reply_node(struct reply *parent, const char *key, const struct node *node,
                         const char *layout)
{
    if (!node) {
        reply_null(parent, key);
        return NULL;
    }
    struct reply *object = reply_object(parent, key, layout);
    struct text id = { 0 };
    node_add_id(&id, node);
    reply_string(object, "id", text_string(&id));
    text_free(&id);
    reply_string(object, "name", node->name);
    reply_string(object, "op", node->op);
    if (*node->scope)
        reply_string(object, "scope", node->scope);
    if (node->source)
        reply_string(object, "source", node->source);
    return object;
}

struct reply *reply_tensor(struct reply *parent, const char *key, const char *name,
                           const struct fact *fact, const char *layout)
{
    struct reply *object = reply_object(parent, key, layout);
    reply_string(object, "name", name);
    reply_fact(object, fact);
    return object;
}

struct reply *reply_edge(struct reply *parent, const char *key, const struct debugger *debugger,
                         const struct edge *edge, const char *layout)
{
    struct draft actual;
    bool seen = debugger_actual_fact(debugger, edge, draft_init(&actual));
    return reply_tensor(parent, key, edge->name,
                        seen ? &actual.fact : &debugger->runtime->facts->of[edge->id], layout);
}

/* Integers stay exact. */
static void add_extreme(struct reply *object, const char *key, const char *shown,
                        const struct value *extremes, int64_t at)
{
    bool whole = !dtype_is_float(extremes->dtype);
    if (whole && (extremes->dtype != DTYPE_U64 || tensor_i64(extremes, at) >= 0))
        reply_int(object, key, tensor_i64(extremes, at));
    else
        reply_real(object, key, tensor_f64(extremes, at));
    reply_string(object, shown,
                 whole ? label_element(extremes, at).text
                       : label_real(tensor_f64(extremes, at), 4).text);
}

static bool add_histogram(struct reply *object, struct machine *machine, const struct value *tensor,
                          const struct statistics *statistics, struct error *error)
{
    enum { BINS = 12 };
    int64_t counts[BINS];
    struct text sparkline = { 0 };
    if (!inspect_histogram(machine, tensor, statistics->min, statistics->max, counts, BINS, error))
        return false;
    style_add_sparkline(&sparkline, counts, BINS);
    reply_string(object, "_histogram", text_string(&sparkline));
    text_free(&sparkline);
    return true;
}

bool reply_statistics(struct reply *object, struct machine *machine, const struct value *tensor,
                      struct error *error)
{
    struct statistics statistics;
    uint64_t room[2];
    struct value extremes = { .dtype = tensor->dtype, .count = 2, .data = room };
    if (!inspect_statistics(machine, tensor, &statistics, error))
        return false;
    if (statistics.finite) {
        if (!tensor_read(tensor, statistics.min_at, tensor_at(&extremes, 0), error) ||
            !tensor_read(tensor, statistics.max_at, tensor_at(&extremes, 1), error))
            return false;
        add_extreme(object, "min", "_min", &extremes, 0);
        add_extreme(object, "max", "_max", &extremes, 1);
        reply_real(object, "mean", statistics.mean);
        reply_real(object, "std", statistics.std);
        reply_string(object, "_mean", label_real(statistics.mean, 4).text);
        reply_string(object, "_std", label_real(statistics.std, 4).text);
    } else {
        for (const char *const *key = (const char *const[]){ "min", "max", "mean", "std", NULL };
             *key; key++)
            reply_null(object, *key);
    }
    reply_int(object, "nan", statistics.nan);
    reply_int(object, "inf", statistics.inf);
    reply_int(object, "zeros", statistics.zeros);

    bool ok = true;
    if (statistics.min_at != statistics.max_at)
        ok = add_histogram(object, machine, tensor, &statistics, error);
    else if (statistics.finite)
        reply_printf(object, "_only", "%s%s", statistics.finite > 1 ? "all " : "",
                     label_element(&extremes, 0).text);
    else
        reply_string(object, "_only", tensor->count ? "nothing finite" : "empty");
    if (statistics.zeros && statistics.zeros < tensor->count)
        reply_real(object, "_zeros", (double)statistics.zeros / (double)tensor->count);
    if (statistics.nan)
        reply_int(object, "_nan", statistics.nan);
    if (statistics.inf)
        reply_int(object, "_inf", statistics.inf);
    return ok;
}
