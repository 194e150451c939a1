/* Beginning and ending an edit. */
#include "engine/edit/edit.h"

#include <stdlib.h>
#include <string.h>

#include "engine/edit/tidy.h"

struct facts *edit_infer(const struct model *model, struct error *error)
{
    struct program *program = program_new(model_retain(model), error);
    struct facts *facts = program ? facts_infer(program, &(struct assumptions){ 0 }, error) : NULL;
    program_release(program);
    return facts;
}

static void body_init(struct body *body, void *message)
{
    if (message_is(message, &onnx__graph_proto__descriptor)) {
        Onnx__GraphProto *graph = message;
        *body = (struct body){ .graph = graph,
                               .node_count = &graph->n_node,
                               .nodes = &graph->node,
                               .declaration_count = &graph->n_value_info,
                               .declarations = &graph->value_info };
    } else {
        Onnx__FunctionProto *function = message;
        *body = (struct body){ .function = function,
                               .node_count = &function->n_node,
                               .nodes = &function->node,
                               .declaration_count = &function->n_value_info,
                               .declarations = &function->value_info };
    }
}

static bool find_bodies(struct edit *edit)
{
    const struct model *model = edit->model;
    struct arena *scratch = &edit->scratch;
    struct table by_address = { 0 };
    edit->bodies = ARENA_NEW(scratch, struct body *, model->graphs.count);
    for (size_t i = 0; !scratch->failed && i < model->graphs.count; i++) {
        const struct graph *graph = model->graphs.items[i];
        struct label address = label_printf("%p", graph->proto);
        struct body *body = table_get(&by_address, address.text);
        if (!body && (body = ARENA_NEW(scratch, struct body, 1))) {
            const char *key = arena_printf(scratch, "%s", address.text);
            body_init(body, revision_copy_of(&edit->revision, graph->proto));
            body->removed = ARENA_NEW(scratch, bool, graph->node_count);
            scratch->failed |= !key || !table_put(&by_address, key, body);
        }
        if ((edit->bodies[i] = body))
            body->uses++;
    }
    table_free(&by_address);
    return !scratch->failed;
}

bool edit_begin(struct edit *edit, const struct facts *facts, struct error *error)
{
    *edit = (struct edit){ .model = facts->program->model, .facts = facts, .error = error };
    if (!revision_begin(&edit->revision, edit->model, error))
        return false;
    edit->proto = edit->revision.proto;
    edit->arena = edit->revision.arena;
    if (find_bodies(edit))
        return true;
    edit_abandon(edit);
    return error_no_memory(error);
}

/* Once for a body that several graphs share. */
static void close_body(struct body *body)
{
    free(body->additions.items);
    free(body->new_weights.items);
    *body = (struct body){ 0 };
}

void edit_abandon(struct edit *edit)
{
    for (size_t i = 0; edit->bodies && i < edit->model->graphs.count; i++)
        if (edit->bodies[i])
            close_body(edit->bodies[i]);
    table_free(&edit->names);
    arena_free(&edit->scratch);
    revision_abandon(&edit->revision);
}

bool edit_refuse(struct edit *edit, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!edit_failed(edit))
        error_vset(edit->error, ERROR_USAGE, format, arguments);
    va_end(arguments);
    return false;
}

Onnx__NodeProto *edit_node(const struct edit *edit, const struct node *node)
{
    return revision_copy_of(&edit->revision, node->proto);
}

static void take_name(struct edit *edit, const char *name)
{
    edit->arena->failed |= !table_put(&edit->names, name, name);
}

const char *edit_new_name(struct edit *edit, const char *format, ...)
{
    const struct model *model = edit->model;
    if (!edit->names.count) {
        take_name(edit, "");
        for (size_t i = 0; i < model->edges.count; i++)
            take_name(edit, model->edges.items[i]->name);
        for (size_t i = 0; i < model->nodes.count; i++)
            take_name(edit, model->nodes.items[i]->name);
    }
    va_list arguments;
    va_start(arguments, format);
    const char *stem = arena_vprintf(edit->arena, format, arguments), *name = stem;
    va_end(arguments);
    /* After a few tries it leaps, so that many names with one stem do not take quadratic time. */
    enum { MOST_IN_TURN = 9 };
    for (size_t number = 2; name && table_get(&edit->names, name); number++)
        name = arena_printf(edit->arena, "%s_%zu", stem,
                            number > MOST_IN_TURN ? number + edit->names.count : number);
    if (name)
        take_name(edit, name);
    return name;
}

