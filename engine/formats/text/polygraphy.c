/* Polygraphy's saved inputs and outputs: JSON in which each array is a .npy file in base64, or by
 * now its offset and length. Of several runners, the first is read. */
#include <string.h>

#include "engine/formats/arrays/npy.h"
#include "engine/formats/text/json_file.h"

enum { CHUNK = 1 << 14 };

struct span {
    int64_t offset, length;
};

struct saved {
    const struct file *file;
    struct span *spans;
};

static int sextet(char digit)
{
    return digit >= 'A' && digit <= 'Z'   ? digit - 'A'
           : digit >= 'a' && digit <= 'z' ? digit - 'a' + 26
           : digit >= '0' && digit <= '9' ? digit - '0' + 52
           : digit == '+'                 ? 62
           : digit == '/'                 ? 63
                                          : -1;
}

struct encoded {
    const struct file *file;
    struct span span;
};

/* Byte n lies in the digits n + n / 3 and the one after it. */
static bool read_base64(struct npy_source *source, void *bytes, size_t length, struct error *error)
{
    const struct encoded *encoded = source->state;
    uint8_t *out = bytes;
    for (int64_t at = source->position, end = at + (int64_t)length; at < end;) {
        char digits[CHUNK];
        int64_t stop = min_i64(end, at + CHUNK / 2), first = at + at / 3;
        int64_t count = (stop - 1) + (stop - 1) / 3 + 2 - first;
        if (first + count > encoded->span.length)
            return error_fail(error, ERROR_FILE, "it is truncated");
        if (!file_read(encoded->file, encoded->span.offset + first, digits, (size_t)count, error))
            return false;
        for (; at < stop; at++) {
            const char *pair = digits + (at + at / 3 - first);
            int high = sextet(pair[0]), low = sextet(pair[1]);
            if (high < 0 || low < 0)
                return error_fail(error, ERROR_FILE, "its base64 is damaged or truncated");
            *out++ = (uint8_t)((high << 6 | low) >> (4 - 2 * (at % 3)));
        }
    }
    return true;
}

static struct value *polygraphy_get(const struct archive *archive, size_t index,
                                    const struct fact *expected, struct pool *pool,
                                    struct error *error)
{
    (void)expected;
    const struct saved *saved = archive->state;
    struct encoded encoded = { saved->file, saved->spans[index] };
    struct npy_source source = { read_base64, &encoded, 0, encoded.span.length / 4 * 3 };
    struct value *tensor = npy_decode(&source, pool, error);
    if (!tensor)
        error_prefix(error, "array \"%s\": ", archive->names[index]);
    return tensor;
}

/* The object of arrays by their names. Jansson's getters give NULL for what is not there. */
static json_t *iteration(json_t *root, size_t index)
{
    json_t *runner = json_array_get(json_object_get(root, "lst"), 0);
    if (runner)
        return json_object_get(json_array_get(json_array_get(runner, 1), index), "outputs");
    return json_is_array(root) ? json_array_get(root, index) : index ? NULL : root;
}

static bool find_span(json_t *item, int64_t size, struct span *span)
{
    json_t *inner = json_object_get(item, "values");
    json_t *pair = json_object_get(inner ? inner : item, "array");
    *span = (struct span){ json_integer_value(json_array_get(pair, 0)),
                           json_integer_value(json_array_get(pair, 1)) };
    return span->offset > 0 && span->length > 0 && span->length <= size - span->offset;
}

static bool list_arrays(struct archive *archive, json_t *arrays, struct arena *arena,
                        struct error *error)
{
    struct saved *saved = archive->state;
    size_t count = json_object_size(arrays);
    archive->names = ARENA_NEW(arena, const char *, count);
    saved->spans = ARENA_NEW(arena, struct span, count);
    for (void *at = json_object_iter(arrays); at && !arena->failed;
         at = json_object_iter_next(arrays, at)) {
        const char *name = json_object_iter_key(at);
        if (!find_span(json_object_iter_value(at), saved->file->seen.st_size,
                       &saved->spans[archive->count]))
            return error_fail(
                error, ERROR_FILE,
                "\"%s\" is not a NumPy array as Polygraphy saves it, nor nested lists", name);
        archive->names[archive->count++] = arena_string(arena, name, strlen(name));
    }
    if (arena->failed)
        return error_no_memory(error);
    return count || error_fail(error, ERROR_FILE, "it holds no arrays as Polygraphy saves them");
}

bool polygraphy_recognises(json_t *root)
{
    return json_is_object(json_object_iter_value(json_object_iter(iteration(root, 0))));
}

const struct archive *polygraphy_open(const struct file *file, json_t *root, int64_t *count,
                                      struct arena *arena, struct error *error)
{
    for (*count = 1; iteration(root, (size_t)*count);)
        ++*count;
    struct archive *archives = ARENA_NEW(arena, struct archive, *count);
    struct saved *saved = ARENA_NEW(arena, struct saved, *count);
    bool ok = (archives && saved) || error_no_memory(error);
    for (int64_t i = 0; ok && i < *count; i++) {
        saved[i].file = file;
        archives[i] = (struct archive){ .get = polygraphy_get, .state = &saved[i] };
        ok = list_arrays(&archives[i], iteration(root, (size_t)i), arena, error);
    }
    return ok ? archives : NULL;
}
