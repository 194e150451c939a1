#include "engine/analysis/runtime/missing_kernel.h"

static enum dtype type_of(const struct search *search, const struct edge *edge)
{
    return edge ? search->runtime->facts->of[edge->id].dtype : DTYPE_UNKNOWN;
}

/* An input of that type, and rather one that is computed than a constant; or NULL. */
static const struct edge *input_of_type(const struct search *search, const struct node *node,
                                        enum dtype dtype)
{
    const struct edge *found = NULL;
    int first = program_has(search->runtime->program, node, TRAIT_CHOOSES) ? 1 : 0;
    for (int i = first; i < node->input_count; i++)
        if (type_of(search, node->inputs[i]) == dtype &&
            (!found || (!facts_edge_varies(search->runtime->facts, found) &&
                        facts_edge_varies(search->runtime->facts, node->inputs[i]))))
            found = node->inputs[i];
    return found;
}

static void add_origin(const struct search *search, const struct node *node, enum dtype dtype,
                       struct text *text)
{
    const struct edge *edge = input_of_type(search, node, dtype), *before;
    for (size_t steps = search->runtime->model->nodes.count;
         steps && edge && edge->producer && (before = input_of_type(search, edge->producer, dtype));
         steps--)
        edge = before;
    if (!edge)
        return;
    text_printf(text, "\nthe %s comes from ", dtype_name(dtype));
    if (edge->producer)
        text_add(text, label_node(edge->producer).text);
    else
        text_printf(text, "the %s \"%s\"", edge->weight ? "weight" : "input", edge->name);
}

static bool loads_retyped(struct search *search, const struct fault *fault, enum dtype from,
                          enum dtype to, bool *loads)
{
    struct piece_request request = { .runtime = search->runtime,
                                     .graph_run = search->root,
                                     .nodes = fault->nodes,
                                     .from = from,
                                     .to = to };
    struct piece piece;
    struct outcome outcome = { .kind = OUTCOME_UNTRIED };
    bool ok = piece_make(&piece, &request, search->error)
                  ? backend_trial_run(&fault->backend, &piece.trial, &outcome, search->error)
                  : !error_is_circumstance(search->error);
    piece_free(&piece);
    *loads = outcome.kind == OUTCOME_AGREES;
    return ok;
}

/* Tries each of the node's types in turn as a usual one. `*to` stays 0 where none helps. */
static bool find_type(struct search *search, const struct fault *fault, enum dtype *from,
                      enum dtype *to)
{
    static const enum dtype usual[] = { DTYPE_I64, DTYPE_I32, DTYPE_U8, DTYPE_F32 };
    const struct node *node = fault->nodes.items[0];
    uint32_t tried = 1;
    for (int i = 0; i < node->input_count; i++) {
        enum dtype dtype = type_of(search, node->inputs[i]);
        bool integer = dtype_is_integer(dtype), loads = false;
        for (size_t j = integer ? 0 : COUNT_OF(usual) - 1;
             !dtype_in(dtype, tried) && j < COUNT_OF(usual); j++) {
            if (usual[j] != dtype && !loads_retyped(search, fault, dtype, usual[j], &loads))
                return false;
            if (loads) {
                *from = dtype;
                *to = usual[j];
                return true;
            }
        }
        tried |= UINT32_C(1) << dtype;
    }
    return true;
}

bool missing_kernel_explain(struct search *search, const struct fault *fault)
{
    const struct node *node = fault->nodes.count == 1 ? fault->nodes.items[0] : NULL;
    enum dtype from = DTYPE_UNKNOWN, to = DTYPE_UNKNOWN;
    if (node && !fault->outcome.loaded && !find_type(search, fault, &from, &to))
        return false;
    struct text text = { 0 };
    text_printf(&text, "%s has no kernel for %s", fault->backend.kind->title,
                node ? node->op : "one of the nodes");
    if (node)
        text_printf(&text, " (%s, opset %d)", domain_name(node->domain), node->opset);
    for (int i = 0; node && !to && i < node->input_count; i++)
        text_printf(&text, "%s%s", i ? ", " : " with inputs of ",
                    node->inputs[i] ? dtype_name(type_of(search, node->inputs[i])) : "nothing");
    if (to)
        text_printf(&text, " on %s, and has one for %s", dtype_name(from), dtype_name(to));
    else if (node && node->output_count)
        from = type_of(search, node->outputs[0]);
    if (node && from && (to || from != DTYPE_F32))
        add_origin(search, node, from, &text);
    if (node && *node->domain && !search->runtime->program->ops[node->id].def)
        text_add(&text, "\nif it is a custom operator, --custom-ops takes its library");
    struct cause *cause = &search->diff->cause;
    *cause = (struct cause){ .kind = CAUSE_MISSING_KERNEL,
                             .message = arena_printf(search->arena, "%s", text_string(&text)) };
    bool ok = (cause->message && !text.failed) || error_no_memory(search->error);
    text_free(&text);
    return ok;
}
