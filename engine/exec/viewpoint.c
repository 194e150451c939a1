#include "engine/exec/viewpoint.h"

#include <inttypes.h>
#include <string.h>

#include "engine/model/select.h"

#define OTHER "$other:"

static const struct graph *graph_of(const struct viewpoint *viewpoint)
{
    return viewpoint->graph_run ? viewpoint->graph_run->graph : viewpoint->runtime->model->graph;
}

/* Reads `prefix` and a number, which may be left out for 0. */
static bool is_numbered(const char *name, const char *prefix, int64_t *number)
{
    *number = 0;
    if (!text_starts_with(name, prefix))
        return false;
    name += strlen(prefix);
    return !*name || (*name >= '0' && *name <= '9' && text_to_int(name, number));
}

static bool is_of_node(const char *name)
{
    int64_t number;
    return is_numbered(name, "$in", &number) || is_numbered(name, "$out", &number);
}

static const struct edge *pick(const struct edge *const *edges, int count, int64_t number,
                               const char *owner, const char *noun, struct error *error)
{
    if (number < count && edges[number])
        return edges[number];
    error_set(error, ERROR_USAGE, "%s has no %s %" PRId64, owner, noun, number);
    return NULL;
}

/* As #5 and #3/body/#1 are, and #3/body/name is not. */
static bool is_node_id(const char *name)
{
    const char *last = strrchr(name, '#');
    return name[0] == '#' && last[1] && !last[1 + strspn(last + 1, "0123456789")];
}

/* The first output that the node has. */
static const struct edge *result_of(const struct node *node, struct error *error)
{
    for (int i = 0; node && i < node->output_count; i++)
        if (node->outputs[i])
            return node->outputs[i];
    if (node)
        error_set(error, ERROR_USAGE, "%s has no output", label_node(node).text);
    return NULL;
}

const struct edge *viewpoint_edge(const struct viewpoint *viewpoint, const char *name,
                                  struct error *error)
{
    const struct model *model = viewpoint->runtime->model;
    const struct graph *graph = model->graph;
    const struct node *node = viewpoint->node;
    int64_t number;
    if (is_node_id(name) && !select_has_edge(model, graph_of(viewpoint), name))
        return result_of(select_node(model, name, error), error);
    if (name[0] != '$' || select_has_edge(model, graph_of(viewpoint), name))
        return select_edge(model, graph_of(viewpoint), name, error);
    if (is_numbered(name, "$input", &number))
        return pick(graph->inputs, graph->input_count, number, "the model", "input", error);
    if (is_numbered(name, "$output", &number))
        return pick(graph->outputs, graph->output_count, number, "the model", "output", error);
    if (node && is_numbered(name, "$in", &number))
        return pick(node->inputs, node->input_count, number, label_node(node).text, "input", error);
    if (node && is_numbered(name, "$out", &number))
        return pick(node->outputs, node->output_count, number, label_node(node).text, "output",
                    error);
    if (is_of_node(name))
        error_set(error, ERROR_USAGE, "%s belongs to the node that just ran, and none has", name);
    else if (viewpoint->variables && variables_has(viewpoint->variables, name))
        error_set(error, ERROR_USAGE, "%s is a value of yours, and no tensor of the model", name);
    else
        error_set(error, ERROR_USAGE,
                  "there is no %s; there are $in0, $out, $input0, $output0, $iter, $pass and "
                  "$sample%s",
                  name,
                  viewpoint->variables
                      ? ", and `set $NAME = EXPR` makes a variable"
                      : ". A feed takes no variables, since going back evaluates it again");
    return NULL;
}

