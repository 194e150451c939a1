#include "engine/formats/text/tokenizer.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "engine/formats/text/json_document.h"

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

enum { MOST_TOKENS = 1 << 22, MOST_NESTED_DECODERS = 4 };

struct token {
    const char *spelling; /* in the vocabulary; NULL for an id that is not there */
    bool special;
};

struct tokenizer {
    int64_t size;
    struct token *tokens;

    /* What the decoder does. */
    bool byte_level;          /* each character stands for a byte, as in GPT-2 */
    bool byte_fallback;       /* <0xE2> is that byte */
    bool spaced;              /* a space goes between tokens */
    const char *continuation; /* unless one starts with this, as ## in WordPiece; or NULL */
    bool cleans_up;           /* nor before punctuation */
    const char *space;        /* stands for one, as U+2581 in SentencePiece; or NULL */
    bool bare_first;          /* the first token loses that mark */
    bool bare_last;           /* and the last one, where it marks a word's end */
    bool strips_space;        /* the text loses a leading space */
};

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static const char *keep_mark(struct arena *arena, const char *mark)
{
    return *mark ? arena_string(arena, mark, strlen(mark)) : NULL;
}

static bool read_decoder(struct tokenizer *tokenizer, const json_t *decoder, int depth,
                         struct arena *arena, struct error *error)
{
    const char *type = text_at(decoder, "type");
    if (strcmp(type, "Sequence") == 0 && depth < MOST_NESTED_DECODERS) {
        const json_t *steps = json_object_get(decoder, "decoders");
        for (size_t i = 0; i < json_array_size(steps); i++)
            if (!read_decoder(tokenizer, json_array_get(steps, i), depth + 1, arena, error))
                return false;
    } else if (strcmp(type, "ByteLevel") == 0) {
        tokenizer->byte_level = true;
    } else if (strcmp(type, "ByteFallback") == 0) {
        tokenizer->byte_fallback = true;
    } else if (strcmp(type, "Metaspace") == 0) {
        tokenizer->space = keep_mark(arena, text_at(decoder, "replacement"));
        tokenizer->bare_first = strcmp(text_at(decoder, "prepend_scheme"), "never") != 0 &&
                                !json_is_false(json_object_get(decoder, "add_prefix_space"));
    } else if (strcmp(type, "Replace") == 0 && strcmp(text_at(decoder, "content"), " ") == 0) {
        tokenizer->space = keep_mark(arena, text_at(json_object_get(decoder, "pattern"), "String"));
    } else if (strcmp(type, "Strip") == 0 && strcmp(text_at(decoder, "content"), " ") == 0) {
        tokenizer->strips_space = json_integer_value(json_object_get(decoder, "start")) > 0;
    } else if (strcmp(type, "BPEDecoder") == 0) {
        tokenizer->space = keep_mark(arena, text_at(decoder, "suffix"));
        tokenizer->bare_last = true;
    } else if (strcmp(type, "WordPiece") == 0) {
        tokenizer->spaced = true;
        tokenizer->continuation = keep_mark(arena, text_at(decoder, "prefix"));
        tokenizer->cleans_up = json_is_true(json_object_get(decoder, "cleanup"));
    } else if (!json_is_object(decoder)) {
        tokenizer->spaced = true;
    } else if (strcmp(type, "Fuse") != 0) {
        return error_fail(error, ERROR_FILE, "its decoder \"%s\" is not one that onnxview knows",
                          type);
    }
    return true;
}

/* Until there is a table, this only finds the size that it needs. */
static void put_token(struct tokenizer *tokenizer, int64_t id, const char *spelling, bool special,
                      struct arena *arena)
{
    if (!spelling || id < 0 || id >= MOST_TOKENS)
        return;
    tokenizer->size = max_i64(tokenizer->size, id + 1);
    if (tokenizer->tokens)
        tokenizer->tokens[id] =
            (struct token){ arena_string(arena, spelling, strlen(spelling)), special };
}

