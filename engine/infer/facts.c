#include "engine/infer/facts.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/infer/fold.h"
#include "engine/ops/execute.h"

enum {
    FOLDING_BUDGET = 256 << 20,
    VISITS_PER_NODE = 64, /* loops in loops are inferred again and again; this bounds the work */
};

struct inference {
    struct facts *facts;
    int64_t visits_left;
};

/* Gives each dimension a sighting here, which remembers the one that it had. */
static void stamp(struct arena *arena, const struct edge *edge, struct dim *dims, int64_t count,
                  bool is_element)
{
    struct origin *origins = ARENA_NEW(arena, struct origin, count);
    for (int i = 0; origins && i < count; i++) {
        const struct origin *from = dims[i].origin;
        origins[i] = (struct origin){ edge, i, is_element, from, from ? from->start : &origins[i] };
        dims[i].origin = &origins[i];
    }
}

static void record(struct facts *facts, const struct edge *edge, const struct fact *fact)
{
    struct arena *arena = &facts->arena;
    struct fact *kept = &facts->of[edge->id];
    if (!fact_keep(arena, kept, fact))
        return;
    for (int i = 0; i < kept->rank; i++)
        kept->dims[i] = dim_as_size(arena, kept->dims[i]);
    stamp(arena, edge, kept->dims, max_i64(kept->rank, 0), false);
    if (kept->elements) {
        int64_t count = fact_count(arena, kept).size;
        struct dim *elements = arena_copy(arena, kept->elements, (size_t)count, sizeof *elements);
        if (elements)
            stamp(arena, edge, elements, count, true);
        kept->elements = elements;
    }
}

/* At most: it is in no loop, where a size could differ between iterations. */
static bool runs_once(const struct program *program, const struct graph *graph)
{
    for (; graph->owner; graph = graph->owner->graph)
        if (!graph->owner->is_call && !program_has(program, graph->owner, TRAIT_BRANCHES))
            return false;
    return true;
}

/* A size that depends on data is a symbol of its own, so that its uses are known to be equal. */
static void name_open_axes(struct arena *arena, const struct edge *edge, struct fact *fact)
{
    for (int i = 0; fact->kind == VALUE_TENSOR && i < fact->rank; i++)
        if (dim_is_unknown(fact->dims[i]))
            fact->dims[i] = dim_found(arena, label_printf("?%d:%d", edge->id, i).text);
}

static void infer_weight(struct facts *facts, const struct edge *edge)
{
    const struct stored_tensor *weight = edge->weight;
    struct draft draft;
    struct fact *fact = draft_init(&draft);
    fact->dtype = weight->dtype;
    if (weight->problem_kind != ERROR_SHAPE)
        fact_set_shape(fact, &weight->shape);

    /* Of what lies in other files, only that which may be a shape or scales is read. */
    bool may_be_shape = !weight->location || dtype_is_integer(weight->dtype) ||
                        (weight->shape.rank <= 1 && stored_count(weight) <= 8);
    struct error error;
    if (stored_count(weight) <= SMALL_TENSOR && may_be_shape)
        fact->value = value_lend(&facts->arena, stored_load(weight, &facts->pool, &error), &error);
    record(facts, edge, fact);
}

static void note_problem(struct facts *facts, const struct node *node, const struct error *error)
{
    struct arena *arena = &facts->arena;
    struct problem problem = { error->kind,
                               arena_string(arena, error->message, strlen(error->message)) };
    arena->failed |= error->kind == ERROR_MEMORY;
    facts->problems[node->id] = arena_copy(arena, &problem, 1, sizeof problem);
}

static void infer_subgraph(const struct op_infer *infer, const struct graph *graph,
                           const struct fact *const *inputs, struct fact *const *outputs);

static const struct fact **input_facts(const struct facts *facts, const struct node *node,
                                       struct arena *arena)
{
    const struct fact **inputs =
        ARENA_NEW(arena, const struct fact *, node->input_count + OP_PADDING);
    for (int i = 0; inputs && i < node->input_count; i++)
        inputs[i] = node->inputs[i] ? &facts->of[node->inputs[i]->id] : NULL;
    return inputs;
}

/* Formulas and folded values must outlive the node, and most nodes make none. So the rule runs in
 * scratch memory first, and again in the lasting arena only if its answer points into that. */
static bool needs_lasting_memory(const struct op_infer *infer)
{
    for (int i = 0; i < infer->out_count; i++) {
        const struct fact *out = infer->out[i];
        if (out->value || out->elements || out->kind != VALUE_TENSOR)
            return true;
        for (int axis = 0; axis < out->rank; axis++) {
            const struct formula *formula = out->dims[axis].formula;
            bool inherited = !formula || dim_is_unknown(out->dims[axis]);
            for (int j = 0; j < infer->in_count && !inherited; j++)
                for (int k = 0; infer->in[j] && k < infer->in[j]->rank; k++)
                    inherited |= infer->in[j]->dims[k].formula == formula;
            if (!inherited)
                return true;
        }
    }
    return false;
}

