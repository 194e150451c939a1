/* The steps that turn a ModelProto into a model. Only this folder and write/ use them.
 *
 * A step that returns false or NULL has set `error`, or else has run out of memory. */
#ifndef ENGINE_MODEL_BUILD_H
#define ENGINE_MODEL_BUILD_H

#include "engine/model/model.h"

/* It holds nothing yet. */
struct model *model_new(struct error *error);

bool build_model(struct model *model, struct error *error);

/* What a node and the function that it calls have in common. */
const char *function_key(struct arena *arena, const char *domain, const char *name,
                         const char *overload);

/* Refuses a model that is over the limits on size. `functions` are by their keys. */
bool build_check_extent(const Onnx__GraphProto *graph, const struct table *functions,
                        struct error *error);
bool build_refuse_extent(struct error *error, int limit, const char *things);

/* Fills in the nodes' needs and schedule indices, the edges' readers and the graph's schedule. */
bool build_links(struct model *model, struct graph *graph);

/* Fills in the node's scope and source from what its exporter left. */
void build_provenance(struct arena *arena, struct node *node);

/* All but graphs. `kind` is ATTRIBUTE_GRAPH where the caller has one to build. */
bool build_attribute(struct model *model, const Onnx__AttributeProto *proto,
                     struct attribute *attribute);

/* `name` is given to the axes that have none. */
const struct fact *build_type(struct arena *arena, const Onnx__TypeProto *proto, const char *name);

/* Replaces the message in `error` where the file is recognisably something other than a model. */
void explain_not_a_model(const struct file *file, struct error *error);
void explain_folder(const char *path, struct error *error);

static inline const char *or_empty(const char *string)
{
    return string ? string : "";
}

#endif