/* Unigram lists its tokens with their scores, and the other models map each to its id. */
static void put_tokens(struct tokenizer *tokenizer, const json_t *root, struct arena *arena)
{
    json_t *vocabulary = json_object_get(json_object_get(root, "model"), "vocab"), *item;
    const json_t *added = json_object_get(root, "added_tokens");
    for (size_t i = 0; i < json_array_size(vocabulary); i++)
        put_token(tokenizer, (int64_t)i,
                  json_string_value(json_array_get(json_array_get(vocabulary, i), 0)), false,
                  arena);
    const char *key;
    json_object_foreach(vocabulary, key, item)
    {
        put_token(tokenizer, json_is_integer(item) ? json_integer_value(item) : -1, key, false,
                  arena);
    }
    for (size_t i = 0; i < json_array_size(added); i++) {
        item = json_array_get(added, i);
        put_token(tokenizer, json_integer_value(json_object_get(item, "id")),
                  json_string_value(json_object_get(item, "content")),
                  json_is_true(json_object_get(item, "special")), arena);
    }
}

const struct tokenizer *tokenizer_parse(const char *text, struct arena *arena, struct error *error)
{
    struct tokenizer found = { 0 };
    json_t *root = json_document_parse(text, error);
    if (!root)
        return NULL;
    put_tokens(&found, root, arena);
    bool ok = found.size ? read_decoder(&found, json_object_get(root, "decoder"), 0, arena, error)
                         : error_fail(error, ERROR_FILE, "it holds no vocabulary");
    if (ok && (found.tokens = ARENA_NEW(arena, struct token, found.size)))
        put_tokens(&found, root, arena);
    json_decref(root);
    const struct tokenizer *tokenizer = ok ? arena_copy(arena, &found, 1, sizeof found) : NULL;
    return ok && (!arena->failed || error_no_memory(error)) ? tokenizer : NULL;
}

int64_t tokenizer_size(const struct tokenizer *tokenizer)
{
    return tokenizer->size;
}

/* Printable bytes stand for themselves, and the others, in order, for the characters from U+0100
 * on. -1 for a character that stands for no byte. */
static int byte_for(int32_t character)
{
    if ((character > ' ' && character <= '~') ||
        (character > 0xa0 && character <= 0xff && character != 0xad))
        return character;
    int place = character - 0x100;
    return place < 0 || place > 67 ? -1 : place <= ' ' ? place : place < 67 ? place + 94 : 0xad;
}

static void add_byte(struct text *out, int byte)
{
    if (byte)
        text_add_bytes(out, &(char){ (char)byte }, 1);
    else
        text_add(out, TEXT_HELD_NUL);
}

/* Added tokens are spelt plainly, also in a byte-level vocabulary. */
static void add_byte_level(struct text *out, const char *spelling)
{
    size_t start = out->length;
    for (const char *at = spelling, *end = at + strlen(at); at < end;) {
        int byte = byte_for(utf8_next(&at, end));
        if (byte < 0) {
            text_truncate(out, start);
            text_add(out, spelling);
            return;
        }
        add_byte(out, byte);
    }
}

/* The byte of a token such as <0xE2>, or -1. */
static int fallback_byte(const struct tokenizer *tokenizer, const char *spelling)
{
    bool is_byte = tokenizer->byte_fallback && text_starts_with(spelling, "<0x") &&
                   isxdigit((unsigned char)spelling[3]) && isxdigit((unsigned char)spelling[4]) &&
                   strcmp(spelling + 5, ">") == 0;
    return is_byte ? (int)strtol(spelling + 3, NULL, 16) : -1;
}

static bool clings_to_the_word_before(const char *spelling)
{
    static const char *const starts[] = { ".", "?", "!", ",", "n't", "'m", "'s", "'ve", "'re" };
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_starts_with(spelling, starts[i]))
            return true;
    return false;
}

