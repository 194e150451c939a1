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

/* Reads every weight, for NaN and subnormal numbers. False where that is interrupted or fails. */
static bool check_weights(struct runtime *runtime, struct findings *findings, struct error *error)
{
    const struct edge *worst = NULL;
    int64_t most = 0, affected = 0;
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
            findings_add(findings, finding_code_for(error->kind),
                         edge->reader_count ? edge->readers[0] : NULL, edge, "%s", error->message);
            continue;
        }
        check_for_nan(runtime, edge, weight, findings);
        int64_t subnormal = count_subnormal(weight);
        affected += subnormal > 0;
        worst = subnormal > most ? edge : worst;
        most = max_i64(most, subnormal);
        value_release(weight);
    }
    if (worst)
        findings_add(
            findings, FINDING_SUBNORMAL, worst->reader_count ? worst->readers[0] : NULL, worst,
            "the weight \"%s\" has subnormal numbers in %" PRId64
            " of %s%s. Some processors are many times "
            "slower on them, and setting them to 0 changes next to nothing",
            worst->name, most, label_plural(stored_count(worst->weight), "element").text,
            affected > 1 ? label_printf(" (the worst of %" PRId64 " weights)", affected).text : "");
    return true;
}

bool check_model(struct runtime *runtime, struct findings *findings, struct error *error)
{
    check_structure(runtime->facts, findings);
    check_shapes(runtime->facts, findings);
    if (!check_weights(runtime, findings, error))
        return false;
    findings_sort(findings);
    return !findings->arena->failed || error_no_memory(error);
}
