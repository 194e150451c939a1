/* Builds a forest from attributes, and refuses one that could not be walked safely. */
#include "engine/ops/ml/forest.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NODES = 1 << 30 };

/* Numbered as in TreeEnsemble. */
enum mode { MODE_LEQ, MODE_LT, MODE_GTE, MODE_GT, MODE_EQ, MODE_NEQ, MODE_MEMBER };

static const struct {
    const char *name;
    uint8_t holds;
} modes[] = {
    [MODE_LEQ] = { "BRANCH_LEQ", 1 << OUTCOME_BELOW | 1 << OUTCOME_EQUAL },
    [MODE_LT] = { "BRANCH_LT", 1 << OUTCOME_BELOW },
    [MODE_GTE] = { "BRANCH_GTE", 1 << OUTCOME_ABOVE | 1 << OUTCOME_EQUAL },
    [MODE_GT] = { "BRANCH_GT", 1 << OUTCOME_ABOVE },
    [MODE_EQ] = { "BRANCH_EQ", 1 << OUTCOME_EQUAL },
    [MODE_NEQ] = { "BRANCH_NEQ", 1 << OUTCOME_BELOW | 1 << OUTCOME_ABOVE },
};

struct place {
    int64_t tree, id;
    int32_t position;
};

struct builder {
    struct op_parse *parse;
    struct error *error;
    struct forest *forest;
    struct arena scratch;
    int64_t count; /* of the items in each nodes_ attribute */
    const int64_t *features;
    struct ints missing;
    const int64_t *trees, *ids; /* NULL where nodes go by position */
    struct place *places;       /* sorted */
    int32_t *parents;           /* how many links lead to each node */
};

static struct label label_tree_node(const struct builder *builder, int64_t position)
{
    return builder->ids ? label_printf("node %" PRId64 " of tree %" PRId64, builder->ids[position],
                                       builder->trees[position])
                        : label_printf("node %" PRId64, position);
}

static const int64_t *take_ints(struct op_parse *parse, const char *name, int64_t count,
                                const char *per)
{
    struct ints list = attr_ints(parse, name);
    return ml_expect_count(parse, name, list.count, count, per) ? list.items : NULL;
}

static const struct value *numbers_as(struct op_parse *parse, const char *name, enum dtype dtype)
{
    const struct value *tensor = attr_tensor(parse, name);
    if (tensor && !value_is_real(tensor))
        error_set(parse->error, ERROR_ATTRIBUTE, "the attribute %s must hold numbers, and is %s",
                  name, label_value(tensor).text);
    if (!tensor || op_failed(parse))
        return NULL;
    return value_lend(parse->arena, tensor_convert(NULL, tensor, dtype, parse->error),
                      parse->error);
}

const struct value *forest_attr_reals(struct op_parse *parse, const char *name)
{
    struct floats list = attr_floats(parse, name);
    if (!list.count)
        return numbers_as(parse, label_printf("%s_as_tensor", name).text, DTYPE_F64);
    struct value *reals = value_lend(
        parse->arena, tensor_new(NULL, DTYPE_F64, SHAPE(list.count), parse->error), parse->error);
    if (reals)
        convert(DTYPE_F64, reals->data, DTYPE_F32, list.items, list.count);
    return reals;
}

static const void *expect_items(struct op_parse *parse, const char *name,
                                const struct value *tensor, int64_t count, const char *per)
{
    bool ok = ml_expect_count(parse, name, tensor ? tensor->count : 0, count, per);
    return ok && tensor ? tensor->data : NULL;
}

static bool start(struct builder *builder, int64_t nodes, int64_t votes, int64_t most_trees)
{
    struct op_parse *parse = builder->parse;
    struct forest *forest = builder->forest;
    builder->features = take_ints(parse, "nodes_featureids", builder->count, "node");
    builder->missing = attr_ints(parse, "nodes_missing_value_tracks_true");
    if (builder->missing.count)
        take_ints(parse, "nodes_missing_value_tracks_true", builder->count, "node");
    if (op_failed(parse))
        return false;
    if (nodes > MOST_NODES || votes > MOST_NODES)
        return op_fail(parse, ERROR_UNSUPPORTED, "it has more than %d nodes or votes", MOST_NODES);
    forest->node_count = nodes;
    forest->nodes = ARENA_NEW(parse->arena, struct tree_node, nodes);
    forest->first_vote = ARENA_NEW(parse->arena, int32_t, nodes + 1);
    forest->votes = ARENA_NEW(parse->arena, struct vote, votes);
    forest->roots = ARENA_NEW(parse->arena, int32_t, most_trees);
    builder->parents = ARENA_NEW(&builder->scratch, int32_t, nodes);
    return (forest->nodes && forest->first_vote && forest->votes && forest->roots &&
            builder->parents) ||
           error_no_memory(parse->error);
}

