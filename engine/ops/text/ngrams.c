/* TfIdfVectorizer. A string becomes a number first: its place in the sorted pool. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/ops/run.h"

enum weighting { WEIGH_TF, WEIGH_IDF, WEIGH_TFIDF };

struct gram {
    const int64_t *tokens;
    int64_t length, stride;
    int64_t column;
    float weight;
};

struct ngrams {
    enum weighting weighting;
    int64_t shortest, longest, most_skipped, columns;
    struct string *words; /* sorted; NULL for a pool of integers */
    size_t word_count;
    struct gram *grams; /* sorted */
    size_t gram_count;
};

static int gram_order(const void *first, const void *second)
{
    const struct gram *a = first, *b = second;
    for (int64_t i = 0; i < a->length && i < b->length; i++)
        if (a->tokens[i * a->stride] != b->tokens[i * b->stride])
            return a->tokens[i * a->stride] < b->tokens[i * b->stride] ? -1 : 1;
    return (a->length > b->length) - (a->length < b->length);
}

/* Equal words take the same path through the search, and so get the same number. */
static void number_words(const struct ngrams *op, const struct string *words, int64_t count,
                         int64_t *tokens)
{
    for (int64_t i = 0; i < count; i++) {
        const struct string *found =
            bsearch(&words[i], op->words, op->word_count, sizeof *words, string_order);
        tokens[i] = found ? found - op->words : -1;
    }
}

static bool parse_pool(struct op_parse *parse, struct ints *pool)
{
    struct ngrams *op = parse->params;
    struct strings words = attr_strings(parse, "pool_strings");
    *pool = attr_ints(parse, "pool_int64s");
    if (!words.count == !pool->count)
        return op_fail(parse, ERROR_ATTRIBUTE,
                       "it needs either pool_strings or pool_int64s, and has %s",
                       words.count ? "both" : "neither");
    if (!words.count)
        return true;
    int64_t *tokens = ARENA_NEW(parse->arena, int64_t, words.count);
    op->word_count = (size_t)words.count;
    op->words = arena_copy(parse->arena, words.items, op->word_count, sizeof *op->words);
    if (!tokens || !op->words)
        return error_no_memory(parse->error);
    qsort(op->words, op->word_count, sizeof *op->words, string_order);
    number_words(op, words.items, words.count, tokens);
    *pool = (struct ints){ tokens, words.count, true };
    return true;
}

static bool parse_grams(struct op_parse *parse, struct ints pool)
{
    struct ngrams *op = parse->params;
    struct ints starts = attr_ints(parse, "ngram_counts");
    op->grams = ARENA_NEW(parse->arena, struct gram, pool.count);
    if (!op->grams)
        return error_no_memory(parse->error);
    for (int64_t length = 1; length <= starts.count; length++) {
        int64_t start = starts.items[length - 1];
        int64_t end = length < starts.count ? starts.items[length] : pool.count;
        if (start < 0 || start > end || end > pool.count || (end - start) % length)
            return op_fail(
                parse, ERROR_ATTRIBUTE,
                "the attribute ngram_counts is %s, which does not divide a pool of %" PRId64
                " into n-grams",
                label_ints(starts.items, starts.count).text, pool.count);
        for (; start < end; start += length)
            op->grams[op->gram_count++] = (struct gram){ pool.items + start, length, 1, 0, 1 };
    }
    op->longest = min_i64(op->longest, starts.count);
    return true;
}

