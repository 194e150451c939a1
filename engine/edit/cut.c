#include "engine/edit/cut.h"

#include <string.h>

#include "engine/edit/edit.h"
#include "engine/model/select.h"

static void take_from_value(struct fact *fact, const struct value *value)
{
    struct draft draft;
    struct fact *seen = draft_init(&draft);
    fact_from_value(seen, value);
    bool holds = fact->dtype && fact_compatible(fact, seen);
    if (seen->kind != VALUE_TENSOR) {
        /* A container's own items tell less than the model does, above all where it has none. */
        if (!fact->dtype || fact->kind != seen->kind)
            fact_copy(fact, seen);
        fact->rank = fact->kind == VALUE_MAP || fact->item_kind == VALUE_MAP ? 0 : RANK_UNKNOWN;
    } else if (fact->kind != VALUE_TENSOR || !fact_compatible(fact, seen)) {
        fact_copy(fact, seen);
    } else if (!holds || fact->rank == RANK_UNKNOWN) {
        fact->dtype = seen->dtype;
        if (fact->rank == RANK_UNKNOWN)
            fact_set_rank(fact, seen->rank);
    }
}

bool cut_declare(const struct facts *facts, const struct edge *edge, const struct value *value,
                 struct draft *draft)
{
    struct fact *fact = draft_init(draft);
    const struct fact *declared = edge->declared;
    fact_copy(fact, &facts->of[edge->id]);
    if (declared && !fact->dtype)
        fact_copy(fact, declared);
    if (value)
        take_from_value(fact, value);
    else if (declared && fact->rank == RANK_UNKNOWN && declared->rank != RANK_UNKNOWN)
        fact_set_rank(fact, declared->rank);
    for (int i = 0; declared && declared->rank == fact->rank && i < fact->rank; i++)
        if (!dim_known(fact->dims[i]) && !dim_text(fact->dims[i]) && dim_text(declared->dims[i]))
            fact->dims[i] = declared->dims[i];
    return fact->dtype && (fact->rank != RANK_UNKNOWN || fact->kind != VALUE_TENSOR);
}

/* Takes the one of that name out of the list; or NULL. */
static Onnx__ValueInfoProto *take_info(Onnx__ValueInfoProto **infos, size_t *count,
                                       const char *name)
{
    Onnx__ValueInfoProto *found = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++)
        if (infos[i]->name && strcmp(infos[i]->name, name) == 0)
            found = infos[i];
        else
            infos[kept++] = infos[i];
    *count = kept;
    return found;
}

/* Moves the declarations of the ports out of `old` and value_info, into a list that also has room
 * for the rest of `old`. */
static Onnx__ValueInfoProto **declare_ports(struct edit *edit, const struct port *ports, int count,
                                            Onnx__ValueInfoProto **old, size_t *old_count)
{
    Onnx__GraphProto *graph = edit->proto->graph;
    Onnx__ValueInfoProto **infos =
        ARENA_NEW(edit->arena, Onnx__ValueInfoProto *, (size_t)count + *old_count);
    for (int i = 0; infos && i < count; i++) {
        const char *name = ports[i].edge->name;
        take_info(graph->value_info, &graph->n_value_info, name);
        if (!(infos[i] = take_info(old, old_count, name)))
            infos[i] = value_info_new(edit->arena, name, ports[i].fact);
    }
    return infos;
}

struct model *cut_outputs(const struct facts *facts, const struct port *ports, int count, bool adds,
                          struct error *error)
{
    struct edit edit;
    if (!edit_begin(&edit, facts, error))
        return NULL;
    Onnx__GraphProto *graph = edit.proto->graph;
    for (int i = 0; adds && i < count; i++)
        if (ports[i].edge->is_output)
            edit_refuse(&edit, "\"%s\" is an output already", ports[i].edge->name);
    Onnx__ValueInfoProto **outputs =
        declare_ports(&edit, ports, count, graph->output, &graph->n_output);
    size_t kept = adds ? graph->n_output : 0;
    if (outputs) {
        memmove((void *)(outputs + kept), (void *)outputs, (size_t)count * sizeof *outputs);
        for (size_t i = 0; i < kept; i++)
            outputs[i] = graph->output[i];
        graph->output = outputs;
        graph->n_output = kept + (size_t)count;
    }
    edit.dropping = adds ? DROP_NEWLY_DEAD : DROP_DEAD_INPUTS;
    return edit_finish(&edit);
}

