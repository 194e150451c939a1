/* StringConcat, StringSplit, StringNormalizer and RegexFullMatch. */
#define PCRE2_CODE_UNIT_WIDTH 8

#include <locale.h>
#include <pcre2.h>
#include <stdlib.h>
#include <string.h>
#include <wctype.h>

#include "engine/kernels/array/strided.h"
#include "engine/ops/run.h"

static bool concat_run(struct op_run *run)
{
    struct value *out = run->out[0];
    struct layout left = layout_broadcast(&run->in[0]->shape, &out->shape);
    struct layout right = layout_broadcast(&run->in[1]->shape, &out->shape);
    size_t size = 0;
    for (int64_t i = 0; i < out->count; i++)
        size += ((struct string *)tensor_at(run->in[0], layout_offset(&left, i)))->length +
                ((struct string *)tensor_at(run->in[1], layout_offset(&right, i)))->length;
    struct value *bytes = op_tensor(run, DTYPE_U8, SHAPE((int64_t)size));
    if (!bytes)
        return false;
    char *joined = bytes->data;
    for (int64_t i = 0; i < out->count; i++) {
        const struct string *a = tensor_at(run->in[0], layout_offset(&left, i));
        const struct string *b = tensor_at(run->in[1], layout_offset(&right, i));
        memcpy(joined, a->bytes, a->length);
        memcpy(joined + a->length, b->bytes, b->length);
        ((struct string *)out->data)[i] = (struct string){ joined, a->length + b->length };
        joined += a->length + b->length;
    }
    return true;
}

struct split {
    struct string delimiter; /* empty for runs of white space */
    int64_t most;            /* splits; negative for no limit */
};

static struct string attr_bytes(struct op_parse *parse, const char *name)
{
    const struct attribute *attribute = attr_find(parse, name, ATTRIBUTE_STRING);
    return attribute ? attribute->strings[0] : (struct string){ "", 0 };
}

static bool split_parse(struct op_parse *parse)
{
    struct split *op = parse->params;
    op->delimiter = attr_bytes(parse, "delimiter");
    op->most = attr_int(parse, "maxsplit", -1);
    return true;
}

static bool split_infer(struct op_infer *infer)
{
    const struct fact *in = infer->in[0];
    fact_copy(infer->out[1], in);
    infer->out[1]->dtype = DTYPE_I64;
    infer->out[0]->dtype = DTYPE_STRING;
    if (in->rank != RANK_UNKNOWN && !infer_set_rank(infer, infer->out[0], in->rank + 1))
        return false;
    for (int i = 0; i < in->rank; i++)
        infer->out[0]->dims[i] = in->dims[i];
    return true;
}

