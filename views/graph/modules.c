/* The tree of modules, from the nodes' scopes. */
#include "views/graph/modules.h"

#include <stdlib.h>
#include <string.h>

enum { DEEPEST_MODULE = 24 };

int node_by_schedule(const void *a, const void *b)
{
    return (*(const struct node *const *)a)->schedule_index -
           (*(const struct node *const *)b)->schedule_index;
}

bool modules_init(struct modules *modules, const struct facts *facts, struct arena *arena)
{
    size_t count = facts->program->model->nodes.count + 1;
    *modules = (struct modules){ .facts = facts,
                                 .root = { .path = "" },
                                 .of_node = calloc(count, sizeof(struct module *)),
                                 .places = calloc(count, sizeof *modules->places),
                                 .arena = arena };
    return modules->of_node && modules->places;
}

void modules_free(struct modules *modules)
{
    table_free(&modules->by_path);
    free(modules->of_node);
    free(modules->places);
}

/* NULL means no memory. */
static const struct module *module_of_scope(struct modules *modules, const char *scope)
{
    const struct module *module = table_get(&modules->by_path, scope);
    if (module)
        return module;
    char *path = strdup(scope);
    module = path ? &modules->root : NULL;
    for (size_t end = 0; module && scope[end] && module->depth < DEEPEST_MODULE;) {
        end += 1 + strcspn(scope + end + 1, ".");
        path[end] = '\0';
        struct module *inner = table_get(&modules->by_path, path);
        if (!inner && (inner = ARENA_NEW(modules->arena, struct module, 1))) {
            *inner = (struct module){ arena_string(modules->arena, path, end), module,
                                      module->depth + 1, 0 };
            inner = inner->path && table_put(&modules->by_path, inner->path, inner) ? inner : NULL;
        }
        path[end] = scope[end];
        module = inner;
    }
    free(path);
    return module;
}

/* Either may be NULL, which stands for no opinion. */
static const struct module *common_module(const struct module *a, const struct module *b)
{
    while (a && b && a != b) {
        if (a->depth > b->depth)
            a = a->parent;
        else
            b = b->parent;
    }
    return a ? a : b;
}

/* Quantisers name their nodes after a weight, as in fc.bias_scale. This is the innermost module
 * around `inner` that such a name starts with, if that lies deeper than `usual`. */
static const struct module *module_in_name(const struct node *node, const struct module *inner,
                                           const struct module *usual)
{
    for (; inner->depth > usual->depth; inner = inner->parent)
        if (text_starts_with(node->name, inner->path) && node->name[strlen(inner->path)] == '.')
            return inner;
    return usual;
}

/* Optimisers and quantisers make nodes without a scope. So that those split no module, each goes
 * into the innermost one that holds the scoped nodes before and after it in the flow of data. */
bool modules_assign(struct modules *modules, const struct node *const *nodes, int count)
{
    const struct module **of_node = modules->of_node;
    const struct module **after =
        count ? calloc((size_t)nodes[0]->graph->node_count, sizeof(struct module *)) : NULL;
    bool ok = after || !count;
    for (int i = 0; ok && i < count; i++) {
        const struct node *node = nodes[i];
        const struct module *module = NULL;
        for (int need = 0; !*node->scope && need < node->need_count; need++)
            if (node_source(node, need))
                module = common_module(module, of_node[node_source(node, need)->id]);
        of_node[node->id] = *node->scope ? module_of_scope(modules, node->scope)
                            : module     ? module
                                         : &modules->root;
        ok = of_node[node->id] != NULL;
    }
    for (int i = count; ok && i-- > 0;) {
        const struct node *node = nodes[i];
        const struct module *next = *node->scope         ? of_node[node->id]
                                    : after[node->index] ? after[node->index]
                                                         : &modules->root;
        of_node[node->id] = module_in_name(node, next, common_module(of_node[node->id], next));
        for (int need = 0; need < node->need_count; need++) {
            const struct node *source = node_source(node, need);
            if (source)
                after[source->index] = common_module(after[source->index], next);
        }
    }
    free(after);
    return ok;
}

const struct module *modules_around(const struct modules *modules, const struct node *const *nodes,
                                    int count)
{
    const struct module *module = modules->of_node[nodes[0]->id];
    for (int i = 1; i < count; i++)
        module = common_module(module, modules->of_node[nodes[i]->id]);
    return module;
}

const struct module *modules_inside(const struct modules *modules, const struct module *outer,
                                    const struct node *node)
{
    const struct module *module = modules->of_node[node->id];
    while (module->depth > outer->depth + 1)
        module = module->parent;
    return module == outer ? NULL : module;
}
