#include "engine/analysis/runtime/piece.h"

#include <string.h>

#include "engine/exec/precision.h"
#include "engine/model/write/excerpt.h"
#include "engine/model/write/revision.h"

#define CONDITION "onnxview.condition"

struct cutter {
    const struct piece_request *request;
    const struct facts *facts;
    struct arena *arena;
    struct error *error;
    bool *inside;        /* by node id */
    bool *seen, *folded; /* by edge id */
    struct excerpt excerpt;
    const struct node **nodes;
    const struct edge **weights;
    struct port *inputs, *outputs;
    struct value **values; /* of the inputs */
};

struct value *piece_value(struct runtime *runtime, struct graph_run *graph_run,
                          const struct edge *edge, struct arena *arena, struct error *error)
{
    struct value *held = fetch_value(runtime, graph_run, edge, error);
    struct value *value = held ? precision_restore(runtime, edge, held, error) : NULL;
    value_release(held);
    return value_lend(arena, value, error);
}

static bool is_set(const struct cutter *cutter, const struct edge *edge)
{
    struct graph_run *graph_run = graph_run_of(cutter->request->graph_run, edge->graph);
    return graph_run && graph_run_override(graph_run, edge);
}

static bool is_only_a_default(const struct model *model, const struct edge *edge)
{
    return edge->listed_as_input && model->proto->ir_version >= 4;
}

/* What a runtime would have folded before it came to the piece. A node's id is above those of the
 * nodes around it, and in a sorted graph above those that it reads. */
static void find_folded(struct cutter *cutter)
{
    const struct model *model = cutter->excerpt.model;
    for (size_t i = 0; i < model->edges.count; i++) {
        const struct edge *edge = model->edges.items[i];
        cutter->folded[i] = edge->weight && !is_only_a_default(model, edge);
    }
    for (size_t i = 0; i < model->nodes.count; i++) {
        const struct node *node = model->nodes.items[i];
        bool folds = !cutter->facts->varies[i];
        for (int j = 0; j < node->need_count; j++)
            folds &= cutter->folded[node->needs[j]->id] ||
                     (cutter->facts->of[node->needs[j]->id].value && !node->needs[j]->weight);
        for (int j = 0; j < node->output_count; j++)
            if (node->outputs[j])
                cutter->folded[node->outputs[j]->id] = folds;
        const struct graph *body =
            node->is_call && node->subgraph_count ? node->subgraphs[0] : NULL;
        for (int j = 0; body && j < body->input_count && j < node->input_count; j++)
            cutter->folded[body->inputs[j]->id] =
                node->inputs[j] && cutter->folded[node->inputs[j]->id];
    }
}

/* A condition stays a bool. */
static bool is_retyped(const struct cutter *cutter, const struct edge *edge)
{
    const struct piece_request *request = cutter->request;
    if (!request->from || cutter->facts->of[edge->id].dtype != request->from)
        return false;
    const struct node *first = request->nodes.items[0];
    return !program_has(cutter->facts->program, first, TRAIT_CHOOSES) || edge != first->inputs[0];
}

/* `value` may be NULL. An output has no shape unless the file claims one. */
static bool describe_port(struct cutter *cutter, struct port *port, const struct edge *edge,
                          const struct value *value, bool is_output)
{
    struct draft *draft = ARENA_NEW(cutter->arena, struct draft, 1);
    if (!draft)
        return error_no_memory(cutter->error);
    struct fact *fact = draft_init(draft);
    bool declared = edge->declared && edge->declared->dtype &&
                    (is_output || edge->declared->rank != RANK_UNKNOWN || !edge->graph->owner);
    fact_copy(fact, declared ? edge->declared : &cutter->facts->of[edge->id]);
    if (!fact->dtype && value) {
        fact->kind = value->kind;
        fact->dtype = value->dtype;
    }
    if (is_output && !declared && fact->kind == VALUE_TENSOR)
        fact->rank = RANK_UNKNOWN;
    if (is_retyped(cutter, edge))
        fact->dtype = cutter->request->to;
    *port = (struct port){ edge, fact };
    return true;
}

