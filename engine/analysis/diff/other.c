#include "engine/analysis/diff/other.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/analysis/pairing/pairing_graph.h"
#include "engine/exec/precision.h"

/* The first that knows a name takes it. */
static const struct other_kind *const kinds[] = { &other_run_mode_kind, &other_saved_kind,
                                                  &other_model_kind };

int64_t other_pass_of(const struct other_side *side, struct graph_run *graph_run)
{
    return graph_run_of(graph_run, side->debugger->runtime->model->graph)->iteration;
}

bool other_value(struct other_side *side, struct graph_run *graph_run, const struct edge *edge,
                 struct value **value, struct error *error)
{
    *value = NULL;
    return !side->names[edge->id] || side->kind->follow(side, graph_run, edge, value, error);
}

static struct value *get(struct other_values *values, struct graph_run *graph_run,
                         const struct edge *edge, struct error *error)
{
    struct other_side *side = (struct other_side *)values;
    if (!side->names[edge->id]) {
        error_set(error, ERROR_USAGE, "\"%s\" has no match in %s", edge->name, side->name);
        return NULL;
    }
    if (other_pass_of(side, graph_run) >= side->passes) {
        error_set(error, ERROR_USAGE, "$other is of the first %s only",
                  side->passes > 1 ? label_printf("%" PRId64 " passes", side->passes).text
                                   : "pass");
        return NULL;
    }
    return side->kind->fetch(side, graph_run, edge, error);
}

static bool reclaim(struct other_values *values)
{
    struct other_side *side = (struct other_side *)values;
    return side->kind->reclaim && side->kind->reclaim(side);
}

static void destroy(struct other_values *values)
{
    struct other_side *side = (struct other_side *)values;
    side->kind->close(side);
    arena_free(&side->arena);
    free(side);
}

static const struct other_kind *choose_kind(const struct other_request *request,
                                            struct error *error)
{
    const struct other_kind *kind = request->kind;
    for (size_t i = 0; i < COUNT_OF(kinds) && !kind; i++)
        kind = kinds[i]->is_name(request->name) ? kinds[i] : NULL;
    if (request->except && !precision_from_name(request->name, &(enum dtype){ 0 }))
        error_set(error, ERROR_USAGE, "`except` goes with a precision");
    else if (request->map && kind == &other_run_mode_kind)
        error_set(error, ERROR_USAGE, "--map goes with a model or saved tensors");
    else if (!kind)
        error_set(error, ERROR_FILE,
                  "there is no file %s, and it is no device (cpu, cuda) or precision (native, f64, "
                  "f16, bf16)",
                  request->name);
    else
        return kind;
    return NULL;
}

struct other_side *other_open(struct debugger *debugger, const struct other_request *request,
                              struct text *notes, struct error *error)
{
    struct runtime *runtime = debugger->runtime;
    const struct other_kind *kind = choose_kind(request, error);
    struct other_side *side = kind ? calloc(1, kind->size) : NULL;
    if (kind && !side)
        (void)error_no_memory(error);
    if (!side)
        return NULL;
    *side = (struct other_side){
        .values = { get, reclaim, destroy }, .kind = kind, .debugger = debugger, .passes = 1
    };
    runtime_set_other(runtime, &side->values); /* from now on its memory can be reclaimed */
    side->name = arena_string(&side->arena, request->name, strlen(request->name));
    side->names = ARENA_NEW(&side->arena, const char *, runtime->model->edges.count);

    struct name_map map = { 0 };
    bool ok =
        (!side->arena.failed || error_no_memory(error)) &&
        (!request->map || name_map_read(&map, runtime->model, request->map, &side->arena, error)) &&
        kind->open(side, request, &map, notes, error);
    if (!ok) {
        runtime_set_other(runtime, NULL);
        return NULL;
    }
    side->values.is_current = true;
    return side;
}

bool other_follow_sample(struct other_side *side, struct text *notes, struct error *error)
{
    bool ok = !side->kind->follow_sample || side->kind->follow_sample(side, notes, error);
    return side->values.is_current = ok;
}

bool other_list_unmatched(const struct other_side *side, struct arena *arena,
                          struct unmatched *unmatched)
{
    const struct runtime *runtime = side->debugger->runtime;
    bool *matched = ARENA_NEW(arena, bool, runtime->model->edges.count);
    *unmatched = (struct unmatched){ 0 };
    for (size_t i = 0; matched && i < runtime->model->edges.count; i++)
        matched[i] = side->names[i] != NULL;
    return matched &&
           (unmatched->ours =
                pairing_graph_unmatched(runtime->facts, matched, arena, &unmatched->our_count)) &&
           (!side->kind->list_unmatched || side->kind->list_unmatched(side, arena, unmatched));
}
