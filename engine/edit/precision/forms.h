/* The names under which a float tensor can be read in a converted model. A form that is not there
 * yet is made when it is first asked for, once for all its readers. */
#ifndef ENGINE_EDIT_PRECISION_FORMS_H
#define ENGINE_EDIT_PRECISION_FORMS_H

#include "engine/edit/edit.h"
#include "engine/infer/conversion.h"

struct edge_forms {
    bool is_converted; /* it is made or stored in the precision */
    const char *own, *converted, *rounded;
};

struct forms {
    struct edit edit;
    struct conversion conversion;
    const struct machine *machine;
    struct edge_forms *of; /* by edge id */
};

static inline enum dtype forms_own_type(const struct forms *forms, const struct edge *edge)
{
    return forms->conversion.facts->of[edge->id].dtype;
}

static inline bool forms_is_converted(const struct forms *forms, const struct edge *edge)
{
    return edge && forms->of[edge->id].is_converted;
}

/* The name to read it by. For what is no float tensor, that is its own. */
const char *forms_read(struct forms *forms, const struct edge *edge, enum reading reading);

/* Says that a node's output or a subgraph's input is now in the precision. With `needs_cast`, its
 * node still makes another type. An output of the model keeps its name and its type. */
void forms_define_converted(struct forms *forms, const struct edge *edge, bool needs_cast);

/* Stores a weight or a Constant's value in the precision alone. */
void forms_convert_stored(struct forms *forms, const struct edge *edge);

/* A constant in the precision, clamped; or NULL. It is the caller's to release. */
struct value *forms_clamp(struct forms *forms, const struct value *value);

#endif