/* A piece that is only loaded can do without a value, as in a branch that is not taken. */
static bool find_value(const struct cutter *cutter, const struct edge *edge, struct value **value)
{
    const struct piece_request *request = cutter->request;
    *value = piece_value(request->runtime, request->graph_run, edge, cutter->arena, cutter->error);
    return *value || (!request->runs && !error_is_circumstance(cutter->error));
}

static bool add_need(struct cutter *cutter, const struct edge *edge)
{
    const struct piece_request *request = cutter->request;
    struct excerpt *excerpt = &cutter->excerpt;
    if (cutter->seen[edge->id] || edge->kind == EDGE_UNDEFINED ||
        (edge->producer && cutter->inside[edge->producer->id]))
        return true;
    cutter->seen[edge->id] = true;
    bool retyped = is_retyped(cutter, edge);
    if (!retyped && program_has(cutter->facts->program, edge->producer, TRAIT_CONSTANT) &&
        !is_set(cutter, edge)) {
        cutter->nodes[excerpt->node_count++] = edge->producer;
        return true;
    }
    struct value *value = NULL;
    bool wanted = request->runs || cutter->folded[edge->id] || !cutter->facts->of[edge->id].dtype;
    if (!edge->weight && wanted && !find_value(cutter, edge, &value))
        return false;
    if (!retyped &&
        (edge->weight || (cutter->folded[edge->id] && value && value->kind == VALUE_TENSOR))) {
        cutter->weights[excerpt->weight_count++] = edge;
        return true;
    }
    cutter->values[excerpt->input_count] = value;
    return describe_port(cutter, &cutter->inputs[excerpt->input_count++], edge, value, false);
}

static bool is_read_outside(const struct cutter *cutter, const struct edge *edge)
{
    for (int i = 0; i < edge->reader_count; i++)
        if (!cutter->inside[edge->readers[i]->id])
            return true;
    return edge->is_output || (cutter->request->exposes && edge->reader_count);
}

/* An unread result is an output only where the node would otherwise be dead. */
static bool add_results(struct cutter *cutter, const struct node *node,
                        struct expectation *expected)
{
    bool used = false;
    for (int i = 0; i < node->output_count; i++)
        used |= node->outputs[i] && (node->outputs[i]->reader_count || node->outputs[i]->is_output);
    for (int i = 0; i < node->output_count; i++) {
        const struct edge *edge = node->outputs[i];
        struct value *value = NULL;
        if (!edge || (used && !is_read_outside(cutter, edge)))
            continue;
        int index = cutter->excerpt.output_count++;
        if ((cutter->request->runs && !cutter->request->unjudged &&
             !find_value(cutter, edge, &value)) ||
            !describe_port(cutter, &cutter->outputs[index], edge, value, true))
            return false;
        expected[index].value = value;
    }
    return true;
}

static bool get_weight(void *context, const struct edge *edge, struct value **value,
                       struct error *error)
{
    const struct cutter *cutter = context;
    return (edge->weight && !is_set(cutter, edge)) ||
           (*value = value_retain(piece_value(cutter->request->runtime, cutter->request->graph_run,
                                              edge, cutter->arena, error)));
}

static void append_info(struct arena *arena, Onnx__ValueInfoProto ***infos, size_t *count,
                        const char *name, const struct fact *fact)
{
    Onnx__ValueInfoProto **more = ARENA_NEW(arena, Onnx__ValueInfoProto *, *count + 1);
    if (!more)
        return;
    for (size_t i = 0; i < *count; i++)
        more[i] = (*infos)[i];
    more[(*count)++] = value_info_new(arena, name, fact);
    *infos = more;
}

