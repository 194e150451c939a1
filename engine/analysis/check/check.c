/* The weights' values, and the check as a whole. */
#include "engine/analysis/check/check.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/base/simd.h"
#include "engine/kernels/array/statistics.h"

SIMD_CLONES static int64_t count_subnormal(const struct value *tensor)
{
    int64_t count = 0, total = tensor->count;
    const uint32_t *narrow = tensor->data;
    const uint64_t *wide = tensor->data;
    for (int64_t i = 0; tensor->dtype == DTYPE_F32 && i < total; i++)
        count += (narrow[i] & 0x7fffffff) - 1 < 0x007fffff;
    for (int64_t i = 0; tensor->dtype == DTYPE_F64 && i < total; i++)
        count += (wide[i] & INT64_MAX) - 1 < (UINT64_C(1) << 52) - 1;
    return count;
}

/* A NaN that is only there to be chosen or compared with is meant. */
static const struct node *arithmetic_reader(const struct program *program, const struct edge *edge)
{
    for (int i = 0; i < edge->reader_count; i++) {
        const struct node *reader = edge->readers[i];
        const struct op_def *def = program->ops[reader->id].def;
        if (def && !def->moves && !reader->subgraph_count &&
            !op_has(def, TRAIT_CHOOSES | TRAIT_TESTS_EQUALITY | TRAIT_CASTS))
            return reader;
    }
    return NULL;
}

static const struct node *first_reader(const struct edge *edge)
{
    return edge->reader_count ? edge->readers[0] : NULL;
}

static void check_for_nan(struct runtime *runtime, const struct edge *edge,
                          const struct value *weight, struct findings *findings)
{
    if (!(statistics_nonfinite(runtime->machine, weight) & HAS_NAN))
        return;
    const struct node *reader = arithmetic_reader(runtime->program, edge);
    if (!reader && (weight->count == 1 || !edge->reader_count))
        return;
    int64_t first = 0;
    while (!isnan(tensor_f64(weight, first)))
        first++;
    findings_add(findings, FINDING_NAN, reader ? reader : edge->readers[0], edge,
                 "the weight \"%s\" holds NaN in %" PRId64 " of %s, the first at %s", edge->name,
                 statistics_of(runtime->machine, weight).nan,
                 label_plural(weight->count, "element").text,
                 label_position(&weight->shape, first).text);
}

static void report_subnormal(const struct edge *worst, int64_t count,
                             const struct place_list *affected, struct findings *findings)
{
    struct finding *finding = findings_add(
        findings, FINDING_SUBNORMAL, first_reader(worst), worst,
        "the weight \"%s\" has subnormal numbers in %" PRId64 " of %s%s. Some processors are many "
        "times slower on them, and setting them to 0 changes next to nothing",
        worst->name, count, label_plural(stored_count(worst->weight), "element").text,
        affected->count > 1
            ? label_printf(" (the worst of %" PRId64 " weights)", affected->count).text
            : "");
    for (const struct finding_place *place = affected->first; place; place = place->next)
        if (place->edge != worst)
            findings_add_other(findings, finding, place->node, place->edge);
}

/* Some faults of a tensor show only when it is read. */
static bool check_constants(struct runtime *runtime, struct findings *findings, struct error *error)
{
    for (size_t i = 0; i < runtime->model->nodes.count; i++) {
        const struct node *node = runtime->model->nodes.items[i];
        for (int j = 0; j < node->attribute_count && !runtime->facts->problems[i]; j++) {
            const struct attribute *attribute = &node->attributes[j];
            if (attribute->kind != ATTRIBUTE_TENSOR || attribute->tensor->problem)
                continue;
            struct value *value = stored_load(attribute->tensor, NULL, error);
            if (!value && (error->kind == ERROR_MEMORY || error->kind == ERROR_FILE))
                return false;
            if (!value)
                findings_add(findings, finding_code_for(error->kind), node,
                             node->output_count ? node->outputs[0] : NULL, "the attribute %s: %s",
                             attribute->name, error->message);
            value_release(value);
        }
    }
    return true;
}

/* Reads every weight, for NaN and subnormal numbers. False where that is interrupted or fails. */
static bool check_weights(struct runtime *runtime, struct findings *findings, struct error *error)
{
    const struct edge *worst = NULL;
    struct place_list affected = { 0 };
    int64_t most = 0;
    for (size_t i = 0; i < runtime->model->edges.count; i++) {
        const struct edge *edge = runtime->model->edges.items[i];
        if (!edge->weight || edge->weight->problem)
            continue;
        if (machine_cancelled(runtime->machine))
            return error_interrupted(error);
        struct value *weight = store_weight(&runtime->store, edge, error);
        if (!weight && (error->kind == ERROR_MEMORY || error->kind == ERROR_FILE))
            return false;
        if (!weight) {
            findings_add(findings, finding_code_for(error->kind), first_reader(edge), edge, "%s",
                         error->message);
            continue;
        }
        check_for_nan(runtime, edge, weight, findings);
        int64_t subnormal = count_subnormal(weight);
        if (subnormal)
            place_list_add(findings->arena, &affected, first_reader(edge), edge);
        worst = subnormal > most ? edge : worst;
        most = max_i64(most, subnormal);
        value_release(weight);
    }
    if (worst)
        report_subnormal(worst, most, &affected, findings);
    return true;
}

void check_statically(const struct facts *facts, struct findings *findings)
{
    check_structure(facts, findings);
    check_shapes(facts, findings);
    check_declarations(facts, findings);
    check_schemas(facts, findings);
    check_ir(facts->program->model, findings);
    check_training(facts, findings);
}

static bool conclude(struct findings *findings, struct error *error)
{
    findings_sort(findings);
    return !findings->arena->failed || error_no_memory(error);
}

bool check_without_weights(struct runtime *runtime, struct findings *findings, struct error *error)
{
    check_statically(runtime->facts, findings);
    return conclude(findings, error);
}

bool check_model(struct runtime *runtime, struct findings *findings, struct error *error)
{
    check_statically(runtime->facts, findings);
    return check_weights(runtime, findings, error) && check_constants(runtime, findings, error) &&
           check_shared_biases(runtime, findings, error) && conclude(findings, error);
}
