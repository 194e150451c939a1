#include "engine/ops/registry.h"

#include <string.h>

#include "engine/schema/schema.h"

#define FAMILY(name) extern const struct op_def name##_ops[];
#include "engine/ops/families.h"
#undef FAMILY

static const struct op_def *const families[] = {
#define FAMILY(name) name##_ops,
#include "engine/ops/families.h"
#undef FAMILY
};

static const struct opset newest[] = {
    { "", 29 },
    { DOMAIN_ML, 5 },
    { DOMAIN_MICROSOFT, 1 },
    { "ai.onnx.preview", 1 },
    { "ai.onnx.preview.training", 1 },
};

int registry_newest_opset(const char *domain)
{
    for (size_t i = 0; i < COUNT_OF(newest); i++)
        if (strcmp(newest[i].domain, domain) == 0)
            return newest[i].version;
    return 0;
}

const struct op_def *registry_next(struct registry_walk *walk)
{
    for (; walk->family < COUNT_OF(families); walk->family++, walk->row = 0)
        if (families[walk->family][walk->row].name)
            return &families[walk->family][walk->row++];
    return NULL;
}

static bool in_domain(const struct op_def *def, const char *domain)
{
    return strcmp(def->domain ? def->domain : "", domain) == 0;
}

const struct op_def *registry_find(const struct node *node)
{
    if (node->is_call)
        return &call_op;
    int opset = schema_opset(node);
    const struct op_def *best = NULL;
    struct registry_walk walk = { 0 };
    for (const struct op_def *def; (def = registry_next(&walk));)
        if (def->name[0] == node->op[0] && strcmp(def->name, node->op) == 0 &&
            in_domain(def, node->domain) && def->since <= opset &&
            (!best || def->since > best->since))
            best = def;
    return best;
}

void registry_explain_missing(const struct node *node, struct error *error)
{
    struct nearest nearest = { .wanted = node->op };
    const struct op_def *oldest = NULL, *elsewhere = NULL;
    struct registry_walk walk = { 0 };
    for (const struct op_def *def; (def = registry_next(&walk));) {
        bool named = strcmp(def->name, node->op) == 0;
        if (named && in_domain(def, node->domain))
            oldest = !oldest || def->since < oldest->since ? def : oldest;
        else if (named)
            elsewhere = def;
        else if (in_domain(def, node->domain))
            nearest_offer(&nearest, def->name);
    }

    const char *domain = domain_name(node->domain);
    if (strcmp(node->domain, DOMAIN_MICROSOFT ".nchwc") == 0) {
        error_set(error, ERROR_UNSUPPORTED,
                  "%s of the domain %s has a layout for the processor that optimised the model; "
                  "save the model at ONNX Runtime's extended level (ORT_ENABLE_EXTENDED)",
                  node->op, domain);
    } else if (oldest) {
        error_set(error, ERROR_UNSUPPORTED, "%s came with opset %d of %s, and the model imports %d",
                  node->op, oldest->since, domain, node->opset);
    } else {
        error_set(error, ERROR_UNSUPPORTED, "there is no implementation of %s in the domain %s",
                  node->op, domain);
        if (elsewhere)
            error_append(error, "; there is one in %s",
                         elsewhere->domain ? elsewhere->domain : "ai.onnx");
        else if (nearest.distance <= 1)
            nearest_suggest(&nearest, error);
    }
}