static void add_declarations(const struct cutter *cutter, struct arena *arena,
                             Onnx__GraphProto *graph)
{
    const struct model *model = cutter->excerpt.model;
    graph->value_info = ARENA_NEW(arena, Onnx__ValueInfoProto *, model->edges.count);
    for (size_t i = 0; graph->value_info && i < model->edges.count; i++) {
        const struct edge *edge = model->edges.items[i];
        if (cutter->seen[i] && is_only_a_default(model, edge))
            append_info(arena, &graph->input, &graph->n_input, edge->name, edge->declared);
        else if (edge->declared && edge->producer && cutter->inside[edge->producer->id] &&
                 edge->reader_count && !is_read_outside(cutter, edge))
            graph->value_info[graph->n_value_info++] =
                value_info_new(arena, edge->name, edge->declared);
    }
}

static Onnx__AttributeProto *branch_attribute(struct arena *arena, const char *name,
                                              Onnx__GraphProto *graph)
{
    Onnx__AttributeProto attribute = ONNX__ATTRIBUTE_PROTO__INIT;
    attribute.name = (char *)name;
    attribute.has_type = true;
    attribute.type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__GRAPH;
    attribute.g = graph;
    return MESSAGE_KEPT(arena, attribute);
}

/* Both branches are the piece. Weights and constants of outer graphs stay outside. */
static void nest(const struct cutter *cutter, struct arena *arena, Onnx__GraphProto *graph)
{
    const struct graph *own = cutter->request->nodes.items[0]->graph;
    Onnx__GraphProto inner = *graph;
    Onnx__NodeProto choice = ONNX__NODE_PROTO__INIT;
    inner.n_input = inner.n_node = inner.n_initializer = 0;
    graph->n_node = graph->n_initializer = graph->n_value_info = 0;
    graph->node = ARENA_NEW(arena, Onnx__NodeProto *, cutter->excerpt.node_count + 1);
    graph->initializer = ARENA_NEW(arena, Onnx__TensorProto *, cutter->excerpt.weight_count);
    graph->output = ARENA_NEW(arena, Onnx__ValueInfoProto *, graph->n_output);
    choice.output = ARENA_NEW(arena, char *, graph->n_output);
    if (arena->failed)
        return;
    for (int i = 0; i < cutter->excerpt.node_count; i++) {
        Onnx__GraphProto *home = cutter->nodes[i]->graph == own ? &inner : graph;
        home->node[home->n_node++] = inner.node[i];
    }
    for (int i = 0; i < cutter->excerpt.weight_count; i++) {
        Onnx__GraphProto *home = cutter->weights[i]->graph == own ? &inner : graph;
        home->initializer[home->n_initializer++] = inner.initializer[i];
    }
    for (size_t i = 0; i < graph->n_output; i++) {
        char *name = arena_printf(arena, "%s.outer", inner.output[i]->name);
        choice.output[choice.n_output++] = name;
        graph->output[i] = name ? value_info_new(arena, name, cutter->outputs[i].fact) : NULL;
    }
    append_info(arena, &graph->input, &graph->n_input, CONDITION,
                &(struct fact){ .dtype = DTYPE_BOOL });
    Onnx__GraphProto *branch = MESSAGE_KEPT(arena, inner);
    Onnx__AttributeProto *branches[] = { branch_attribute(arena, "then_branch", branch),
                                         branch_attribute(arena, "else_branch", branch) };
    char *inputs[] = { (char *)CONDITION };
    choice.op_type = (char *)"If";
    choice.n_input = COUNT_OF(inputs);
    choice.input = MESSAGE_KEPT(arena, inputs);
    choice.n_attribute = COUNT_OF(branches);
    choice.attribute = MESSAGE_KEPT(arena, branches);
    graph->node[graph->n_node++] = MESSAGE_KEPT(arena, choice);
}

static struct model *write_model(const struct cutter *cutter)
{
    struct model *plain = excerpt_to_model(&cutter->excerpt, cutter->error), *model = NULL;
    struct revision revision;
    if (plain && revision_begin(&revision, plain, cutter->error)) {
        if (!cutter->request->from)
            add_declarations(cutter, revision.arena, revision.proto->graph);
        if (cutter->request->nested)
            nest(cutter, revision.arena, revision.proto->graph);
        model = revision_finish(&revision);
    }
    model_close(plain);
    return model;
}

