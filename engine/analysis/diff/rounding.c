#include "engine/analysis/diff/rounding.h"

#include "engine/analysis/diff/half_sums.h"
#include "engine/analysis/diff/span.h"
#include "engine/base/random.h"

/* An error that falls to a tenth is explained, though it may be over tolerance still: two runs that
 * round alike fall out of step wherever a sum's order moves a number across a rounding boundary. */
#define EXPLAINED_DB 20
#define SAME_DB 120 /* but for the last bits of a float32 */

static bool is_float32(const struct value *value)
{
    return value && value->kind == VALUE_TENSOR && value->dtype == DTYPE_F32;
}

static struct value *copy_of(const struct trial *trial, const struct value *tensor,
                             struct arena *arena, struct error *error)
{
    return value_lend(arena,
                      tensor_from(trial->runtime->machine->pool, tensor->dtype, &tensor->shape,
                                  tensor->data, error),
                      error);
}

static bool multiplies(const struct trial *trial, const struct node *node)
{
    const struct op_def *def = trial->runtime->program->ops[node->id].def;
    return def && def->cost && node->input_count > 1;
}

/* How a processor shortens the float32 factors of a product. */
struct shortening {
    int dropped; /* bits of the 23 */
    enum { TIES_AWAY, TIES_EVEN, CUT_OFF } rule;
};

static void shorten(struct value *tensor, const struct shortening *how)
{
    uint32_t unit = UINT32_C(1) << how->dropped, *bits = tensor->data;
    for (int64_t i = 0; i < tensor->count; i++) {
        bool finite = (bits[i] & 0x7f800000) != 0x7f800000, odd = bits[i] & unit;
        uint32_t push = how->rule == CUT_OFF ? 0 : unit / 2 - (how->rule == TIES_EVEN && !odd);
        bits[i] = finite ? (bits[i] + push) & ~(unit - 1) : bits[i];
    }
}

static bool run_shortened(const struct variation *variation, const struct trial *trial,
                          const struct node *node, struct value **operands, struct value **outputs,
                          struct arena *arena, struct error *error)
{
    for (int i = 0; i < 2 && multiplies(trial, node); i++) {
        if (!is_float32(operands[i]))
            continue;
        if (!(operands[i] = copy_of(trial, operands[i], arena, error)))
            return false;
        shorten(operands[i], variation->context);
    }
    return trial_run_node(trial, node, operands, outputs, arena, error);
}

static bool run_half_sums(const struct variation *variation, const struct trial *trial,
                          const struct node *node, struct value **operands, struct value **outputs,
                          struct arena *arena, struct error *error)
{
    return trial_run_node(trial, node, operands, outputs, arena, error) &&
           (!node->output_count || !outputs[0] ||
            half_sums_redo(trial->runtime, node, operands, *(const int *)variation->context,
                           &outputs[0], arena, error));
}

/* What the suspects have, and so which experiments can tell anything. */
enum { HAS_FLOAT32 = 1, HAS_HALF = 2, HAS_PRODUCT = 4, IS_SHORT = 8 };

static unsigned survey(const struct trial *trial)
{
    enum { MOST_NODES_SUMMED = 4 }; /* for the time that it takes */
    const struct facts *facts = trial->runtime->facts;
    unsigned found = trial->nodes.count <= MOST_NODES_SUMMED ? IS_SHORT : 0;
    for (size_t i = 0; i < trial->nodes.count; i++) {
        const struct node *node = trial->nodes.items[i];
        found |= multiplies(trial, node) ? HAS_PRODUCT : 0;
        for (int j = 0; j < node->need_count + node->output_count; j++) {
            const struct edge *edge =
                j < node->need_count ? node->needs[j] : node->outputs[j - node->need_count];
            enum dtype dtype = edge ? facts->of[edge->id].dtype : DTYPE_BOOL;
            found |= dtype == DTYPE_F32 || !dtype                ? HAS_FLOAT32
                     : dtype == DTYPE_F16 || dtype == DTYPE_BF16 ? HAS_HALF
                                                                 : 0;
        }
    }
    return found;
}

#define GIVES_THEIRS ", we get its result"
#define IN_FLOAT32 \
    "the other side keeps float32 where the model says float16 or bfloat16, which hides " \
    "their rounding and overflow: in float32" GIVES_THEIRS
#define HALF_SUM \
    "the other side adds up in float16: with the sum rounded to float16 as it grows" GIVES_THEIRS
#define PRODUCTS(...) \
    { \
        .run = run_shortened, .context = &(struct shortening) \
        { \
            __VA_ARGS__ \
        } \
    }
#define SUMS(terms) \
    { \
        .run = run_half_sums, .context = &(int) \
        { \
            terms \
        } \
    }