static void make_leaf(struct forest *forest, int64_t position)
{
    int32_t self = (int32_t)position;
    forest->nodes[position] = (struct tree_node){ .next = { self, self }, .is_leaf = true };
    forest->leaves++;
}

/* All of the node but its links. */
static bool make_branch(struct builder *builder, int64_t position, enum mode mode, double threshold)
{
    int64_t feature = builder->features[position];
    if (feature < 0 || feature >= INT32_MAX)
        return op_fail(builder, ERROR_ATTRIBUTE, "%s tests the feature %" PRId64,
                       label_tree_node(builder, position).text, feature);
    unsigned holds = modes[mode].holds;
    /* A threshold of NaN would make every value look missing. */
    if (isnan(threshold))
        holds = mode == MODE_NEQ ? holds | 1 << OUTCOME_EQUAL : 0;
    if (builder->missing.count && builder->missing.items[position])
        holds |= 1 << OUTCOME_MISSING;
    builder->forest->nodes[position] = (struct tree_node){
        .threshold = isnan(threshold) ? 0 : threshold,
        .feature = (int32_t)feature,
        .holds = (uint8_t)holds,
    };
    builder->forest->branches++;
    return true;
}

static bool check_target(struct builder *builder, const char *name, int64_t index, int64_t target)
{
    return (target >= 0 && target < builder->forest->targets) ||
           op_fail(builder, ERROR_ATTRIBUTE,
                   "%s[%" PRId64 "] is %" PRId64 ", and must be from 0 to %" PRId64, name, index,
                   target, builder->forest->targets - 1);
}

static void count_parents(struct builder *builder)
{
    const struct forest *forest = builder->forest;
    for (int64_t i = 0; i < forest->node_count; i++)
        for (int side = 0; side < 2 && !forest->nodes[i].is_leaf; side++)
            builder->parents[forest->nodes[i].next[side]]++;
}

/* Visits each node after all that lead to it. One that is never reached lies on or below a cycle.
 */
static bool measure_depth(struct builder *builder)
{
    struct forest *forest = builder->forest;
    int32_t *ready = ARENA_NEW(&builder->scratch, int32_t, forest->node_count);
    int32_t *depths = ARENA_NEW(&builder->scratch, int32_t, forest->node_count);
    int64_t waiting = 0;
    if (!ready || !depths)
        return error_no_memory(builder->error);
    for (int32_t i = 0; i < forest->node_count; i++)
        if (!builder->parents[i])
            ready[waiting++] = i;
    while (waiting) {
        int32_t at = ready[--waiting];
        forest->depth = max_i64(forest->depth, depths[at]);
        for (int side = 0; side < 2 && !forest->nodes[at].is_leaf; side++) {
            int32_t next = forest->nodes[at].next[side];
            depths[next] =
                (int32_t)max_i64(depths[next], depths[at] + !forest->nodes[next].continues);
            if (!--builder->parents[next])
                ready[waiting++] = next;
        }
    }
    for (int64_t i = 0; i < builder->count; i++)
        if (builder->parents[i] && !forest->nodes[i].is_leaf)
            return op_fail(builder, ERROR_ATTRIBUTE, "the branches that lead to %s form a cycle",
                           label_tree_node(builder, i).text);
    return true;
}

static int compare_features(const void *a, const void *b)
{
    return *(const int32_t *)a - *(const int32_t *)b;
}