static bool cut(struct cutter *cutter, struct expectation *expected)
{
    const struct node_list *nodes = &cutter->request->nodes;
    find_folded(cutter);
    for (size_t i = 0; i < nodes->count; i++)
        cutter->inside[nodes->items[i]->id] = true;
    for (size_t i = 0; i < nodes->count; i++) {
        const struct node *node = nodes->items[i];
        for (int j = 0; j < node->need_count; j++)
            if (!add_need(cutter, node->needs[j]))
                return false;
        cutter->nodes[cutter->excerpt.node_count++] = node;
        if (!add_results(cutter, node, expected))
            return false;
    }
    return !cutter->request->nested ||
           (cutter->values[cutter->excerpt.input_count] =
                value_lend(cutter->arena,
                           tensor_from(cutter->request->runtime->machine->pool, DTYPE_BOOL,
                                       &(struct shape){ 0 }, &(bool){ true }, cutter->error),
                           cutter->error));
}

bool piece_make(struct piece *piece, const struct piece_request *request, struct error *error)
{
    *piece = (struct piece){ 0 };
    const struct model *model = request->runtime->model;
    struct arena *arena = &piece->arena;
    size_t edges = model->edges.count;
    struct cutter cutter = { .request = request,
                             .facts = request->runtime->facts,
                             .arena = arena,
                             .error = error,
                             .inside = ARENA_NEW(arena, bool, model->nodes.count),
                             .seen = ARENA_NEW(arena, bool, edges),
                             .folded = ARENA_NEW(arena, bool, edges),
                             .nodes = ARENA_NEW(arena, const struct node *, model->nodes.count),
                             .weights = ARENA_NEW(arena, const struct edge *, edges),
                             .inputs = ARENA_NEW(arena, struct port, edges),
                             .outputs = ARENA_NEW(arena, struct port, edges),
                             .values = ARENA_NEW(arena, struct value *, edges + 1) };
    struct expectation *expected = ARENA_NEW(arena, struct expectation, edges);
    piece->trial.outputs = ARENA_NEW(arena, struct value *, edges);
    piece->edges = ARENA_NEW(arena, const struct edge *, edges);
    if (arena->failed)
        return error_no_memory(error);
    cutter.excerpt = (struct excerpt){ .model = model,
                                       .nodes = cutter.nodes,
                                       .inputs = cutter.inputs,
                                       .outputs = cutter.outputs,
                                       .weights = cutter.weights,
                                       .get = get_weight,
                                       .context = &cutter,
                                       .in_memory = true };
    struct allowances allowances = { .runtime = request->runtime,
                                     .asked = request->asked,
                                     .lenient = true };
    if (!cut(&cutter, expected) ||
        (request->runs &&
         !allowances_find(&allowances, request->graph_run, request->nodes, arena, error)))
        return false;
    for (int i = 0; i < cutter.excerpt.output_count; i++) {
        piece->edges[i] = cutter.outputs[i].edge;
        if (expected[i].value && !allowances_get(&allowances, piece->edges[i],
                                                 expected[i].value->dtype, &expected[i].tolerance))
            expected[i].value = NULL;
        expected[i].grid = expected[i].value ? allowances_grid(&allowances, piece->edges[i]) : 0;
    }
    piece->trial.inputs = request->runs ? cutter.values : NULL;
    piece->trial.expected = expected;
    return (piece->trial.model = write_model(&cutter)) != NULL;
}

void piece_free(struct piece *piece)
{
    if (piece->trial.model)
        values_release(piece->trial.outputs, (size_t)piece->trial.model->graph->output_count);
    model_close((struct model *)piece->trial.model);
    arena_free(&piece->arena);
    *piece = (struct piece){ 0 };
}