static void add_spelling(const struct tokenizer *tokenizer, const char *spelling, bool first,
                         bool last, struct text *out)
{
    const char *continuation = tokenizer->continuation, *space = tokenizer->space;
    if (fallback_byte(tokenizer, spelling) >= 0) {
        add_byte(out, fallback_byte(tokenizer, spelling));
        return;
    }
    if (tokenizer->byte_level) {
        add_byte_level(out, spelling);
        return;
    }
    if (!first && continuation && text_starts_with(spelling, continuation))
        spelling += strlen(continuation);
    else if (!first && tokenizer->spaced &&
             !(tokenizer->cleans_up && clings_to_the_word_before(spelling)))
        text_add(out, " ");
    bool bare = (first && tokenizer->bare_first) || (last && tokenizer->bare_last);
    for (const char *mark; space && (mark = strstr(spelling, space));
         spelling = mark + strlen(space)) {
        text_add_bytes(out, spelling, (size_t)(mark - spelling));
        text_add(out, bare ? "" : " ");
    }
    text_add(out, spelling);
}

static const struct token *token_of(const struct tokenizer *tokenizer, int64_t id)
{
    return id >= 0 && id < tokenizer->size && tokenizer->tokens[id].spelling
               ? &tokenizer->tokens[id]
               : NULL;
}

void tokenizer_add_token(const struct tokenizer *tokenizer, int64_t id, struct text *out)
{
    const struct token *token = token_of(tokenizer, id);
    if (token && token->special)
        text_add(out, token->spelling);
    else if (token)
        add_spelling(tokenizer, token->spelling, false, false, out);
}

/* The length of the start of a character that was cut short, which counts as one fault. */
static size_t broken_length(const char *bytes, const char *end)
{
    size_t length = 1;
    for (; length < 3 && bytes + length < end; length++) {
        char completed[] = "\x80\x80\x80\x80";
        const char *at = memcpy(completed, bytes, length + 1);
        if (utf8_next(&at, completed + 4) <= 0 || (size_t)(at - completed) <= length)
            break;
    }
    return length;
}

static void add_mended(struct text *out, const char *at, const char *end)
{
    while (at < end) {
        const char *start = at;
        if (utf8_next(&at, end) != UTF8_INVALID) {
            text_add_bytes(out, start, (size_t)(at - start));
            continue;
        }
        text_add(out, REPLACEMENT_CHARACTER);
        at = start + broken_length(start, end);
    }
}

/* Where the `count` byte tokens from `start` on are no valid text, each of them is a fault. */
static void end_byte_run(struct text *bytes, size_t start, int64_t count)
{
    const char *at = text_string(bytes) + start, *end = text_string(bytes) + bytes->length;
    bool valid = true;
    while (count && !bytes->failed && valid && at < end)
        valid = utf8_next(&at, end) != UTF8_INVALID;
    if (!valid) {
        text_truncate(bytes, start);
        text_repeat(bytes, REPLACEMENT_CHARACTER, count);
    }
}

static bool is_shown(const struct tokenizer *tokenizer, int64_t id)
{
    return token_of(tokenizer, id) && !tokenizer->tokens[id].special;
}

void tokenizer_decode(const struct tokenizer *tokenizer, const int64_t *ids, size_t count,
                      struct text *out)
{
    struct text bytes = { 0 };
    size_t run_start = 0;
    int64_t run_length = 0, shown = 0;
    while (count && !is_shown(tokenizer, ids[count - 1]))
        count--;
    for (size_t i = 0; i < count; i++) {
        if (!is_shown(tokenizer, ids[i]))
            continue;
        const char *spelling = tokenizer->tokens[ids[i]].spelling;
        bool is_byte = fallback_byte(tokenizer, spelling) >= 0;
        end_byte_run(&bytes, run_start, is_byte ? 0 : run_length);
        run_length = is_byte ? run_length + 1 : 0;
        add_spelling(tokenizer, spelling, !shown++, i + 1 == count, &bytes);
        run_start = is_byte ? run_start : bytes.length;
    }
    end_byte_run(&bytes, run_start, run_length);
    const char *text = text_string(&bytes);
    if (!bytes.failed)
        add_mended(out, text + (tokenizer->strips_space && *text == ' '), text + bytes.length);
    out->failed |= bytes.failed;
    text_free(&bytes);
}