static const struct {
    unsigned needs;
    struct variation variation;
    const char *message;
} experiments[] = {
    { HAS_FLOAT32 | HAS_PRODUCT, PRODUCTS(13, TIES_AWAY),
      "the other side multiplies in TF32, as NVIDIA's GPUs do by default: with the factors rounded "
      "to TF32" GIVES_THEIRS },
    { HAS_FLOAT32 | HAS_PRODUCT, PRODUCTS(13, CUT_OFF),
      "the other side multiplies in TF32, as NVIDIA's GPUs do by default: with the factors cut off "
      "to TF32" GIVES_THEIRS },
    { HAS_FLOAT32 | HAS_PRODUCT, PRODUCTS(16, TIES_EVEN),
      "the other side multiplies in bfloat16: with the factors rounded to bfloat16" GIVES_THEIRS },
    { HAS_HALF, { .precision = DTYPE_F32 }, IN_FLOAT32 },
    { HAS_FLOAT32,
      { .precision = DTYPE_F16 },
      "the other side computes in float16 where the model says float32: in float16" GIVES_THEIRS },
    { HAS_FLOAT32,
      { .precision = DTYPE_BF16 },
      "the other side computes in bfloat16 where the model says float32: in "
      "bfloat16" GIVES_THEIRS },
    { HAS_HALF | IS_SHORT, SUMS(1), HALF_SUM },
    { HAS_HALF | IS_SHORT, SUMS(8), HALF_SUM },
    { HAS_HALF | IS_SHORT, SUMS(16), HALF_SUM },
};

/* In decibels; -Inf where the experiment explains nothing. */
static double closeness(const struct comparison *tried, const struct comparison *plain)
{
    if (tried->agrees)
        return isnan(tried->sqnr_db) ? INFINITY : tried->sqnr_db;
    return tried->sqnr_db >= plain->sqnr_db + EXPLAINED_DB ? tried->sqnr_db : -INFINITY;
}

/* Whether a tensor has enough different numbers that a coarser rounding cannot come near all of
 * them by chance. */
static bool is_varied(const struct value *value)
{
    enum { ENOUGH = 4 };
    double seen[ENOUGH];
    int count = 0;
    if (!value_is_real(value))
        return true;
    for (int64_t i = 0; i < value->count && count < ENOUGH; i++) {
        int at = 0;
        seen[count] = tensor_f64(value, i);
        while (at < count && seen[at] != seen[count])
            at++;
        count += at == count && isfinite(seen[at]);
    }
    return count == ENOUGH;
}

/* A runtime may hand the next node the float32 that it has shown us rounded to float16. So this
 * starts from the model's inputs. */
static bool try_float32_throughout(const struct trial *trial, struct comparison *comparison,
                                   struct error *error)
{
    const struct model *model = trial->runtime->model;
    struct arena arena = { 0 };
    struct trial whole = *trial;
    const bool *known = ARENA_NEW(&arena, bool, model->edges.count);
    whole.given = ARENA_NEW(&arena, struct value *, model->edges.count);
    bool ok =
        ((known && whole.given &&
          span_find(&whole.nodes, trial->runtime->facts, trial->edge, known, true, &arena)) ||
         error_no_memory(error)) &&
        trial_compare(&whole, &(struct variation){ .precision = DTYPE_F32 }, comparison, error);
    arena_free(&arena);
    return ok;
}

bool rounding_find_cause(const struct trial *trial, struct cause *cause, struct error *error)
{
    struct comparison plain, tried;
    if (!trial_compare(trial, &(struct variation){ 0 }, &plain, error))
        return false;
    if (plain.agrees) /* the trial lacks something that the difference rests on */
        return true;
    unsigned has = survey(trial);
    double best = -INFINITY;
    for (size_t i = 0; i < COUNT_OF(experiments) && best < INFINITY; i++) {
        if ((has & experiments[i].needs) != experiments[i].needs)
            continue;
        if (!trial_compare(trial, &experiments[i].variation, &tried, error))
            return false;
        bool may_be_chance = (experiments[i].needs & HAS_FLOAT32) && tried.sqnr_db < SAME_DB &&
                             !is_varied(trial->other);
        if (!may_be_chance && closeness(&tried, &plain) > best) {
            best = closeness(&tried, &plain);
            *cause = (struct cause){ .kind = CAUSE_PRECISION, .message = experiments[i].message };
        }
    }
    if (best > -INFINITY || !(has & HAS_HALF))
        return true;
    if (!try_float32_throughout(trial, &tried, error))
        return false;
    if (closeness(&tried, &plain) > best)
        *cause = (struct cause){ .kind = CAUSE_PRECISION, .message = IN_FLOAT32 };
    return true;
}

bool rounding_explain(struct other_side *side, struct diff *diff, struct arena *arena,
                      struct text *notes, struct error *error)
{
    (void)arena;
    struct arena scratch = { 0 };
    struct trial trial;
    bool ok =
        diff->verdict != VERDICT_DIFFERS || (trial_open(&trial, side, diff, &scratch, error) &&
                                             rounding_find_cause(&trial, &diff->cause, error));
    arena_free(&scratch);
    return ok || trial_lacked_room(error, notes);
}

