/* Nodes whose values come near the end of the range are kept whatever a trial shows, since other
 * inputs and other kernels may overflow where ours did not. If the goal is still missed, the others
 * are ranked by their own errors, halving finds how many of the worst are enough, and those that
 * turn out not to matter are given back. */
#include "engine/analysis/precision/half_search.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/analysis/precision/half_watch.h"

enum {
    MOST_GROUP_TRIALS = 40,
    MOST_SINGLE_TRIALS = 24,
    LIGHT_WEIGHT_BYTES = 64 << 10, /* as of a norm's scale */
};
#define LEAST_SHARE_CONVERTED 0.1 /* of the weights' bytes, for a set to be of any use */

struct suspect {
    int id;
    double noise, bytes;
};

struct search {
    struct half_trials *trials;
    const struct model *model;
    struct arena *arena;
    struct error *error;

    bool *candidates, *kept; /* by node id, as is the next */
    double *bytes;           /* of the large weights that it reads */
    struct suspect *suspects;
    int64_t suspect_count; /* the candidates that are not kept for their range */
    int64_t trials_due;

    bool *fallback; /* the first useful set that gave finite outputs; or NULL */
};

static bool would_change(const struct conversion *conversion, const struct edge *edge)
{
    return conversion_is_float(conversion->facts, edge) &&
           conversion->facts->of[edge->id].dtype != conversion->precision;
}

bool half_is_candidate(const struct conversion *conversion, const struct node *node)
{
    enum treatment treatment = conversion_treatment(conversion, node);
    bool changes = false;
    for (int i = 0; !node->subgraph_count && i < node->input_count; i++) {
        enum reading reading = conversion_reading(conversion, node, treatment, i);
        changes |= (reading == READ_CONVERTED || reading == READ_ROUNDED) &&
                   would_change(conversion, node->inputs[i]);
    }
    for (int i = 0; !node->subgraph_count && i < node->output_count; i++)
        changes |= (treatment == TREAT_CONVERTED || treatment == TREAT_CAST) &&
                   would_change(conversion, node->outputs[i]);
    return changes;
}

static void find_candidates(struct search *search)
{
    struct conversion conversion = half_trials_conversion(search->trials, NULL);
    for (size_t i = 0; i < search->model->nodes.count; i++) {
        const struct node *node = search->model->nodes.items[i];
        search->candidates[i] = half_is_candidate(&conversion, node);
        for (int j = 0; search->candidates[i] && j < node->input_count; j++)
            if (conversion_is_large_weight(conversion.facts, node->inputs[j]))
                search->bytes[i] += facts_bytes(conversion.facts, node->inputs[j]);
    }
}

/* Whether enough of what the range allows is converted. */
static bool is_useful(const struct search *search)
{
    double all = 0, converted = 0;
    bool any = false;
    for (int64_t i = 0; i < search->suspect_count; i++) {
        const struct suspect *suspect = &search->suspects[i];
        all += suspect->bytes;
        converted += search->kept[suspect->id] ? 0 : suspect->bytes;
        any |= !search->kept[suspect->id];
    }
    return any && converted >= LEAST_SHARE_CONVERTED * all;
}

static bool try_set(struct search *search, const bool *kept, bool *passes)
{
    struct half_trials *trials = search->trials;
    struct half_score score;
    debugger_progress(trials->debugger, trials->count,
                      max_i64(search->trials_due, trials->count + 1), "trial");
    if (!half_trials_emulate(trials, kept, &score, NULL, search->error))
        return false;
    *passes = score.passes;
    if (!search->fallback && score.sqnr_db > 0 && is_useful(search))
        search->fallback =
            arena_copy(search->arena, kept, search->model->nodes.count, sizeof *kept);
    return !search->arena->failed || error_no_memory(search->error);
}

static int by_noise(const void *first, const void *second)
{
    const struct suspect *a = first, *b = second;
    return a->noise != b->noise ? (a->noise < b->noise) - (a->noise > b->noise) : a->id - b->id;
}

static int latest_first(const void *first, const void *second)
{
    return ((const struct suspect *)second)->id - ((const struct suspect *)first)->id;
}