static bool parse_columns(struct op_parse *parse)
{
    struct ngrams *op = parse->params;
    struct ints columns = attr_ints(parse, "ngram_indexes");
    struct floats weights = attr_floats(parse, "weights");
    if ((size_t)columns.count != op->gram_count ||
        (weights.count && weights.count != columns.count))
        return op_fail(parse, ERROR_ATTRIBUTE,
                       "the pool has %zu n-grams, with %" PRId64 " ngram_indexes and %" PRId64
                       " weights",
                       op->gram_count, columns.count, weights.count);
    for (int64_t i = 0; i < columns.count; i++) {
        if (columns.items[i] < 0 || columns.items[i] == INT64_MAX)
            return op_fail(parse, ERROR_ATTRIBUTE, "the attribute ngram_indexes holds %" PRId64,
                           columns.items[i]);
        op->grams[i].column = columns.items[i];
        op->columns = max_i64(op->columns, columns.items[i] + 1);
        if (weights.count && op->weighting != WEIGH_TF)
            op->grams[i].weight = weights.items[i];
    }
    qsort(op->grams, op->gram_count, sizeof *op->grams, gram_order);
    return true;
}

static bool ngrams_parse(struct op_parse *parse)
{
    static const char *const required[] = { "mode",           "min_gram_length", "max_gram_length",
                                            "max_skip_count", "ngram_counts",    "ngram_indexes" };
    struct ngrams *op = parse->params;
    struct ints pool;
    for (size_t i = 0; i < COUNT_OF(required); i++)
        if (!attr_require(parse, required[i]))
            return false;
    op->weighting = ATTR_CHOICE(parse, "mode", "TF", "IDF", "TFIDF");
    op->shortest = attr_int_in(parse, "min_gram_length", 1, 1, INT64_MAX);
    op->longest = attr_int_in(parse, "max_gram_length", 1, op->shortest, INT64_MAX);
    op->most_skipped = attr_int_in(parse, "max_skip_count", 0, 0, INT64_MAX);
    return !op_failed(parse) && parse_pool(parse, &pool) && parse_grams(parse, pool) &&
           parse_columns(parse);
}

static bool ngrams_infer(struct op_infer *infer)
{
    const struct ngrams *op = infer->params;
    struct fact *out = infer->out[0];
    fact_copy(out, infer->in[0]);
    out->dtype = DTYPE_F32;
    if (out->rank > 0)
        out->dims[out->rank - 1] = dim_of(op->columns);
    return infer_expect_type(infer, 0, op->words ? TYPE(STRING) : TYPES_INDEX) &&
           infer_expect_rank(infer, 0, 1, 2);
}

static void count_grams(const struct ngrams *op, struct gram seen, int64_t count, float *row)
{
    for (int64_t left = count - (seen.length - 1) * seen.stride; left > 0; left--, seen.tokens++) {
        const struct gram *found =
            bsearch(&seen, op->grams, op->gram_count, sizeof seen, gram_order);
        if (found)
            row[found->column] =
                found->weight + (op->weighting == WEIGH_IDF ? 0 : row[found->column]);
    }
}

static bool ngrams_run(struct op_run *run)
{
    const struct ngrams *op = run->params;
    const struct value *in = run->in[0];
    int64_t *numbered = op->words ? op_scratch(run, in->count, sizeof *numbered) : NULL;
    const int64_t *tokens = op->words ? numbered : op_input_as(run, 0, DTYPE_I64);
    if (!tokens)
        return false;
    if (numbered)
        number_words(op, in->data, in->count, numbered);
    memset(run->out[0]->data, 0, value_bytes(run->out[0]));
    int64_t count = in->shape.dims[in->shape.rank - 1];
    for (int64_t row = 0; row * count < in->count; row++) {
        for (int64_t length = op->shortest; length <= min_i64(op->longest, count); length++) {
            int64_t skips = length == 1 ? 0 : min_i64(op->most_skipped, count / (length - 1));
            for (int64_t skip = 0; skip <= skips && !machine_cancelled(run->machine); skip++)
                count_grams(op, (struct gram){ tokens + row * count, length, skip + 1, 0, 0 },
                            count, tensor_at(run->out[0], row * op->columns));
        }
    }
    return true;
}

/* clang-format off */
const struct op_def ngrams_ops[] = {
    { .name = "TfIdfVectorizer", .since = 9, .inputs = { 1, 1 },
      OP_PARAMS(struct ngrams, ngrams_parse), .infer = ngrams_infer, .run = ngrams_run },
    { 0 },
};
/* clang-format on */