static bool is_space(char byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

/* Counts the pieces, and stores them unless `pieces` is NULL. */
static int64_t split_string(const struct split *op, struct string string, struct string *pieces)
{
    const char *next = string.bytes, *end = next + string.length;
    bool by_space = !op->delimiter.length;
    while (by_space && end > next && is_space(end[-1]))
        end--;
    for (int64_t count = 0;; count++) {
        while (by_space && next < end && is_space(*next))
            next++;
        if (by_space && next == end)
            return count;
        const char *stop = next;
        if (count == op->most)
            stop = end;
        else if (!by_space)
            stop = memmem(next, (size_t)(end - next), op->delimiter.bytes, op->delimiter.length);
        while (by_space && stop < end && !is_space(*stop))
            stop++;
        stop = stop ? stop : end;
        if (pieces)
            pieces[count] = (struct string){ next, (size_t)(stop - next) };
        if (stop == end)
            return count + 1;
        next = stop + op->delimiter.length;
    }
}

static bool split_run(struct op_run *run)
{
    const struct value *in = run->in[0];
    const struct string *strings = in->data;
    struct value *counts = op_output_new(run, 1, NULL);
    struct shape shape = in->shape;
    int64_t most = 0;
    for (int64_t i = 0; counts && i < in->count; i++) {
        ((int64_t *)counts->data)[i] = split_string(run->params, strings[i], NULL);
        most = max_i64(most, tensor_i64(counts, i));
    }
    shape.dims[shape.rank++] = most;
    struct value *out = op_output_new(run, 0, &shape);
    for (int64_t i = 0; out && i < in->count; i++)
        split_string(run->params, strings[i], tensor_at(out, i * most));
    return out != NULL;
}

enum letter_case { CASE_KEPT, CASE_LOWER, CASE_UPPER };

struct normalizer {
    enum letter_case change, compared; /* the case of the output, and that of `stop_words` */
    locale_t unicode;
    struct string *stop_words; /* sorted */
    size_t stop_count;
};

static size_t utf8_put(char *bytes, uint32_t character)
{
    size_t length = 1 + (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    for (size_t i = length - 1; i > 0; i--, character >>= 6)
        bytes[i] = (char)(0x80 | (character & 0x3f));
    bytes[0] = (char)(length == 1 ? character : (0xff00U >> length | character) & 0xff);
    return length;
}

/* One character for one. Invalid bytes stay as they are. */
static bool change_case(const struct normalizer *op, enum letter_case wanted, struct string *string,
                        struct arena *arena, struct error *error)
{
    if (wanted == CASE_KEPT)
        return true;
    char *changed = ARENA_NEW(arena, char, 4 * string->length);
    size_t length = 0;
    if (!changed)
        return error_no_memory(error);
    for (const char *next = string->bytes, *end = next + string->length; next < end;) {
        const char *start = next;
        int32_t character = utf8_next(&next, end);
        if (character > 0) {
            length += utf8_put(changed + length, wanted == CASE_LOWER
                                                     ? towlower_l((wint_t)character, op->unicode)
                                                     : towupper_l((wint_t)character, op->unicode));
        } else {
            memcpy(changed + length, start, (size_t)(next - start));
            length += (size_t)(next - start);
        }
    }
    *string = (struct string){ changed, length };
    return true;
}

static void release_locale(void *locale)
{
    freelocale(locale);
}

/* Unicode's own case mapping serves whatever the `locale` attribute and the environment say. That
 * is wrong only in languages with a dotless i, where the attribute stays unread, so a run warns. */
static void read_locale(struct op_parse *parse)
{
    const struct attribute *given = node_attribute(parse->node, "locale");
    const char *name = given && given->kind == ATTRIBUTE_STRING ? given->strings[0].bytes : "";
    if (!text_starts_with(name, "tr") && !text_starts_with(name, "az"))
        attr_string(parse, "locale", NULL);
}

static bool normalizer_parse(struct op_parse *parse)
{
    struct normalizer *op = parse->params;
    struct strings words = attr_strings(parse, "stopwords");
    read_locale(parse);
    op->change = ATTR_CHOICE(parse, "case_change_action", "NONE", "LOWER", "UPPER");
    op->compared =
        attr_flag(parse, "is_case_sensitive", false) || !words.count ? CASE_KEPT : CASE_LOWER;
    if (op->change != CASE_KEPT || op->compared != CASE_KEPT) {
        op->unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
        if (!op->unicode)
            return op_fail(parse, ERROR_UNSUPPORTED,
                           "changing case needs the locale C.UTF-8, which is not installed");
        if (!arena_defer(parse->arena, release_locale, op->unicode))
            return error_no_memory(parse->error);
    }
    op->stop_count = (size_t)words.count;
    op->stop_words = arena_copy(parse->arena, words.items, op->stop_count, sizeof *words.items);
    if (!op->stop_words)
        return error_no_memory(parse->error);
    for (size_t i = 0; i < op->stop_count; i++)
        if (!change_case(op, op->compared, &op->stop_words[i], parse->arena, parse->error))
            return false;
    qsort(op->stop_words, op->stop_count, sizeof *op->stop_words, string_order);
    return true;
}

static bool normalizer_infer(struct op_infer *infer)
{
    struct fact *out = infer->out[0];
    if (!infer_expect_rank(infer, 0, 1, 2) ||
        (infer->in[0]->rank == 2 && !INFER_EXPECT_SHAPE(infer, 0, dim_of(1), dim_unknown())))
        return false;
    fact_copy(out, infer->in[0]);
    out->dtype = DTYPE_STRING;
    if (out->rank > 0)
        out->dims[out->rank - 1] = ((const struct normalizer *)infer->params)->stop_count
                                       ? dim_unknown()
                                       : dim_max(infer->arena, out->dims[out->rank - 1], dim_of(1));
    return true;
}

static bool normalizer_run(struct op_run *run)
{
    const struct normalizer *op = run->params;
    const struct value *in = run->in[0];
    struct string *kept = op_scratch(run, in->count, sizeof *kept);
    int64_t count = 0;
    for (int64_t i = 0; kept && i < in->count; i++) {
        struct string word = kept[count] = ((const struct string *)in->data)[i];
        if (!change_case(op, op->compared, &word, run->arena, run->error))
            return false;
        if (!bsearch(&word, op->stop_words, op->stop_count, sizeof word, string_order) &&
            !change_case(op, op->change, &kept[count++], run->arena, run->error))
            return false;
    }
    struct shape shape = in->shape;
    shape.dims[shape.rank - 1] = max_i64(count, 1);
    struct value *out = op_output_new(run, 0, &shape);
    if (out && kept)
        memcpy(out->data, kept, (size_t)count * sizeof *kept);
    return out != NULL;
}

struct regex {
    pcre2_code *code;
};

static void release_code(void *code)
{
    pcre2_code_free(code);
}

static struct label label_pcre2(int problem)
{
    struct label label = { "" };
    pcre2_get_error_message(problem, (PCRE2_UCHAR *)label.text, sizeof label.text);
    return label;
}

/* PCRE2 reads RE2's syntax, and more. */
static bool regex_parse(struct op_parse *parse)
{
    struct regex *op = parse->params;
    struct string pattern = attr_bytes(parse, "pattern");
    int problem;
    PCRE2_SIZE offset;
    uint32_t references = 0;
    op->code = pcre2_compile((PCRE2_SPTR)pattern.bytes, pattern.length,
                             PCRE2_UTF | PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_DOLLAR_ENDONLY |
                                 PCRE2_NEVER_BACKSLASH_C,
                             &problem, &offset, NULL);
    if (!op->code)
        return op_fail(parse, ERROR_ATTRIBUTE, "the pattern is invalid at byte %zu: %s", offset,
                       label_pcre2(problem).text);
    if (!arena_defer(parse->arena, release_code, op->code))
        return error_no_memory(parse->error);
    pcre2_pattern_info(op->code, PCRE2_INFO_BACKREFMAX, &references);
    return !references || op_fail(parse, ERROR_ATTRIBUTE,
                                  "the pattern has a back reference, which RE2's syntax lacks");
}

static bool regex_infer(struct op_infer *infer)
{
    fact_copy(infer->out[0], infer->in[0]);
    infer->out[0]->dtype = DTYPE_BOOL;
    return true;
}

/* Where backtracking runs away, the slower matcher that follows all paths at once takes over. */
static int full_match(const pcre2_code *code, const struct string *string, pcre2_match_data *data,
                      pcre2_match_context *limits)
{
    PCRE2_SPTR bytes = (PCRE2_SPTR)string->bytes;
    int result = pcre2_match(code, bytes, string->length, 0, 0, data, limits), states[3000];
    if (result == PCRE2_ERROR_MATCHLIMIT || result == PCRE2_ERROR_HEAPLIMIT)
        result = pcre2_dfa_match(code, bytes, string->length, 0, 0, data, limits, states,
                                 COUNT_OF(states));
    bool invalid_text = result <= PCRE2_ERROR_UTF8_ERR1 && result >= PCRE2_ERROR_UTF8_ERR21;
    return invalid_text ? PCRE2_ERROR_NOMATCH : result;
}

static bool regex_run(struct op_run *run)
{
    enum { STEPS = 1000000, KILOBYTES = 65536 };
    const struct regex *op = run->params;
    pcre2_match_data *data = pcre2_match_data_create(1, NULL);
    pcre2_match_context *limits = pcre2_match_context_create(NULL);
    bool ok = (data && limits) || error_no_memory(run->error);
    if (ok) {
        pcre2_set_match_limit(limits, STEPS);
        pcre2_set_heap_limit(limits, KILOBYTES);
    }
    for (int64_t i = 0; ok && i < run->in[0]->count && !machine_cancelled(run->machine); i++) {
        int result = full_match(op->code, tensor_at(run->in[0], i), data, limits);
        ((uint8_t *)run->out[0]->data)[i] = result >= 0;
        if (result < PCRE2_ERROR_NOMATCH)
            ok = op_fail_element(run, ERROR_VALUE, 0, i, "on which the pattern is too costly: %s",
                                 label_pcre2(result).text);
    }
    pcre2_match_context_free(limits);
    pcre2_match_data_free(data);
    return ok;
}

/* clang-format off */
const struct op_def strings_ops[] = {
    { .name = "StringConcat", .since = 20, .inputs = { 2, 2 }, .types = TYPE(STRING),
      .same_type = INPUTS_ALL, .infer = infer_broadcast, .run = concat_run },
    { .name = "StringSplit", .since = 20, .inputs = { 1, 1 }, .outputs = { 2, 2 },
      .types = TYPE(STRING), .flags = OP_MAKES_OUTPUTS, OP_PARAMS(struct split, split_parse),
      .infer = split_infer, .run = split_run },
    { .name = "StringNormalizer", .since = 10, .inputs = { 1, 1 }, .types = TYPE(STRING),
      .flags = OP_MAKES_OUTPUTS, OP_PARAMS(struct normalizer, normalizer_parse),
      .infer = normalizer_infer, .run = normalizer_run },
    { .name = "RegexFullMatch", .since = 20, .inputs = { 1, 1 }, .types = TYPE(STRING),
      OP_PARAMS(struct regex, regex_parse), .infer = regex_infer, .run = regex_run },
    { 0 },
};
/* clang-format on */