/* Whether the model or the run gives the name a meaning. */
static bool is_of_run(const struct viewpoint *viewpoint, const char *name)
{
    const struct model *model = viewpoint->runtime->model;
    int64_t number;
    name += text_starts_with(name, OTHER) ? strlen(OTHER) : 0;
    return select_has_edge(model, graph_of(viewpoint), name) || is_of_node(name) ||
           is_numbered(name, "$input", &number) || is_numbered(name, "$output", &number) ||
           strcmp(name, "$iter") == 0 || strcmp(name, "$pass") == 0 ||
           strcmp(name, "$sample") == 0 ||
           (is_node_id(name) && select_node(model, name, &(struct error){ 0 }));
}

static bool is_of_user(const struct viewpoint *viewpoint, const char *name)
{
    return viewpoint->variables && variables_has(viewpoint->variables, name) &&
           !is_of_run(viewpoint, name);
}

bool viewpoint_is_variable(const struct viewpoint *viewpoint, const char *name)
{
    return variables_is_name(name) && !is_of_run(viewpoint, name);
}

static bool has_name(void *context, const char *name)
{
    return is_of_run(context, name) || is_of_user(context, name);
}

static struct value *get_iteration(const struct viewpoint *viewpoint, struct error *error)
{
    const struct graph_run *at = graph_run_loop(viewpoint->graph_run);
    if (at)
        return tensor_from(viewpoint->runtime->machine->pool, DTYPE_I64, SHAPE_SCALAR,
                           &at->iteration, error);
    error_set(error, ERROR_USAGE, "$iter has a value only inside a loop");
    return NULL;
}

static struct value *get_sample(const struct runtime *runtime, struct error *error)
{
    if (runtime->inputs.sample >= 0)
        return tensor_from(runtime->machine->pool, DTYPE_I64, SHAPE_SCALAR, &runtime->inputs.sample,
                           error);
    error_set(error, ERROR_USAGE, "$sample has a value only while a sample is loaded");
    return NULL;
}

static struct value *get_name(void *context, const char *name, struct error *error)
{
    const struct viewpoint *viewpoint = context;
    if (is_of_user(viewpoint, name))
        return variables_get(viewpoint->variables, name, error);
    if (strcmp(name, "$iter") == 0)
        return get_iteration(viewpoint, error);
    if (strcmp(name, "$sample") == 0)
        return get_sample(viewpoint->runtime, error);
    if (strcmp(name, "$pass") == 0)
        return tensor_from(
            viewpoint->runtime->machine->pool, DTYPE_I64, SHAPE_SCALAR,
            &graph_run_of(viewpoint->graph_run, viewpoint->runtime->model->graph)->iteration,
            error);
    bool of_other = text_starts_with(name, OTHER);
    name += of_other ? strlen(OTHER) : 0;
    const struct edge *edge = viewpoint_edge(viewpoint, name, error);
    if (!edge)
        return NULL;
    bool of_node = viewpoint->node && is_of_node(name) && strcmp(edge->name, name) != 0;
    struct graph_run *graph_run = of_node ? viewpoint->node_graph_run : viewpoint->graph_run;
    struct other_values *other = viewpoint->runtime->other;
    if (!of_other)
        return fetch_in_place(viewpoint->runtime, graph_run, edge, error);
    if (other && other->is_current)
        return other->get(other, graph_run, edge, error);
    error_set(error, ERROR_USAGE, "$other needs a `diff` of this model with these inputs");
    return NULL;
}

struct expr_names viewpoint_names(const struct viewpoint *viewpoint)
{
    return (struct expr_names){ has_name, get_name, (void *)viewpoint };
}

struct value *viewpoint_evaluate(const struct viewpoint *viewpoint, const char *text,
                                 struct error *error)
{
    struct expr_names names = viewpoint_names(viewpoint);
    return expr_evaluate(text, &names, viewpoint->runtime->machine, error);
}

struct value *viewpoint_evaluate_in_place(const struct viewpoint *viewpoint, const char *text,
                                          struct error *error)
{
    struct expr_names names = viewpoint_names(viewpoint);
    return expr_evaluate_in_place(text, &names, viewpoint->runtime->machine, error);
}