static bool count_features(struct builder *builder)
{
    enum { RECENT = 4096 }; /* keeps most repeats out of the sort */
    struct forest *forest = builder->forest;
    int32_t *tested = ARENA_NEW(&builder->scratch, int32_t, forest->node_count);
    int32_t *recent = ARENA_NEW(&builder->scratch, int32_t, RECENT);
    size_t count = 0;
    if (!tested || !recent)
        return error_no_memory(builder->error);
    for (int64_t i = 0; i < forest->node_count; i++) {
        int32_t number = forest->nodes[i].feature + 1;
        if (!forest->nodes[i].is_leaf && recent[number % RECENT] != number)
            tested[count++] = recent[number % RECENT] = number;
    }
    qsort(tested, count, sizeof *tested, compare_features);
    for (size_t i = 0; i < count; i++)
        forest->used_features += !i || tested[i] != tested[i - 1];
    forest->features = count ? tested[count - 1] : 0;
    return true;
}

static bool finish(struct builder *builder, bool ok)
{
    ok = ok && measure_depth(builder) && count_features(builder);
    arena_free(&builder->scratch);
    return ok;
}

static int compare_places(const void *left, const void *right)
{
    const struct place *a = left, *b = right;
    return a->tree != b->tree ? (a->tree > b->tree) - (a->tree < b->tree)
                              : (a->id > b->id) - (a->id < b->id);
}

static bool sort_places(struct builder *builder)
{
    struct place *places = ARENA_NEW(&builder->scratch, struct place, builder->count);
    bool sorted = true;
    if (!(builder->places = places))
        return error_no_memory(builder->error);
    for (int32_t i = 0; i < builder->count; i++) {
        places[i] = (struct place){ builder->trees[i], builder->ids[i], i };
        sorted &= !i || compare_places(&places[i - 1], &places[i]) < 0;
    }
    if (!sorted)
        qsort(places, (size_t)builder->count, sizeof *places, compare_places);
    for (int64_t i = 1; !sorted && i < builder->count; i++)
        if (!compare_places(&places[i - 1], &places[i]))
            return op_fail(builder, ERROR_ATTRIBUTE, "%s is listed twice",
                           label_tree_node(builder, places[i].position).text);
    return true;
}

/* The position of a node that item `index` of the attribute `name` refers to, or -1. */
static int32_t find_node(struct builder *builder, int64_t tree, int64_t id, const char *name,
                         int64_t index)
{
    const struct place wanted = { tree, id, 0 },
                       *found = bsearch(&wanted, builder->places, (size_t)builder->count,
                                        sizeof wanted, compare_places);
    if (!found)
        error_set(builder->error, ERROR_ATTRIBUTE,
                  "%s[%" PRId64 "] is %" PRId64 ", and tree %" PRId64 " has no such node", name,
                  index, id, tree);
    return found ? found->position : -1;
}

static bool read_nodes_by_ids(struct builder *builder)
{
    static const char *const sides[] = { "nodes_falsenodeids", "nodes_truenodeids" };
    struct op_parse *parse = builder->parse;
    int64_t count = builder->count;
    const int64_t *links[] = { take_ints(parse, sides[0], count, "node"),
                               take_ints(parse, sides[1], count, "node") };
    const double *thresholds = expect_items(
        parse, "nodes_values", forest_attr_reals(parse, "nodes_values"), count, "node");
    struct strings names = attr_strings(parse, "nodes_modes");
    if (!ml_expect_count(parse, "nodes_modes", names.count, count, "node") || !thresholds ||
        !links[0] || !links[1] || !builder->trees)
        return false;
    for (int64_t i = 0; i < count; i++) {
        const char *name = names.items[i].bytes;
        if (strcmp(name, "LEAF") == 0) {
            make_leaf(builder->forest, i);
            continue;
        }
        enum mode mode = MODE_LEQ;
        while (mode < MODE_MEMBER && strcmp(name, modes[mode].name) != 0)
            mode++;
        if (mode == MODE_MEMBER)
            return op_fail(parse, ERROR_ATTRIBUTE, "%s has the unknown mode \"%s\"",
                           label_tree_node(builder, i).text, name);
        if (!make_branch(builder, i, mode, thresholds[i]))
            return false;
        for (int side = 0; side < 2; side++)
            builder->forest->nodes[i].next[side] =
                find_node(builder, builder->trees[i], links[side][i], sides[side], i);
        if (op_failed(parse))
            return false;
    }
    return true;
}

