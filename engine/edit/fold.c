#include "engine/edit/fold.h"

#include "engine/edit/inline_branch.h"
#include "engine/model/reach.h"
#include "engine/model/write/match.h"
#include "engine/ops/execute.h"

enum { MOST_GROWTH = 64 << 10 }; /* bytes that one node's folding may add to the file */

enum treatment {
    KEPT,
    INFERRED, /* the facts have its results */
    COMPUTED, /* it is run on its constant inputs */
};

struct folder {
    struct edit edit;
    struct folding *folding;
    enum treatment *treatments; /* by node id; all that follow are by edge id */
    bool *constant;
    bool *doubted; /* its facts rest on a mere declaration, or on a value that may be replaced */
    int *uses;     /* by COMPUTED nodes that have not run yet */
    struct value **values;
};

static bool has_known_contents(const struct fact *fact)
{
    struct shape shape;
    if (fact->kind != VALUE_TENSOR || fact->value)
        return fact->kind == VALUE_TENSOR;
    bool known = fact->elements && dtype_is_integer(fact->dtype) && fact_shape(fact, &shape);
    for (int64_t i = 0; known && i < shape_product(&shape, 0, shape.rank); i++)
        known = dim_known(fact->elements[i]);
    return known;
}

/* An input that others read too stays in the file. */
static double growth(const struct facts *facts, const struct node *node)
{
    double bytes = 0;
    for (int i = 0; i < node->output_count; i++)
        bytes += facts_bytes(facts, node->outputs[i]);
    for (int i = 0; i < node->need_count; i++)
        bytes -= node->needs[i]->reader_count == 1 ? facts_bytes(facts, node->needs[i]) : 0;
    return bytes;
}

static enum treatment treatment_of(const struct folder *folder, const struct node *node)
{
    const struct facts *facts = folder->edit.facts;
    const struct op_def *def = facts->program->ops[node->id].def;
    const struct body *body = edit_body(&folder->edit, node->graph);
    const bool *held = folder->folding->held;
    if (!def || facts->problems[node->id] || facts->varies[node->id] || body->uses > 1 ||
        op_has(def, TRAITS_OF_QUANTIZATION) || (body->function && op_has(def, TRAIT_CONSTANT)))
        return KEPT;
    bool inferred = true, computable = true;
    for (int i = 0; i < node->output_count; i++) {
        const struct edge *edge = node->outputs[i];
        if (edge && (edge->is_output || (held && held[edge->id]) ||
                     facts->of[edge->id].kind != VALUE_TENSOR))
            return KEPT;
        inferred &=
            !edge || (!folder->doubted[edge->id] && has_known_contents(&facts->of[edge->id]));
    }
    for (int i = 0; i < node->need_count; i++)
        computable &= folder->constant[node->needs[i]->id];
    if (inferred || !computable)
        return inferred ? INFERRED : KEPT;
    if (node->subgraph_count) /* only a run enters these */
        return KEPT;
    if (op_has(def, TRAIT_CONSTANT) || growth(facts, node) <= MOST_GROWTH)
        return COMPUTED;
    folder->folding->too_large++;
    return KEPT;
}

static void choose(const struct folder *folder, const struct graph *graph)
{
    const struct facts *facts = folder->edit.facts;
    const bool *held = folder->folding->held;
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *node = graph->schedule[i];
        enum treatment treatment = folder->treatments[node->id] = treatment_of(folder, node);
        for (int j = 0; j < node->output_count; j++) {
            const struct edge *edge = node->outputs[j];
            if (edge)
                folder->constant[edge->id] =
                    treatment != KEPT || (edge_is_constant(facts, edge) &&
                                          facts->of[edge->id].value && !(held && held[edge->id]));
        }
        for (int j = 0; treatment == COMPUTED && j < node->need_count; j++)
            folder->uses[node->needs[j]->id]++;
        for (int j = 0; j < node->subgraph_count; j++)
            choose(folder, node->subgraphs[j]);
    }
}

static void mark_sources(const struct folder *folder)
{
    const struct facts *facts = folder->edit.facts;
    const struct model *model = folder->edit.model;
    for (size_t i = 0; i < model->edges.count; i++) {
        const struct edge *edge = model->edges.items[i];
        bool replaceable =
            edge_is_default(model, edge) || (folder->folding->held && folder->folding->held[i]);
        folder->constant[i] = edge->weight && !edge->weight->problem && !replaceable;
        folder->doubted[i] = (replaceable && has_known_contents(&facts->of[i])) ||
                             (edge->producer && !facts->program->ops[edge->producer->id].def);
    }
    reach_forward(model->graph, folder->doubted);
}

static struct value *inferred_value(const struct fact *fact, struct pool *pool, struct error *error)
{
    if (fact->value)
        return value_retain(fact->value);
    struct shape shape;
    fact_shape(fact, &shape);
    struct value *value = tensor_new(pool, fact->dtype, &shape, error);
    for (int64_t i = 0; value && i < value->count; i++)
        convert(fact->dtype, tensor_at(value, i), DTYPE_I64, &fact->elements[i].size, 1);
    return value;
}

