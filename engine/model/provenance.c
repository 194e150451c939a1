/* Where a node came from: its module and its line of Python, as PyTorch's exporters record them. */
#include <stdlib.h>
#include <string.h>

#include "engine/model/build.h"

static const char *metadata(const Onnx__NodeProto *proto, const char *key)
{
    for (size_t i = 0; i < proto->n_metadata_props; i++)
        if (strcmp(or_empty(proto->metadata_props[i]->key), key) == 0)
            return proto->metadata_props[i]->value;
    return NULL;
}

/* ": Net/layer1: Sequential/layer1.0: Block/add: aten.add" is in layer1.0. */
static const char *scope_from_namespace(struct arena *arena, const char *path)
{
    const char *end = strrchr(path, '/'), *start = end;
    while (start && start > path && start[-1] != '/')
        start--;
    if (!end || text_starts_with(start, "_empty_nn_module_stack")) /* the exporter's "none" */
        return "";
    return arena_string(arena, start, strcspn(start, ":/"));
}

/* The exporter's optimiser makes nodes such as node_Conv_12, and some versions give them no
 * namespace. One that reads layer1.0.conv1.weight is in layer1.0.conv1. */
static const char *scope_from_weights(struct arena *arena, const struct node *node)
{
    for (int i = 1; i < node->input_count; i++) {
        const char *name = node->inputs[i] ? node->inputs[i]->name : "";
        const char *end = strstr(name, ".weight");
        if ((end = end ? end : strstr(name, ".bias")))
            return arena_string(arena, name, (size_t)(end - name));
    }
    return "";
}

/* "/layer1/layer1.0/conv1/Conv" is in layer1.0.conv1: a list's item repeats the list's name. */
static const char *scope_from_name(struct arena *arena, const char *name)
{
    const char *end = strrchr(name, '/');
    char *scope = end ? arena_alloc(arena, (size_t)(end - name) + 1, 1) : NULL;
    if (!scope)
        return "";
    size_t used = 0, previous = 0; /* the length of the part before */
    for (const char *part = name; part < end;) {
        size_t length = strcspn(part, "/");
        bool repeats = previous && length > previous && part[previous] == '.' &&
                       memcmp(part, scope + used - previous, previous) == 0;
        if (repeats)
            used -= previous;
        else if (used && length)
            scope[used++] = '.';
        memcpy(scope + used, part, length);
        used += length;
        previous = length ? length : previous;
        part += length + 1;
    }
    return scope;
}

/* An environment is often named torch too, so that word alone does not tell. */
static bool is_framework(const char *path, size_t length)
{
    static const char installed[] = "-packages/torch/", modules[] = "/torch/nn/";
    return memmem(path, length, installed, strlen(installed)) ||
           memmem(path, length, modules, strlen(modules));
}

static void set_source(struct arena *arena, struct node *node, const char *path, size_t length,
                       long line)
{
    const char *slash = memrchr(path, '/', length), *base = slash ? slash + 1 : path;
    node->source = arena_printf(arena, "%.*s:%ld", (int)(path + length - base), base, line);
}

/* A Python traceback, outermost call first. The last frame outside PyTorch is the user's. */
static void source_from_traceback(struct arena *arena, struct node *node, const char *trace)
{
    static const char opening[] = "File \"", middle[] = "\", line ";
    const char *best = NULL;
    for (const char *at = trace; (at = strstr(at, opening));) {
        at += strlen(opening);
        size_t length = strcspn(at, "\"\n");
        if (text_starts_with(at + length, middle) && (!best || !is_framework(at, length)))
            best = at;
    }
    if (!best)
        return;
    size_t length = strcspn(best, "\"");
    set_source(arena, node, best, length, strtol(best + length + strlen(middle), NULL, 10));
    const char *code = best + strcspn(best, "\n");
    code += strspn(code, "\n ");
    if (*code && !text_starts_with(code, opening))
        node->code = arena_string(arena, code, strcspn(code, "\n"));
}

/* The older exporter's "path.py(102): forward" lines, innermost call first. */
static void source_from_doc(struct arena *arena, struct node *node, const char *doc)
{
    for (const char *line = doc; *line && !node->source; line += *line == '\n') {
        size_t length = strcspn(line, "\n");
        const char *mark = memmem(line, length, ".py(", 4);
        if (mark && !is_framework(line, length))
            set_source(arena, node, line, (size_t)(mark + 3 - line), strtol(mark + 4, NULL, 10));
        line += length;
    }
}

void build_provenance(struct arena *arena, struct node *node)
{
    const char *path = metadata(node->proto, "namespace");
    node->scope =
        or_empty(path ? scope_from_namespace(arena, path) : scope_from_name(arena, node->name));
    if (!path && !*node->scope && text_starts_with(node->name, "node_"))
        node->scope = or_empty(scope_from_weights(arena, node));
    const char *trace = metadata(node->proto, "pkg.torch.onnx.stack_trace");
    if (trace)
        source_from_traceback(arena, node, trace);
    else
        source_from_doc(arena, node, or_empty(node->proto->doc_string));
}