/* Votes for a node that is no leaf are kept, and never read. */
static bool read_votes_by_ids(struct builder *builder, const char *prefix, struct ints voters)
{
    struct op_parse *parse = builder->parse;
    struct forest *forest = builder->forest;
    struct label nodes = label_printf("%s_nodeids", prefix), ids = label_printf("%s_ids", prefix),
                 weighs = label_printf("%s_weights", prefix);
    const int64_t *trees =
        take_ints(parse, label_printf("%s_treeids", prefix).text, voters.count, "vote");
    const int64_t *targets = take_ints(parse, ids.text, voters.count, "vote");
    const double *weights = expect_items(parse, weighs.text, forest_attr_reals(parse, weighs.text),
                                         voters.count, "vote");
    int32_t *owners = ARENA_NEW(&builder->scratch, int32_t, voters.count);
    if (op_failed(parse))
        return false;
    if (!owners)
        return error_no_memory(parse->error);
    for (int64_t i = 0; i < voters.count; i++) {
        owners[i] = find_node(builder, trees[i], voters.items[i], nodes.text, i);
        if (owners[i] < 0 || !check_target(builder, ids.text, i, targets[i]))
            return false;
        forest->first_vote[owners[i]]++;
    }
    for (int64_t i = 0; i < forest->node_count; i++)
        forest->first_vote[i + 1] += forest->first_vote[i];
    for (int64_t i = voters.count; i-- > 0;)
        forest->votes[--forest->first_vote[owners[i]]] = (struct vote){ weights[i], targets[i] };
    return true;
}

/* A tree's root is the first of its nodes that nothing leads to. */
static void find_roots(struct builder *builder)
{
    struct forest *forest = builder->forest;
    for (int64_t i = 0; i < builder->count; i++) {
        const struct place *place = &builder->places[i];
        if (!i || place->tree != place[-1].tree)
            forest->roots[forest->tree_count++] = INT32_MAX;
        int32_t *root = &forest->roots[forest->tree_count - 1];
        if (!builder->parents[place->position] && place->position < *root)
            *root = place->position;
    }
}

bool forest_parse_by_ids(struct op_parse *parse, struct forest *forest, const char *prefix)
{
    struct ints ids = attr_ints(parse, "nodes_nodeids");
    struct ints voters = attr_ints(parse, label_printf("%s_nodeids", prefix).text);
    struct builder builder = { .parse = parse,
                               .error = parse->error,
                               .forest = forest,
                               .count = ids.count,
                               .ids = ids.items };
    if (!ids.count)
        return op_fail(parse, ERROR_ATTRIBUTE, "the attribute nodes_nodeids is missing or empty");
    builder.trees = take_ints(parse, "nodes_treeids", ids.count, "node");
    bool ok = start(&builder, ids.count, voters.count, ids.count) && sort_places(&builder) &&
              read_nodes_by_ids(&builder) && read_votes_by_ids(&builder, prefix, voters);
    if (ok) {
        count_parents(&builder);
        find_roots(&builder);
    }
    return finish(&builder, ok);
}

/* The branches come first, then the leaves, and then the nodes that sets need. */
static bool link_by_positions(struct builder *builder, int side, int64_t leaves)
{
    const char *name = side ? "nodes_truenodeids" : "nodes_falsenodeids";
    const int64_t *links = take_ints(builder->parse, name, builder->count, "node");
    const int64_t *to_leaf = take_ints(
        builder->parse, side ? "nodes_trueleafs" : "nodes_falseleafs", builder->count, "node");
    for (int64_t i = 0; links && to_leaf && i < builder->count; i++) {
        int64_t limit = to_leaf[i] ? leaves : builder->count;
        if (links[i] < 0 || links[i] >= limit)
            return op_fail(builder, ERROR_ATTRIBUTE,
                           "%s[%" PRId64 "] is %" PRId64 ", and there are %" PRId64 " %s", name, i,
                           links[i], limit, to_leaf[i] ? "leaves" : "nodes");
        builder->forest->nodes[i].next[side] =
            (int32_t)(links[i] + (to_leaf[i] ? builder->count : 0));
    }
    return !op_failed(builder);
}