static bool compute(struct folder *folder, const struct node *node, struct value **outputs,
                    struct arena *arena)
{
    const struct facts *facts = folder->edit.facts;
    struct machine *machine = folder->folding->machine;
    struct error *error = folder->edit.error;
    struct value **inputs = ARENA_NEW(arena, struct value *, node->input_count + OP_PADDING);
    if (!inputs)
        return error_no_memory(error);
    for (int i = 0; i < node->input_count; i++) {
        const struct edge *edge = node->inputs[i];
        if (edge && !folder->values[edge->id])
            folder->values[edge->id] = edge->weight
                                           ? stored_load(edge->weight, machine->pool, error)
                                           : value_retain(facts->of[edge->id].value);
        if (edge && !(inputs[i] = folder->values[edge->id]))
            return false;
    }
    struct op_run run = { .machine = machine, .arena = arena, .error = error };
    if (!op_execute(&facts->program->ops[node->id], &run, inputs, outputs, NULL)) {
        if (!error_is_circumstance(error))
            error_prefix(error, "%s cannot be folded: ", label_node(node).text);
        return false;
    }
    for (int i = 0; i < node->need_count; i++)
        if (!--folder->uses[node->needs[i]->id])
            values_release(&folder->values[node->needs[i]->id], 1);
    return true;
}

static bool has_kept_reader(const struct folder *folder, const struct edge *edge)
{
    for (int i = 0; i < edge->reader_count; i++)
        if (folder->treatments[edge->readers[i]->id] == KEPT)
            return true;
    return false;
}

static void fold_node(struct folder *folder, const struct node *node)
{
    struct edit *edit = &folder->edit;
    struct arena arena = { 0 };
    struct value **outputs = ARENA_NEW(&arena, struct value *, node->output_count + OP_PADDING);
    bool computed = folder->treatments[node->id] == COMPUTED;
    bool ok = (outputs || error_no_memory(edit->error)) &&
              (!computed || compute(folder, node, outputs, &arena));
    for (int i = 0; ok && i < node->output_count; i++) {
        const struct edge *edge = node->outputs[i];
        if (edge && !computed && !edit_failed(edit))
            outputs[i] = inferred_value(&edit->facts->of[edge->id], folder->folding->machine->pool,
                                        edit->error);
        if (edge && has_kept_reader(folder, edge))
            edit_add_constant(edit, node->graph, edge->name, outputs[i]);
        if (edge && folder->uses[edge->id])
            folder->values[edge->id] = outputs[i];
        else
            value_release(outputs[i]);
    }
    edit_remove_node(edit, node);
    folder->folding->folded++;
    arena_free(&arena);
}

static void fold_graph(struct folder *folder, const struct graph *graph)
{
    for (int i = 0; i < graph->node_count && !edit_failed(&folder->edit); i++) {
        const struct node *node = graph->schedule[i];
        if (machine_cancelled(folder->folding->machine))
            (void)error_interrupted(folder->edit.error);
        else if (folder->treatments[node->id] != KEPT)
            fold_node(folder, node);
        for (int j = 0; j < node->subgraph_count; j++)
            fold_graph(folder, node->subgraphs[j]);
    }
}

static struct model *fold_once(const struct facts *facts, struct folding *folding,
                               struct error *error)
{
    const struct model *model = facts->program->model;
    struct folder folder = { .folding = folding };
    if (!edit_begin(&folder.edit, facts, error))
        return NULL;
    folding->too_large = 0;
    struct arena *scratch = &folder.edit.scratch;
    folder.treatments = ARENA_NEW(scratch, enum treatment, model->nodes.count);
    folder.constant = ARENA_NEW(scratch, bool, model->edges.count);
    folder.doubted = ARENA_NEW(scratch, bool, model->edges.count);
    folder.uses = ARENA_NEW(scratch, int, model->edges.count);
    folder.values = ARENA_NEW(scratch, struct value *, model->edges.count);
    if (!scratch->failed) {
        mark_sources(&folder);
        choose(&folder, model->graph);
        fold_graph(&folder, model->graph);
        values_release(folder.values, model->edges.count);
    }
    folder.edit.dropping = DROP_DEAD;
    return edit_finish(&folder.edit);
}

/* The facts of `model`, which it takes over, with `folding->held` carried from `old` to it. */
static struct facts *move_on(const struct model *old, struct model *model, struct folding *folding,
                             struct arena *arena, struct error *error)
{
    struct facts *facts = NULL;
    struct model_match match;
    bool *held = model ? ARENA_NEW(arena, bool, model->edges.count) : NULL;
    if (held && model_match(&match, old, model, arena)) {
        for (size_t i = 0; folding->held && i < old->edges.count; i++) {
            const struct edge *edge =
                folding->held[i] ? model_match_edge(&match, old->edges.items[i]) : NULL;
            if (edge)
                held[edge->id] = true;
        }
        folding->held = held;
        facts = edit_infer(model, error);
    } else if (model) {
        (void)error_no_memory(error);
    }
    model_close(model);
    return facts;
}

/* Folding makes conditions constant, and what a branch then gives may be folded in its turn. */
struct model *fold_constants(const struct facts *facts, struct folding *folding,
                             struct error *error)
{
    const bool *held = folding->held;
    struct arena arena = { 0 };
    struct model *result = NULL;
    struct facts *inlined = NULL;
    while (facts) {
        struct facts *folded = move_on(facts->program->model, fold_once(facts, folding, error),
                                       folding, &arena, error);
        facts_release(inlined);
        facts = inlined = NULL;
        struct edit edit;
        if (folded && edit_begin(&edit, folded, error)) {
            int64_t count = edit_inline_branches(&edit, folding->held);
            folding->folded += count;
            if (count || edit_failed(&edit)) {
                facts = inlined =
                    move_on(folded->program->model, edit_finish(&edit), folding, &arena, error);
            } else {
                edit_abandon(&edit);
                result = model_retain(folded->program->model);
            }
        }
        facts_release(folded);
    }
    folding->held = held;
    arena_free(&arena);
    return result;
}
