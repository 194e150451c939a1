#include "engine/exec/kept.h"

#include <stdlib.h>
#include <string.h>

void kept_destroy(struct kept *kept)
{
    free(kept->is_fixed);
    free(kept->is_set);
    free(kept->millis);
    *kept = (struct kept){ 0 };
}

static bool reads_only_fixed(const struct kept *kept, const struct op *op)
{
    const struct node *node = op->node;
    bool fixed = !op->problem && !node->subgraph_count && !(op->def->flags & OP_RANDOM);
    for (int i = 0; fixed && i < node->input_count; i++)
        fixed = !node->inputs[i] || kept->is_fixed[node->inputs[i]->id];
    return fixed;
}

/* A graph comes before those inside it, which may read its edges. */
static void find_fixed(struct kept *kept, struct store *store, const struct program *program)
{
    const struct model *model = program->model;
    memset(kept->is_set, 0, model->edges.count * sizeof *kept->is_set);
    for (size_t i = 0; i < store->overrides.count; i++)
        kept->is_set[store->overrides.items[i].edge->id] = true;
    for (size_t i = 0; i < model->edges.count; i++)
        kept->is_fixed[i] = model->edges.items[i]->weight && !kept->is_set[i];
    for (size_t i = 0; i < model->graphs.count; i++) {
        const struct graph *graph = model->graphs.items[i];
        for (int j = 0; j < graph->node_count; j++) {
            const struct node *node = graph->schedule[j];
            bool fixed = reads_only_fixed(kept, &program->ops[node->id]);
            for (int k = 0; k < node->output_count; k++) {
                const struct edge *edge = node->outputs[k];
                if (edge && !(kept->is_fixed[edge->id] = fixed && !kept->is_set[edge->id]))
                    store_keep(store, edge, NULL);
            }
        }
    }
    kept->revision = store->override_revision;
}

bool kept_applies(struct kept *kept, struct store *store, const struct program *program,
                  const struct node *node)
{
    if (!kept->is_fixed) {
        kept->is_fixed = calloc(program->model->edges.count + 1, sizeof *kept->is_fixed);
        kept->is_set = calloc(program->model->edges.count + 1, sizeof *kept->is_set);
        kept->millis = calloc(program->model->nodes.count + 1, sizeof *kept->millis);
        /* Without memory for these, the results are computed each time. */
        if (!kept->is_fixed || !kept->is_set || !kept->millis) {
            kept_destroy(kept);
            return false;
        }
        find_fixed(kept, store, program);
    } else if (kept->revision != store->override_revision) {
        find_fixed(kept, store, program);
    }
    bool applies = node->input_count && node->output_count &&
                   node->outputs[0]; /* a Constant holds its own value */
    for (int i = 0; applies && i < node->output_count; i++)
        applies = !node->outputs[i] || kept->is_fixed[node->outputs[i]->id];
    return applies;
}

bool kept_take(struct store *store, const struct node *node, struct value **outputs)
{
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i] && !(outputs[i] = store_kept(store, node->outputs[i]))) {
            values_release(outputs, (size_t)i);
            return false;
        }
    }
    return true;
}

void kept_put(struct kept *kept, struct store *store, const struct node *node,
              struct value *const *outputs, double millis)
{
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            store_keep(store, node->outputs[i], outputs[i]);
    kept->millis[node->id] = millis;
}
