/* .json files: the parsing that both kinds share, and writing.
 *
 * Jansson gets the text with an offset and a length in place of each array in base64, so a file of
 * gigabytes from Polygraphy opens in little memory. */
#include "engine/formats/text/json_file.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/report/json_text.h"

#define NPY_IN_BASE64 "k05VTVBZ"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { CHUNK = 1 << 14 };

struct slimmer {
    struct text text;
    enum { OUTSIDE, IN_STRING, ESCAPED, IN_ARRAY } state;
    size_t string_start;  /* in `text`, at its quote */
    size_t word_length;   /* of the number or bare word that `text` ends with */
    int64_t array_offset; /* in the file */
};

/* Python writes NaN, Infinity and integers beyond int64, which Jansson takes only as strings. */
static void end_word(struct slimmer *slimmer)
{
    struct text *text = &slimmer->text;
    size_t length = slimmer->word_length;
    slimmer->word_length = 0;
    if (!length || text->failed || length >= sizeof(struct label))
        return;
    const char *word = text_string(text) + text->length - length, *bare = word + (*word == '-');
    errno = 0;
    if (!bare[strspn(bare, "0123456789")])
        (void)strtoll(word, NULL, 10);
    if (errno != ERANGE && strcmp(bare, "NaN") != 0 && strcmp(bare, "Infinity") != 0)
        return;
    struct label copy = label_printf("%s", word);
    text_truncate(text, text->length - length);
    text_printf(text, "\"%s\"", copy.text);
}

static void slim_byte(struct slimmer *slimmer, char byte, int64_t offset)
{
    struct text *text = &slimmer->text;
    size_t magic = strlen(NPY_IN_BASE64);
    if (slimmer->state == IN_ARRAY) {
        text_printf(text, "[%" PRId64 ",%" PRId64 "]", slimmer->array_offset,
                    offset - slimmer->array_offset);
        slimmer->state = OUTSIDE;
        return;
    }
    if (slimmer->state == OUTSIDE &&
        (isalnum((unsigned char)byte) || (byte && strchr("+-.", byte))))
        slimmer->word_length++;
    else
        end_word(slimmer);
    if (slimmer->state == OUTSIDE)
        slimmer->string_start = text->length;
    text_add_bytes(text, &byte, 1);
    slimmer->state = slimmer->state == ESCAPED   ? IN_STRING
                     : slimmer->state == OUTSIDE ? (byte == '"' ? IN_STRING : OUTSIDE)
                     : byte == '"'               ? OUTSIDE
                     : byte == '\\'              ? ESCAPED
                                                 : IN_STRING;
    if (slimmer->state == IN_STRING && text->length == slimmer->string_start + 1 + magic &&
        memcmp(text->bytes + slimmer->string_start + 1, NPY_IN_BASE64, magic) == 0) {
        text_truncate(text, slimmer->string_start);
        slimmer->array_offset = offset + 1 - (int64_t)magic;
        slimmer->state = IN_ARRAY;
    }
}

static json_t *read_slim(const struct file *file, struct error *error)
{
    struct slimmer slimmer = { 0 };
    bool ok = true;
    for (int64_t offset = 0; ok && offset < file->seen.st_size; offset += CHUNK) {
        char chunk[CHUNK];
        size_t length = (size_t)min_i64(CHUNK, file->seen.st_size - offset);
        ok = file_read(file, offset, chunk, length, error);
        for (const char *at = chunk; ok && at < chunk + length; at++) {
            if (slimmer.state == IN_ARRAY && !(at = memchr(at, '"', (size_t)(chunk + length - at))))
                break;
            slim_byte(&slimmer, *at, offset + (at - chunk));
        }
    }
    end_word(&slimmer);
    const char *text = text_string(&slimmer.text);
    size_t mark = text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    json_error_t problem;
    json_t *root = NULL;
    if (ok && slimmer.text.failed)
        (void)error_no_memory(error);
    else if (ok && !slimmer.text.length)
        error_set(error, ERROR_FILE, "it is empty");
    else if (ok && !(root = json_loadb(text + mark, slimmer.text.length - mark,
                                       JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES,
                                       &problem)))
        error_set(error, ERROR_FILE, "it is not JSON: line %d: %s", problem.line, problem.text);
    text_free(&slimmer.text);
    return root;
}

static void release_root(void *root)
{
    json_decref(root);
}

static const struct archive *json_file_open_sets(const char *path, int64_t *count,
                                                 struct arena *arena, struct error *error)
{
    const struct file *file = file_new(arena, path, error);
    json_t *root = file ? read_slim(file, error) : NULL;
    if (!root)
        return NULL;
    struct archive *plain = ARENA_NEW(arena, struct archive, 1);
    if (!arena_defer(arena, release_root, root) || !plain) {
        (void)error_no_memory(error);
        return NULL;
    }
    if (polygraphy_recognises(root))
        return polygraphy_open(file, root, count, arena, error);
    *count = 1;
    return json_lists_open(plain, root, arena, error) ? plain : NULL;
}

static bool json_file_open(struct archive *archive, const char *path, struct arena *arena,
                           struct error *error)
{
    const struct archive *first = json_file_open_sets(path, &(int64_t){ 0 }, arena, error);
    if (first)
        *archive = *first;
    return first != NULL;
}

static bool json_file_write(struct output *output, const struct archive *archive, struct pool *pool,
                            struct error *error)
{
    struct text text = { 0 };
    struct json_writer writer = { .text = &text,
                                  .stream = output->stream,
                                  .line_per_row = true,
                                  .cancel = pool ? pool->cancel : NULL };
    bool named = !archive_is_one_value(archive), ok = true, whole = true;
    text_add(&text, named ? "{" : "");
    for (size_t i = 0; ok && whole && i < archive->count; i++) {
        if (named) {
            text_add(&text, i ? ",\n" : "");
            json_text_string(&text, archive->names[i], strlen(archive->names[i]));
            text_add(&text, ":");
        }
        struct value *value = archive->get(archive, i, NULL, pool, error);
        if ((ok = value != NULL))
            whole = json_write_value(&writer, value);
        value_release(value);
    }
    text_add(&text, named ? "}\n" : "\n");
    json_flush(&writer);
    if (ok && text.failed)
        ok = error_no_memory(error);
    else if (ok && !whole && !ferror(output->stream)) /* closing it reports a failed write */
        ok = error_interrupted(error);
    text_free(&text);
    return ok;
}

const struct format json_format = { .extension = ".json",
                                    .holds_several = true,
                                    .open = json_file_open,
                                    .open_sets = json_file_open_sets,
                                    .write = json_file_write };
