/* TreeEnsemble, TreeEnsembleClassifier and TreeEnsembleRegressor. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/ops/ml/forest.h"

enum {
    LANES = 8,       /* rows that go down a tree together, so that their loads overlap */
    TILE_ROWS = 512, /* rows that see one tree while it is in the cache */
};

struct walk {
    const struct forest *forest;
    const struct machine *machine;
    const double *rows;
    int64_t features;
    double *scores;
    bool *voted; /* for each score, under MIN and MAX; otherwise NULL */
    struct value *labels;
};

static void descend(const struct tree_node *nodes, const double *const *rows, int32_t *at)
{
    for (int32_t moved = 1; moved;) {
        moved = 0;
        for (int lane = 0; lane < LANES; lane++) {
            const struct tree_node *node = &nodes[at[lane]];
            double x = rows[lane][node->feature];
            int outcome = (x <= node->threshold) + 2 * (x >= node->threshold);
            int32_t next = node->next[node->holds >> outcome & 1];
            moved |= next ^ at[lane];
            at[lane] = next;
        }
    }
}

static void count_votes(const struct walk *walk, int64_t row, int32_t leaf)
{
    const struct forest *forest = walk->forest;
    for (int32_t i = forest->first_vote[leaf]; i < forest->first_vote[leaf + 1]; i++) {
        int64_t slot = row * forest->targets + forest->votes[i].target;
        double weight = forest->votes[i].weight, *score = &walk->scores[slot];
        if (!walk->voted) {
            *score += weight;
            continue;
        }
        if (!walk->voted[slot] || isnan(weight) ||
            (forest->aggregate == AGGREGATE_MIN ? weight < *score : weight > *score))
            *score = weight;
        walk->voted[slot] = true;
    }
}

static void conclude_row(const struct walk *walk, int64_t row)
{
    const struct forest *forest = walk->forest;
    double *scores = walk->scores + row * forest->targets;
    for (int64_t i = 0; forest->aggregate == AGGREGATE_AVERAGE && i < forest->targets; i++)
        scores[i] /= (double)forest->tree_count;
    for (int64_t i = 0; forest->bases && i < forest->bases->count; i++)
        scores[i] += ((const double *)forest->bases->data)[i];

    int64_t voted = forest->one_score ? forest->votes[0].target : 0;
    if (forest->one_score) {
        bool is_share = forest->is_share && forest->transform != TRANSFORM_LOGISTIC;
        ml_copy(walk->labels, row, forest->labels, (float)scores[voted] > (is_share ? 0.5F : 0));
    } else if (forest->labels) {
        ml_copy(walk->labels, row, forest->labels, ml_best(scores, forest->targets));
    }
    if (forest->one_score && !voted && (!forest->bases || forest->bases->count < 2))
        ml_transform_binary(forest->transform, scores, forest->is_share);
    else
        ml_transform(forest->transform, scores, forest->targets);
}

static void walk_rows(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct walk *walk = context;
    const struct forest *forest = walk->forest;
    size_t slots = (size_t)((end - begin) * forest->targets);
    memset(walk->scores + begin * forest->targets, 0, slots * sizeof(double));
    if (walk->voted)
        memset(walk->voted + begin * forest->targets, 0, slots);

    for (int64_t tree = 0; tree < forest->tree_count && !machine_cancelled(walk->machine); tree++) {
        for (int64_t row = begin; row < end; row += LANES) {
            const double *rows[LANES];
            int32_t at[LANES];
            for (int lane = 0; lane < LANES; lane++) {
                rows[lane] = walk->rows + min_i64(row + lane, end - 1) * walk->features;
                at[lane] = forest->roots[tree];
            }
            if (forest->branches) /* without any, a row may have no features */
                descend(forest->nodes, rows, at);
            for (int lane = 0; lane < LANES && row + lane < end; lane++)
                count_votes(walk, row + lane, at[lane]);
        }
    }
    for (int64_t row = begin; row < end; row++)
        conclude_row(walk, row);
}

static bool trees_run(struct op_run *run)
{
    const struct forest *forest = run->params;
    const struct value *scores = run->out[forest->labels != NULL];
    bool extreme = forest->aggregate == AGGREGATE_MIN || forest->aggregate == AGGREGATE_MAX;
    struct walk walk = {
        .forest = forest,
        .machine = run->machine,
        .rows = op_input_as(run, 0, DTYPE_F64),
        .features = ml_features(run->in[0]),
        .scores = op_output_as(run, forest->labels != NULL, DTYPE_F64),
        .voted = extreme ? op_scratch(run, scores->count, sizeof(bool)) : NULL,
        .labels = run->out[0],
    };
    if (op_failed(run))
        return false;
    parallel_for(run->machine, scores->shape.dims[0], TILE_ROWS, walk_rows, &walk);
    return true;
}

static bool trees_infer(struct op_infer *infer)
{
    const struct forest *forest = infer->params;
    return ml_infer_model(infer, forest->features, INT64_MAX, forest->targets, forest->labels);
}