/* Moves float32 results by a few units in the last place, as another order of sums would. */
struct nudge {
    uint64_t seed;
    int direction;            /* of every element; 0 for a random one each */
    const struct node *first; /* whose integers are not those of our run */
};

static void nudge_tensor(struct value *tensor, const struct nudge *nudge, uint64_t seed)
{
    float *x = tensor->data;
    for (int64_t i = 0; i < tensor->count; i++) {
        int direction =
            nudge->direction ? nudge->direction : (int)(random_mix(seed, (uint64_t)i) % 3) - 1;
        if (x[i] != floorf(x[i])) /* whole numbers and masks are exact */
            x[i] += (float)direction * fabsf(x[i]) * 0x1p-22F;
    }
}

static bool changes_integers(const struct trial *trial, const struct edge *edge,
                             const struct value *made)
{
    struct value *ours = fetch_value(trial->runtime, trial->graph_run, edge, &(struct error){ 0 });
    bool changed = ours && !compare_across(made, ours, (struct tolerance){ 0 }, false).agrees;
    value_release(ours);
    return changed;
}

static bool run_nudged(const struct variation *variation, const struct trial *trial,
                       const struct node *node, struct value **operands, struct value **outputs,
                       struct arena *arena, struct error *error)
{
    struct nudge *nudge = variation->context;
    const struct op_def *def = trial->runtime->program->ops[node->id].def;
    if (!trial_run_node(trial, node, operands, outputs, arena, error))
        return false;
    for (int i = 0; i < node->output_count && trial->runtime->facts->varies[node->id]; i++) {
        if (!node->outputs[i] || !outputs[i] || !value_is_real(outputs[i]))
            continue;
        if (!dtype_is_float(outputs[i]->dtype) && !nudge->first &&
            changes_integers(trial, node->outputs[i], outputs[i]))
            nudge->first = node;
        if (!is_float32(outputs[i]) || def->moves || op_has(def, TRAIT_PASSES_ON | TRAIT_CASTS))
            continue;
        if (!(outputs[i] = copy_of(trial, outputs[i], arena, error)))
            return false;
        nudge_tensor(outputs[i], nudge, random_mix(nudge->seed, (uint64_t)node->id));
    }
    return true;
}

static bool makes_integers(const struct trial *trial)
{
    const struct facts *facts = trial->runtime->facts;
    for (size_t i = 0; i < trial->nodes.count; i++) {
        const struct node *node = trial->nodes.items[i];
        const struct edge *input = node->input_count ? node->inputs[0] : NULL;
        const struct edge *output = node->output_count ? node->outputs[0] : NULL;
        if (facts->varies[node->id] && input && output &&
            dtype_is_float(facts->of[input->id].dtype) &&
            !dtype_is_float(facts->of[output->id].dtype))
            return true;
    }
    return false;
}

/* A threshold is excused only by the other side's very result. The flips of a quantisation are too
 * many to meet, and are excused by their size. */
static bool excuses(const struct trial *trial, const struct node *first, const struct value *plain,
                    const struct value *nudged)
{
    enum { AS_FAR_DB = 4 };
    if (!first || !nudged)
        return false;
    struct tolerance without_step = trial->tolerance;
    without_step.atol = fmin(without_step.atol, tolerance_for(plain->dtype).atol);
    if (compare_across(trial->other, nudged, without_step, false).agrees)
        return true;
    return program_has(trial->runtime->program, first, TRAITS_OF_QUANTIZATION) &&
           compare_across(nudged, plain, trial->tolerance, false).sqnr_db <=
               compare_across(trial->other, plain, trial->tolerance, false).sqnr_db + AS_FAR_DB;
}

static bool find_amplifier(const struct trial *trial, const struct node **amplifier,
                           struct error *error)
{
    static const struct nudge nudges[] = {
        { .seed = 1 }, { .direction = 1 }, { .direction = -1 }, { .seed = 2 }
    };
    struct value *plain = NULL;
    bool ok = trial_run(trial, &(struct variation){ 0 }, &plain, error);
    for (size_t i = 0; ok && plain && !*amplifier && i < COUNT_OF(nudges); i++) {
        struct nudge nudge = nudges[i];
        struct value *nudged = NULL;
        ok = trial_run(trial, &(struct variation){ .run = run_nudged, .context = &nudge }, &nudged,
                       error);
        *amplifier = excuses(trial, nudge.first, plain, nudged) ? nudge.first : NULL;
        value_release(nudged);
    }
    value_release(plain);
    return ok;
}

bool rounding_find_amplifier(struct other_side *side, const struct diff *diff,
                             const struct node **amplifier, struct error *error)
{
    struct arena arena = { 0 };
    struct trial trial = { .runtime = side->debugger->runtime, .nodes = diff->suspects };
    *amplifier = NULL;
    bool ok = !makes_integers(&trial) || (trial_open(&trial, side, diff, &arena, error) &&
                                          find_amplifier(&trial, amplifier, error));
    arena_free(&arena);
    return ok || trial_lacked_room(error, NULL);
}