struct model *cut_inputs(const struct facts *facts, const struct port *ports, int count,
                         struct error *error)
{
    struct edit edit;
    if (!edit_begin(&edit, facts, error))
        return NULL;
    Onnx__GraphProto *graph = edit.proto->graph;
    for (int i = 0; i < count; i++) {
        const struct edge *edge = ports[i].edge;
        /* The producer stays for now, since its other outputs may be needed. */
        if (edge->producer)
            edit_node(&edit, edge->producer)->output[edge->index] =
                (char *)edit_new_name(&edit, "%s_unused", edge->name);
        else if (edge->weight)
            edit_remove_weight(&edit, edge);
    }
    Onnx__ValueInfoProto **inputs =
        declare_ports(&edit, ports, count, graph->input, &graph->n_input);
    if (inputs) {
        for (size_t i = 0; i < graph->n_input; i++)
            inputs[(size_t)count + i] = graph->input[i];
        graph->input = inputs;
        graph->n_input += (size_t)count;
    }
    edit.dropping = DROP_DEAD_INPUTS;
    return edit_finish(&edit);
}

static bool is_read_outside(const struct edge *edge, const bool *chosen)
{
    for (int i = 0; i < edge->reader_count; i++)
        if (!chosen[edge->readers[i]->id])
            return true;
    return edge->is_output || !edge->reader_count;
}

/* Runtimes treat constants in their own ways, so what was one stays one. */
bool cut_around(const struct program *program, const struct graph *graph, const bool *chosen,
                struct arena *arena, struct excerpt *excerpt)
{
    size_t most = program->model->edges.count;
    const struct node **nodes = ARENA_NEW(arena, const struct node *, graph->node_count);
    const struct edge **weights = ARENA_NEW(arena, const struct edge *, most);
    struct port *inputs = ARENA_NEW(arena, struct port, most),
                *outputs = ARENA_NEW(arena, struct port, graph->edge_count);
    bool *seen = ARENA_NEW(arena, bool, most);
    if (arena->failed)
        return false;
    *excerpt = (struct excerpt){ .model = program->model,
                                 .nodes = nodes,
                                 .inputs = inputs,
                                 .outputs = outputs,
                                 .weights = weights };
    for (int schedule_index = 0; schedule_index < graph->node_count; schedule_index++) {
        const struct node *node = graph->schedule[schedule_index];
        if (!chosen[node->id])
            continue;
        nodes[excerpt->node_count++] = node;
        for (int i = 0; i < node->need_count; i++) {
            const struct edge *edge = node->needs[i];
            if (seen[edge->id] || (edge->producer && chosen[edge->producer->id]))
                continue;
            seen[edge->id] = true;
            if (edge->weight || program_has(program, edge->producer, TRAIT_CONSTANT))
                weights[excerpt->weight_count++] = edge;
            else
                inputs[excerpt->input_count++].edge = edge;
        }
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i] && is_read_outside(node->outputs[i], chosen))
                outputs[excerpt->output_count++].edge = node->outputs[i];
    }
    return true;
}

const struct edge *scope_last_tensor(const struct facts *facts, const char *pattern)
{
    const struct graph *graph = facts->program->model->graph;
    for (int i = graph->node_count - 1; i >= 0; i--) {
        const struct node *node = graph->schedule[i];
        if (facts->varies[node->id] && node->output_count && node->outputs[0] &&
            select_matches_node(pattern, node))
            return node->outputs[0];
    }
    return NULL;
}
