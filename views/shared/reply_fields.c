#include "views/shared/reply_fields.h"

#include <math.h>

#include "engine/model/select.h"

static const struct reply *field_of(const struct reply *object, const char *key)
{
    return object && object->kind == REPLY_OBJECT ? reply_get(object, key) : NULL;
}

const struct reply *field_first(const struct reply *object, const char *key)
{
    const struct reply *field = field_of(object, key);
    return field && field->kind == REPLY_LIST ? field->first : NULL;
}

/* A tensor is given by its name, or as an object that has one. */
const char *field_text(const struct reply *object, const char *key)
{
    const struct reply *field = field_of(object, key);
    if (field && field->kind == REPLY_OBJECT)
        field = field_of(field, "name");
    return field && field->kind == REPLY_STRING ? field->string : "";
}

double field_number(const struct reply *object, const char *key)
{
    const struct reply *field = field_of(object, key);
    return !field                      ? NAN
           : field->kind == REPLY_INT  ? (double)field->integer
           : field->kind == REPLY_REAL ? field->real
                                       : NAN;
}

bool field_is_true(const struct reply *object, const char *key)
{
    const struct reply *field = field_of(object, key);
    return field && field->kind == REPLY_BOOL && field->integer;
}

const struct node *node_of_reply(const struct screen *screen, const struct reply *object)
{
    struct error error;
    const char *id = field_text(object, "id");
    return *id ? select_node(screen->snapshot->model, id, &error) : NULL;
}

const struct node *field_node(const struct screen *screen, const struct reply *object,
                              const char *key)
{
    return node_of_reply(screen, field_of(object, key));
}

struct target field_target(const struct screen *screen, const struct reply *object)
{
    const struct node *node = field_node(screen, object, "node");
    const char *name = field_text(object, "tensor");
    return (struct target){
        node, *name ? graph_find(node ? node->graph : screen->snapshot->model->graph, name) : NULL
    };
}

struct field field_of_node(struct sheet *sheet, const struct node *node)
{
    return (struct field){ .text = node
                                       ? arena_printf(&sheet->arena, "%s", label_node_id(node).text)
                                       : NULL,
                           .number = node ? node->id : -1 };
}

const struct edge *node_first_output(const struct node *node)
{
    for (int i = 0; node && i < node->output_count; i++)
        if (node->outputs[i])
            return node->outputs[i];
    return NULL;
}

const char *node_title(const struct node *node)
{
    const struct edge *output = node_first_output(node);
    return *node->name || !output ? node->name : output->name;
}

double field_imported_millis(const struct reply *row)
{
    double on_gpu = field_number(row, "imported_gpu_ms");
    return on_gpu > 0 ? on_gpu : field_number(row, "imported_ms");
}
