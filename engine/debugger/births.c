#include "engine/debugger/births.h"

#include "engine/kernels/array/inspect.h"

static bool look_at(struct runtime *runtime, struct graph_run *graph_run, const struct edge *edge,
                    unsigned wanted, unsigned *found, struct error *error)
{
    struct value *value = fetch_in_place(runtime, graph_run, edge, error);
    if (!value)
        return false;
    unsigned nonfinite = 0;
    bool ok = !(wanted & (HAS_NAN | HAS_INF)) ||
              inspect_nonfinite(runtime->machine, value, &nonfinite, error);
    *found = (nonfinite | (value->kind == VALUE_TENSOR && !value->count ? IS_EMPTY : 0)) & wanted;
    value_release(value);
    return ok;
}

bool watch_births(struct runtime *runtime, struct graph_run *graph_run, const struct node *node,
                  unsigned wanted, struct birth *birth, struct error *error)
{
    *birth = (struct birth){ 0 };
    if (node->subgraph_count || !runtime->facts->varies[node->id])
        return true;
    for (int i = 0; i < node->output_count; i++) {
        const struct edge *edge = node->outputs[i];
        unsigned fresh = 0, had = 0;
        if (edge && (edge->reader_count || edge->is_output || !i) &&
            !look_at(runtime, graph_run, edge, wanted, &fresh, error))
            return false;
        for (int j = 0; fresh && j < node->input_count; j++) {
            /* An empty list of axes or an unused region of interest is no empty tensor of data. */
            const struct edge *input = node->inputs[j];
            if (input && !look_at(runtime, graph_run, input, fresh, &had, error))
                return false;
            if (input && j && !facts_edge_varies(runtime->facts, input))
                had &= ~(unsigned)IS_EMPTY;
            fresh &= input ? ~had : ~0U;
        }
        if (fresh)
            *birth = (struct birth){ birth->what | fresh, birth->edge ? birth->edge : edge };
    }
    return true;
}