static bool apply_rule(struct inference *inference, const struct op *op, struct op_infer *infer)
{
    struct facts *facts = inference->facts;
    const struct fact **inputs = input_facts(facts, op->node, infer->arena);
    infer->out = NULL;
    if (!inputs)
        return error_no_memory(infer->error);
    if (!op_infer(op, infer, inputs))
        return false;
    fold_contents(op, infer, &facts->pool);
    return true;
}

/* `passed` is the rule's stage, or NULL where the rule failed. */
static bool node_varies(const struct facts *facts, const struct op *op, struct op_infer *passed)
{
    unsigned flags = op->def ? op->def->flags : 0;
    bool random = op->def && passed ? op_is_random(op->def, passed) : flags & OP_RANDOM;
    bool varies = !op->def || random || op->node->subgraph_count;
    if ((flags & OP_LIKE_SECOND) && !op->problem && op->node->inputs[0])
        return facts_edge_varies(facts, op->node->inputs[0]);
    for (int i = 0; i < op->node->need_count && !(flags & OP_SHAPE_ONLY); i++)
        varies |= facts_edge_varies(facts, op->node->needs[i]);
    return varies;
}

static void infer_node(struct inference *inference, const struct node *node, struct arena *scratch)
{
    struct facts *facts = inference->facts;
    const struct op *op = &facts->program->ops[node->id];
    struct error error;
    struct op_infer infer = { .error = &error, .subgraph = infer_subgraph, .inference = inference };
    infer.arena = node->subgraph_count ? &facts->arena : scratch;
    bool ok = apply_rule(inference, op, &infer);
    if (ok && infer.arena == scratch && needs_lasting_memory(&infer)) {
        infer.arena = &facts->arena;
        ok = apply_rule(inference, op, &infer);
    }
    facts->varies[node->id] = node_varies(facts, op, ok ? &infer : NULL);
    facts->problems[node->id] = NULL;
    if (!ok)
        note_problem(facts, node, &error);

    for (int i = 0; infer.out && i < node->output_count; i++) {
        const struct edge *edge = node->outputs[i];
        if (edge && !op->def && edge->declared) /* the file's word is all that there is */
            fact_copy(infer.out[i], edge->declared);
        if (edge && runs_once(inference->facts->program, edge->graph))
            name_open_axes(&facts->arena, edge, infer.out[i]);
        if (edge)
            record(facts, edge, infer.out[i]);
    }
    facts->arena.failed |= scratch->failed;
    arena_reset(scratch);
}

static void forget(struct facts *facts, const struct graph *graph)
{
    for (int i = 0; i < graph->edge_count; i++)
        if (graph->edges[i]->kind != EDGE_WEIGHT)
            facts->of[graph->edges[i]->id] =
                (struct fact){ .rank = RANK_UNKNOWN, .length = dim_unknown() };
    for (int i = 0; i < graph->node_count; i++) {
        facts->problems[graph->nodes[i].id] = NULL;
        facts->varies[graph->nodes[i].id] = true;
        for (int j = 0; j < graph->nodes[i].subgraph_count; j++)
            forget(facts, graph->nodes[i].subgraphs[j]);
    }
}

/* Exporters guard with an If what is valid only for some sizes. */
static void excuse(struct facts *facts, const struct graph *graph)
{
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        const struct problem *problem = facts->problems[node->id];
        if (problem && (problem->kind == ERROR_SHAPE || problem->kind == ERROR_INDEX ||
                        problem->kind == ERROR_VALUE))
            facts->problems[node->id] = NULL;
        for (int i = 0; i < node->subgraph_count; i++)
            excuse(facts, node->subgraphs[i]);
    }
}

static void infer_nodes(struct inference *inference, const struct graph *graph)
{
    struct arena scratch = { 0 };
    for (int i = 0; i < graph->node_count && !inference->facts->arena.failed; i++)
        infer_node(inference, graph->schedule[i], &scratch);
    arena_free(&scratch);
}

static void infer_subgraph(const struct op_infer *infer, const struct graph *graph,
                           const struct fact *const *inputs, struct fact *const *outputs)
{
    struct inference *inference = infer->inference;
    struct facts *facts = inference->facts;
    inference->visits_left -= graph->node_count + 1;
    if (inference->visits_left < 0) {
        forget(facts, graph);
    } else {
        for (int i = 0; i < graph->input_count; i++)
            record(facts, graph->inputs[i], inputs[i]);
        infer_nodes(inference, graph);
    }
    if (!outputs)
        excuse(facts, graph);
    for (int i = 0; outputs && i < graph->output_count; i++) {
        const struct fact *result = &facts->of[graph->outputs[i]->id];
        fact_copy(outputs[i], result);
        outputs[i]->value = result->value;
        outputs[i]->elements = result->elements;
    }
}