/* The largest weights first, and then the least noise. */
static int by_saving(const void *first, const void *second)
{
    const struct suspect *a = first, *b = second;
    return a->bytes != b->bytes ? (a->bytes < b->bytes) - (a->bytes > b->bytes) : by_noise(b, a);
}

/* A node that suffers from rounded operands needs those that make them kept too. */
static bool rank_suspects(struct search *search)
{
    double *noise = ARENA_NEW(search->arena, double, search->model->nodes.count);
    if (!noise)
        return error_no_memory(search->error);
    if (!half_watch_errors(search->trials, search->candidates, noise, search->error))
        return false;
    for (int64_t i = 0; i < search->suspect_count; i++) {
        struct suspect *suspect = &search->suspects[i];
        const struct node *node = search->model->nodes.items[suspect->id];
        suspect->noise = noise[node->id];
        for (int j = 0; j < node->output_count; j++)
            for (int k = 0; node->outputs[j] && k < node->outputs[j]->reader_count; k++)
                suspect->noise = fmax(suspect->noise, noise[node->outputs[j]->readers[k]->id] / 2);
    }
    qsort(search->suspects, (size_t)search->suspect_count, sizeof *search->suspects, by_noise);
    return true;
}

static void keep_suspects(struct search *search, int64_t begin, int64_t end, bool kept)
{
    for (int64_t i = begin; i < end; i++)
        search->kept[search->suspects[i].id] = kept;
}

/* Keeps the fewest of the worst with which a trial passes, or else all. */
static bool keep_worst(struct search *search, int64_t *count)
{
    int64_t too_few = 0, enough = search->suspect_count;
    while (enough - too_few > 1) {
        int64_t middle = (too_few + enough) / 2;
        bool passes;
        keep_suspects(search, 0, middle, true);
        keep_suspects(search, middle, search->suspect_count, false);
        if (!try_set(search, search->kept, &passes))
            return false;
        *(passes ? &enough : &too_few) = middle;
    }
    keep_suspects(search, 0, enough, true);
    keep_suspects(search, enough, search->suspect_count, false);
    *count = enough;
    return true;
}

/* Tries to give back each group of `size` of the first `*count` suspects while `*budget` lasts, and
 * moves those that it could behind the rest. */
static bool give_back(struct search *search, int64_t size, int64_t *count, int *budget)
{
    struct suspect *suspects = search->suspects;
    for (int64_t at = 0; at<*count && * budget> 0; at += size, --*budget) {
        int64_t end = min_i64(at + size, *count);
        bool passes;
        keep_suspects(search, at, end, false);
        if (!try_set(search, search->kept, &passes))
            return false;
        keep_suspects(search, at, end, !passes);
    }
    int64_t left = 0;
    for (int64_t i = 0; i < *count; i++) {
        struct suspect suspect = suspects[i];
        if (!search->kept[suspect.id])
            continue;
        suspects[i] = suspects[left];
        suspects[left++] = suspect;
    }
    *count = left;
    return true;
}

/* Ever shorter stretches of the graph, which need the fewest Casts, and then single nodes. */
static bool trim(struct search *search, int64_t *count)
{
    int budget = MOST_GROUP_TRIALS;
    qsort(search->suspects, (size_t)*count, sizeof *search->suspects, latest_first);
    for (int64_t size = (*count + 1) / 2; size > 1; size = (min_i64(size, *count) + 1) / 2)
        if (!give_back(search, size, count, &budget))
            return false;
    budget += MOST_SINGLE_TRIALS;
    qsort(search->suspects, (size_t)*count, sizeof *search->suspects, by_saving);
    return give_back(search, 1, count, &budget);
}

/* With `loose`, the patterns may take in nodes that cost little to keep. */
static bool describe(struct search *search, bool loose, struct node_patterns *patterns)
{
    const struct model *model = search->model;
    const struct program *program = search->trials->dry_run.runtime->program;
    enum node_role *roles = ARENA_NEW(search->arena, enum node_role, model->nodes.count);
    for (size_t i = 0; roles && i < model->nodes.count; i++) {
        const struct node *node = model->nodes.items[i];
        bool is_light = search->candidates[i] && !program->ops[i].def->cost &&
                        search->bytes[i] <= LIGHT_WEIGHT_BYTES;
        roles[i] = search->kept[i]                                 ? ROLE_NEEDED
                   : loose && is_light                             ? ROLE_SPARE
                   : search->candidates[i] || node->subgraph_count ? ROLE_FORBIDDEN
                                                                   : ROLE_INDIFFERENT;
    }
    return (roles && half_patterns_find(model, roles, search->arena, patterns)) ||
           error_no_memory(search->error);
}