/* Turns each test for membership into a chain of tests for equality, in nodes from `spare` on. */
static bool chain_members(struct builder *builder, const int64_t *mode, const struct value *members,
                          int64_t spare)
{
    struct tree_node *nodes = builder->forest->nodes;
    int64_t taken = 0, count = members ? members->count : 0;
    for (int64_t i = 0; i < builder->count; i++) {
        if (mode[i] != MODE_MEMBER)
            continue;
        if (taken >= count)
            return op_fail(builder, ERROR_ATTRIBUTE,
                           "membership_values has no set for node %" PRId64, i);
        struct tree_node *last = &nodes[i];
        for (; taken < count && !isnan(tensor_f64(members, taken)); taken++) {
            nodes[spare] = *last;
            nodes[spare].threshold = tensor_f64(members, taken);
            nodes[spare].holds = modes[MODE_EQ].holds;
            nodes[spare].continues = true;
            last->next[0] = (int32_t)spare;
            last = &nodes[spare++];
        }
        taken++;
    }
    builder->forest->node_count = spare;
    return true;
}

static bool read_leaves(struct builder *builder, struct ints targets)
{
    struct forest *forest = builder->forest;
    const double *weights =
        expect_items(builder->parse, "leaf_weights",
                     numbers_as(builder->parse, "leaf_weights", DTYPE_F64), targets.count, "leaf");
    for (int64_t i = 0; weights && i < targets.count; i++) {
        if (!check_target(builder, "leaf_targetids", i, targets.items[i]))
            return false;
        make_leaf(forest, builder->count + i);
        forest->votes[i] = (struct vote){ weights[i], targets.items[i] };
        forest->first_vote[builder->count + i + 1] = (int32_t)i + 1;
    }
    return !op_failed(builder);
}

static bool read_nodes_by_positions(struct builder *builder, const struct value *members,
                                    int64_t leaves)
{
    struct op_parse *parse = builder->parse;
    const int64_t *mode = expect_items(
        parse, "nodes_modes", numbers_as(parse, "nodes_modes", DTYPE_I64), builder->count, "node");
    const double *splits =
        expect_items(parse, "nodes_splits", numbers_as(parse, "nodes_splits", DTYPE_F64),
                     builder->count, "node");
    if (!mode || !splits)
        return false;
    for (int64_t i = 0; i < builder->count; i++) {
        if (mode[i] < 0 || mode[i] > MODE_MEMBER)
            return op_fail(parse, ERROR_ATTRIBUTE, "node %" PRId64 " has the unknown mode %" PRId64,
                           i, mode[i]);
        /* The head of a set's chain holds for nothing, or only for a missing value. */
        bool set = mode[i] == MODE_MEMBER;
        if (!make_branch(builder, i, set ? MODE_EQ : (enum mode)mode[i], set ? NAN : splits[i]))
            return false;
    }
    return link_by_positions(builder, 0, leaves) && link_by_positions(builder, 1, leaves) &&
           chain_members(builder, mode, members, builder->count + leaves);
}

bool forest_parse_by_positions(struct op_parse *parse, struct forest *forest)
{
    struct ints roots = attr_ints(parse, "tree_roots"),
                targets = attr_ints(parse, "leaf_targetids");
    const struct value *members = numbers_as(parse, "membership_values", DTYPE_F64);
    struct builder builder = { .parse = parse, .error = parse->error, .forest = forest };
    builder.count = attr_ints(parse, "nodes_featureids").count;
    if (!builder.count || !roots.count)
        return op_fail(parse, ERROR_ATTRIBUTE, "the attribute %s is missing or empty",
                       roots.count ? "nodes_featureids" : "tree_roots");
    int64_t most_nodes = builder.count + targets.count + (members ? members->count : 0);
    bool ok = start(&builder, most_nodes, targets.count, roots.count) &&
              read_leaves(&builder, targets) &&
              read_nodes_by_positions(&builder, members, targets.count);
    for (int64_t i = 0; ok && i < roots.count; i++) {
        if (roots.items[i] < 0 || roots.items[i] >= builder.count)
            ok = op_fail(parse, ERROR_ATTRIBUTE,
                         "tree_roots[%" PRId64 "] is %" PRId64 ", and there are %" PRId64 " nodes",
                         i, roots.items[i], builder.count);
        forest->roots[forest->tree_count++] = (int32_t)roots.items[i];
    }
    if (ok)
        count_parents(&builder);
    return finish(&builder, ok);
}