static void infer_input(struct facts *facts, const struct edge *edge,
                        const struct assumptions *assumptions)
{
    struct draft draft;
    struct fact *fact = draft_init(&draft);
    if (assumptions->inputs && assumptions->inputs[edge->index]) {
        fact_from_value(fact, assumptions->inputs[edge->index]);
        if (!assumptions->with_switches || assumptions->inputs[edge->index]->count != 1)
            fact->value = NULL;
    } else if (edge->declared) {
        fact_copy(fact, edge->declared);
    }
    for (int axis = 0; axis < fact->rank; axis++) {
        const char *name = dim_name(fact->dims[axis]);
        for (size_t i = 0; name && i < assumptions->axis_count; i++)
            if (strcmp(assumptions->axes[i].name, name) == 0)
                fact->dims[axis] = dim_of(assumptions->axes[i].size);
    }
    record(facts, edge, fact);
}

struct facts *facts_infer(struct program *program, const struct assumptions *assumptions,
                          struct error *error)
{
    const struct model *model = program->model;
    struct facts *facts = calloc(1, sizeof *facts);
    if (!facts) {
        (void)error_no_memory(error);
        return NULL;
    }
    facts->references = 1;
    facts->program = program_retain(program);
    pool_init(&facts->pool, FOLDING_BUDGET);
    facts->of = ARENA_NEW(&facts->arena, struct fact, model->edges.count);
    facts->problems = ARENA_NEW(&facts->arena, const struct problem *, model->nodes.count);
    facts->varies = ARENA_NEW(&facts->arena, bool, model->nodes.count);

    if (facts->of && facts->problems && facts->varies) {
        forget(facts, model->graph);
        for (size_t i = 0; i < model->edges.count; i++)
            if (model->edges.items[i]->kind == EDGE_WEIGHT)
                infer_weight(facts, model->edges.items[i]);
        for (int i = 0; i < model->graph->input_count; i++)
            infer_input(facts, model->graph->inputs[i], assumptions);
        struct inference inference = { facts, VISITS_PER_NODE * (int64_t)model->nodes.count };
        infer_nodes(&inference, model->graph);
    }
    if (!facts->arena.failed)
        return facts;
    facts_release(facts);
    (void)error_no_memory(error);
    return NULL;
}

struct facts *facts_retain(struct facts *facts)
{
    facts->references++;
    return facts;
}

void facts_release(struct facts *facts)
{
    if (!facts || --facts->references > 0)
        return;
    arena_free(&facts->arena);
    pool_destroy(&facts->pool);
    program_release(facts->program);
    free(facts);
}

struct dim facts_dim_at(const struct facts *facts, const struct origin *origin)
{
    /* A loop's body may have been inferred again since, with less to say. */
    const struct fact *fact = &facts->of[origin->edge->id];
    struct shape shape;
    if (origin->is_element) {
        bool there = fact->elements && fact_shape(fact, &shape) &&
                     origin->index < shape_product(&shape, 0, shape.rank);
        return there ? fact->elements[origin->index] : dim_unknown();
    }
    return origin->index < fact->rank ? fact->dims[origin->index] : dim_unknown();
}

void facts_describe(const struct facts *facts, const struct node *node, struct text *text)
{
    const struct op *op = &facts->program->ops[node->id];
    if (op->problem || !op->def->describe || facts->problems[node->id])
        return;
    struct arena arena = { 0 };
    struct op_infer infer = {
        .params = op->params,
        .data = op->def->data,
        .opset = node->opset,
        .in_count = node->input_count,
        .in = input_facts(facts, node, &arena),
        .arena = &arena,
    };
    if (infer.in)
        op->def->describe(&infer, text);
    arena_free(&arena);
}

double facts_bytes(const struct facts *facts, const struct edge *edge)
{
    struct shape shape;
    if (!edge)
        return 0;
    const struct fact *fact = &facts->of[edge->id];
    if (fact->kind != VALUE_TENSOR || !fact->dtype || !fact_shape(fact, &shape))
        return NAN;
    double bytes = (double)dtype_size(fact->dtype);
    for (int axis = 0; axis < shape.rank; axis++)
        bytes *= (double)shape.dims[axis];
    return bytes;
}

double facts_cost(const struct facts *facts, const struct node *node)
{
    const struct op *op = &facts->program->ops[node->id];
    if (op->problem || !op->def->cost)
        return 0;
    struct arena arena = { 0 };
    struct error error;
    struct shape shape;
    struct op_infer infer = { .arena = &arena, .error = &error };
    const struct fact **inputs = input_facts(facts, node, &arena);
    bool known = inputs && op_infer(op, &infer, inputs) && fact_shape(infer.out[0], &shape);
    for (int i = 0; known && i < node->input_count; i++)
        known = !inputs[i] || fact_shape(inputs[i], &shape);
    double cost = known ? op->def->cost(&infer) : NAN;
    arena_free(&arena);
    return cost;
}