static void append_all(struct edit *edit, size_t *count, void *list, const void *items,
                       size_t item_count)
{
    void **old, **longer = ARENA_NEW(edit->arena, void *, *count + item_count);
    if (!longer)
        return;
    memcpy((void *)&old, list, sizeof old);
    if (*count)
        memcpy((void *)longer, (void *)old, *count * sizeof *old);
    memcpy((void *)(longer + *count), items, item_count * sizeof *old);
    memcpy(list, (void *)&longer, sizeof longer);
    *count += item_count;
}

void edit_append(struct edit *edit, size_t *count, void *list, const void *item)
{
    if (item)
        append_all(edit, count, list, (const void *)&item, 1);
}

static int by_place(const void *a, const void *b)
{
    const struct addition *x = a, *y = b;
    return x->place != y->place ? (x->place > y->place) - (x->place < y->place)
                                : (x->order > y->order) - (x->order < y->order);
}

static void splice_nodes(struct edit *edit, struct body *body)
{
    size_t old_count = *body->node_count, count = 0, next = 0;
    const struct addition *additions = body->additions.items;
    Onnx__NodeProto **nodes =
        ARENA_NEW(edit->arena, Onnx__NodeProto *, old_count + body->additions.count);
    if (!nodes)
        return;
    if (body->additions.count)
        qsort(body->additions.items, body->additions.count, sizeof *additions, by_place);
    for (size_t i = 0; i <= old_count; i++) {
        for (; next < body->additions.count && additions[next].place <= 3 * i; next++)
            nodes[count++] = additions[next].node;
        if (i < old_count && !body->removed[i])
            nodes[count++] = (*body->nodes)[i];
    }
    *body->nodes = nodes;
    *body->node_count = count;
}

/* Moving a node is removing it, and adding it at the end. */
static void sort_nodes(struct edit *edit, const struct graph *graph)
{
    struct body *body = edit_body(edit, graph);
    for (int i = 0; i < graph->node_count; i++) {
        int index = graph->schedule[i]->index;
        struct addition moved = { spot_end(graph).place, (size_t)i, (*body->nodes)[index] };
        edit->arena->failed |= !body->removed[index] && !VECTOR_PUSH(&body->additions, moved);
        body->removed[index] = true;
    }
}

static struct model *finish(struct edit *edit, bool sorts)
{
    for (size_t i = 0; i < edit->model->graphs.count && !edit_failed(edit); i++) {
        struct body *body = edit->bodies[i];
        if (!body->nodes)
            continue;
        if (sorts)
            sort_nodes(edit, edit->model->graphs.items[i]);
        splice_nodes(edit, body);
        if (body->new_weights.count)
            append_all(edit, &body->graph->n_initializer, (void *)&body->graph->initializer,
                       (void *)body->new_weights.items, body->new_weights.count);
        close_body(body);
    }
    edit->arena->failed |= edit->scratch.failed;
    struct model *model = revision_finish(&edit->revision);
    edit_abandon(edit);
    return model;
}

struct model *edit_finish_as_is(struct edit *edit)
{
    return finish(edit, false);
}

struct model *edit_finish(struct edit *edit)
{
    bool sorts = edit->sorts;
    const struct facts *old_facts = edit->facts;
    enum dropping dropping = edit->dropping;
    struct error *error = edit->error;
    struct model *rough = edit_finish_as_is(edit), *model = NULL;
    struct facts *facts = rough ? edit_infer(rough, error) : NULL;
    struct edit tidying;
    struct model_match to_old;
    if (facts && edit_begin(&tidying, facts, error)) {
        if (model_match(&to_old, rough, old_facts->program->model, &tidying.scratch)) {
            follow_declarations(&tidying, &to_old, old_facts);
            drop_dead(&tidying, &to_old, dropping);
        }
        model = finish(&tidying, sorts);
    }
    facts_release(facts);
    model_close(rough);
    return model;
}