static bool refuse(struct search *search)
{
    struct half_trials *trials = search->trials;
    const char *name = dtype_name(trials->precision);
    struct metrics *outputs =
        ARENA_NEW(search->arena, struct metrics, search->model->graph->output_count);
    struct half_score score = { .sqnr_db = -INFINITY };
    if (!outputs)
        return error_no_memory(search->error);
    if (search->fallback &&
        !half_trials_emulate(trials, search->fallback, &score, outputs, search->error))
        return false;
    if (!search->fallback || score.sqnr_db < 0)
        return error_fail(search->error, ERROR_USAGE,
                          "nothing was changed: no set of nodes was found that is worth having in "
                          "%s, at any tolerance%s",
                          name, trials->precision == DTYPE_F16 ? "; bf16 has a wider range" : "");
    int64_t count = 0;
    for (size_t i = 0; i < search->model->nodes.count; i++)
        count += search->fallback[i];
    /* Two digits, rounded up. */
    double step = pow(10, floor(log10(score.max_abs)) - 1);
    return error_fail(search->error, ERROR_USAGE,
                      "nothing was changed: the search met the tolerance only with next to nothing "
                      "in %s. With %s "
                      "kept, the outputs meet --sqnr %.0f, or --atol %.2g",
                      name, label_plural(count, "node").text, floor(score.sqnr_db),
                      (floor(score.max_abs / step) + 1) * step);
}

/* The patterns are what the user gets, so it is their nodes that must pass. */
static bool prove_patterns(struct search *search, struct node_patterns *patterns, bool *passes)
{
    size_t size = search->model->nodes.count * sizeof(bool);
    if (!describe(search, true, patterns))
        return false;
    if (*passes && memcmp(patterns->matched, search->kept, size) == 0)
        return true;
    return try_set(search, patterns->matched, passes) &&
           (*passes ||
            (describe(search, false, patterns) && try_set(search, patterns->matched, passes)));
}

bool half_search(struct half_trials *trials, struct arena *arena, struct half_choice *choice,
                 struct error *error)
{
    const struct model *model = trials->dry_run.runtime->model;
    size_t count = model->nodes.count;
    struct search search = { trials,
                             model,
                             arena,
                             error,
                             ARENA_NEW(arena, bool, count),
                             ARENA_NEW(arena, bool, count),
                             ARENA_NEW(arena, double, count),
                             ARENA_NEW(arena, struct suspect, count),
                             .trials_due = 2 };
    *choice = (struct half_choice){ 0 };
    if (arena->failed)
        return error_no_memory(error);
    find_candidates(&search);
    bool *ran = ARENA_NEW(arena, bool, count);
    if (!ran)
        return error_no_memory(error);
    if (!half_watch_ranges(trials, search.candidates, search.kept, ran, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        choice->for_range += search.kept[i];
        choice->unseen += search.candidates[i] && !ran[i];
        if (search.candidates[i] && ran[i] && !search.kept[i])
            search.suspects[search.suspect_count++] =
                (struct suspect){ (int)i, .bytes = search.bytes[i] };
    }
    bool passes;
    if (!try_set(&search, search.kept, &passes))
        return false;
    if (!passes) {
        search.trials_due += (int64_t)log2((double)search.suspect_count + 1) + MOST_GROUP_TRIALS +
                             MOST_SINGLE_TRIALS;
        if (!rank_suspects(&search) || !keep_worst(&search, &choice->for_accuracy) ||
            !trim(&search, &choice->for_accuracy))
            return false;
    }
    if (!is_useful(&search))
        return refuse(&search);
    return prove_patterns(&search, &choice->patterns, &passes) && (passes || refuse(&search));
}