static bool ensemble_infer(struct op_infer *infer)
{
    bool ok = trees_infer(infer);
    infer->out[0]->dtype = infer->in[0]->dtype;
    return ok;
}

static bool parse_bases(struct op_parse *parse, struct forest *forest, const char *per)
{
    forest->bases = forest_attr_reals(parse, "base_values");
    int64_t count = forest->bases ? forest->bases->count : 0;
    bool binary = forest->labels && forest->targets == 2 && count == 1;
    return !count || binary || ml_expect_count(parse, "base_values", count, forest->targets, per);
}

static bool classifier_parse(struct op_parse *parse)
{
    struct forest *forest = parse->params;
    forest->aggregate = AGGREGATE_SUM;
    forest->transform = ml_attr_transform(parse);
    forest->labels = ML_ATTR_ONE_OF(parse, "classlabels_int64s", "classlabels_strings");
    if (!forest->labels)
        return false;
    forest->targets = forest->labels->count;
    if (!parse_bases(parse, forest, "class") || !forest_parse_by_ids(parse, forest, "class"))
        return false;
    int32_t votes = forest->first_vote[forest->node_count];
    forest->one_score = forest->targets == 2 && votes;
    forest->is_share = true;
    for (int32_t i = 0; i < votes; i++) {
        forest->one_score &= forest->votes[i].target == forest->votes[0].target;
        forest->is_share &= forest->votes[i].weight >= 0;
    }
    return true;
}

static bool regressor_parse(struct op_parse *parse)
{
    struct forest *forest = parse->params;
    static const enum aggregate aggregates[] = { AGGREGATE_SUM, AGGREGATE_AVERAGE, AGGREGATE_MIN,
                                                 AGGREGATE_MAX };
    forest->aggregate =
        aggregates[ATTR_CHOICE(parse, "aggregate_function", "SUM", "AVERAGE", "MIN", "MAX")];
    forest->transform = ml_attr_transform(parse);
    forest->targets = attr_int_in(parse, "n_targets", 1, 1, INT32_MAX);
    return parse_bases(parse, forest, "target") && forest_parse_by_ids(parse, forest, "target");
}

static bool ensemble_parse(struct op_parse *parse)
{
    struct forest *forest = parse->params;
    forest->aggregate =
        (enum aggregate)attr_int_in(parse, "aggregate_function", AGGREGATE_SUM, 0, AGGREGATE_MAX);
    forest->transform =
        (enum transform)attr_int_in(parse, "post_transform", TRANSFORM_NONE, 0, TRANSFORM_PROBIT);
    forest->targets = attr_int_in(parse, "n_targets", 1, 1, INT32_MAX);
    return forest_parse_by_positions(parse, forest);
}

static void trees_describe(const struct op_infer *infer, struct text *text)
{
    const struct forest *forest = infer->params;
    text_add(text, label_plural(forest->tree_count, "tree").text);
}

const struct forest *forest_of(const struct op *op)
{
    return op->def && op->def->run == trees_run && !op->problem ? op->params : NULL;
}

bool forest_covers(const struct attribute *attribute)
{
    static const char *const prefixes[] = { "nodes_", "class_",      "target_",
                                            "leaf_",  "membership_", "tree_" };
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(attribute->name, prefixes[i]))
            return true;
    return false;
}

struct label label_forest(const struct forest *forest)
{
    struct label used = forest->used_features == forest->features
                            ? label_printf("%s", "")
                            : label_printf("%" PRId64 " of ", forest->used_features);
    struct label targets = forest->labels ? label_printf("%" PRId64 " class%s", forest->targets,
                                                         forest->targets == 1 ? "" : "es")
                                          : label_plural(forest->targets, "target");
    return label_printf("%s, %s, depth %" PRId64 ", %s%s, %s",
                        label_plural(forest->tree_count, "tree").text,
                        label_plural(forest->branches + forest->leaves, "node").text, forest->depth,
                        used.text, label_plural(forest->features, "feature").text, targets.text);
}

#define TREES(title, first, parse_function) \
    .name = (title), .domain = DOMAIN_ML, .since = (first), .inputs = { 1, 1 }, \
    .traits = TRAIT_EXPECTS_NAN, OP_PARAMS(struct forest, parse_function), .run = trees_run, \
    .describe = trees_describe

const struct op_def ml_trees_ops[] = {
    { TREES("TreeEnsemble", 5, ensemble_parse), .types = TYPE(F16) | TYPE(F32) | TYPE(F64),
      .infer = ensemble_infer },
    { TREES("TreeEnsembleClassifier", 1, classifier_parse), .outputs = { 2, 2 },
      .types = TYPES_FEATURE, .infer = trees_infer },
    { TREES("TreeEnsembleRegressor", 1, regressor_parse), .types = TYPES_FEATURE,
      .infer = trees_infer },
    { 0 },
};
