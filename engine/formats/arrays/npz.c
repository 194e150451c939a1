/* NumPy's .npz: a zip archive of .npy files. */
#include <errno.h>
#include <string.h>
#include <zip.h>

#include "engine/formats/arrays/npy.h"
#include "engine/formats/format.h"

struct reader {
    struct npy_source source;
    zip_t *zip;
    size_t index;
    zip_file_t *member; /* or NULL */
    int64_t position;   /* in it */
};

static void close_member(void *state)
{
    struct reader *reader = state;
    if (reader->member)
        zip_fclose(reader->member);
    reader->member = NULL;
    reader->position = 0;
}

static bool read_on(struct reader *reader, void *bytes, size_t length, struct error *error)
{
    for (size_t done = 0; done < length;) {
        zip_int64_t got = zip_fread(reader->member, (char *)bytes + done, length - done);
        if (got <= 0)
            return error_fail(error, ERROR_FILE, "%s",
                              got ? zip_file_strerror(reader->member) : "it is truncated");
        done += (size_t)got;
        reader->position += got;
    }
    /* libzip compares the checksum only once it has been asked for more than there is. */
    if (reader->position == reader->source.size && zip_fread(reader->member, &(char){ 0 }, 1) < 0)
        return error_fail(error, ERROR_FILE, "%s", zip_file_strerror(reader->member));
    return true;
}

/* What is compressed can only be read from its start. */
static bool read_member(struct npy_source *source, void *bytes, size_t length, struct error *error)
{
    struct reader *reader = source->state;
    if (source->position < reader->position)
        close_member(reader);
    if (!reader->member && !(reader->member = zip_fopen_index(reader->zip, reader->index, 0)))
        return error_fail(error, ERROR_FILE, "%s", zip_strerror(reader->zip));
    bool ok = true;
    while (ok && reader->position < source->position) {
        char passed[1 << 14];
        ok = read_on(reader, passed,
                     (size_t)min_i64(sizeof passed, source->position - reader->position), error);
    }
    if (ok && read_on(reader, bytes, length, error))
        return true;
    close_member(reader);
    return false;
}

static struct npy_source *npz_stream(const struct archive *archive, size_t index,
                                     struct arena *arena, struct error *error)
{
    zip_stat_t status;
    struct reader *reader = ARENA_NEW(arena, struct reader, 1);
    if (!reader || !arena_defer(arena, close_member, reader)) {
        (void)error_no_memory(error);
        return NULL;
    }
    if (zip_stat_index(archive->state, index, 0, &status) != 0) {
        error_set(error, ERROR_FILE, "%s", zip_strerror(archive->state));
        return NULL;
    }
    *reader =
        (struct reader){ .source = { read_member, reader, 0, (int64_t)(status.size & INT64_MAX) },
                         .zip = archive->state,
                         .index = index };
    return &reader->source;
}

static struct value *npz_get(const struct archive *archive, size_t index,
                             const struct fact *expected, struct pool *pool, struct error *error)
{
    (void)expected;
    struct arena arena = { 0 };
    struct npy_source *source = npz_stream(archive, index, &arena, error);
    struct value *tensor = source ? npy_decode(source, pool, error) : NULL;
    arena_free(&arena);
    if (!tensor)
        error_prefix(error, "array \"%s\": ", archive->names[index]);
    return tensor;
}

static void discard(void *zip)
{
    zip_discard(zip);
}

static zip_t *open_zip(const char *path, struct error *error)
{
    int code;
    zip_t *zip = zip_open(path, ZIP_RDONLY, &code);
    if (!zip) {
        zip_error_t cause;
        zip_error_init_with_code(&cause, code);
        error_set(error, ERROR_FILE, "%s",
                  code == ZIP_ER_NOZIP   ? "it is not a zip archive, or is truncated"
                  : code == ZIP_ER_NOENT ? strerror(ENOENT)
                                         : zip_error_strerror(&cause));
        zip_error_fini(&cause);
    }
    return zip;
}

static bool npz_open(struct archive *archive, const char *path, struct arena *arena,
                     struct error *error)
{
    zip_t *zip = open_zip(path, error);
    if (!zip)
        return false;
    if (!arena_defer(arena, discard, zip))
        return error_no_memory(error);
    size_t count = (size_t)zip_get_num_entries(zip, 0);
    *archive =
        (struct archive){ count, ARENA_NEW(arena, const char *, count), npz_get, zip, npz_stream };
    for (size_t i = 0; archive->names && i < count; i++) {
        const char *name = zip_get_name(zip, i, 0);
        if (!name)
            return error_fail(error, ERROR_FILE, "%s", zip_strerror(zip));
        archive->names[i] =
            arena_string(arena, name, strlen(name) - (text_ends_with(name, ".npy") ? 4 : 0));
    }
    return !arena->failed || error_no_memory(error);
}

/* libzip pulls each member in turn while it closes the archive, so one tensor is held at a time. */
struct member {
    const struct archive *archive;
    size_t index;
    struct pool *pool;
    struct error *error;
    struct npy_encoding encoding;
    size_t position;
};

static bool open_member(struct member *member)
{
    const struct archive *archive = member->archive;
    struct value *value = archive->get(archive, member->index, NULL, member->pool, member->error);
    bool ok = value && npy_encode(value, member->pool, &member->encoding, member->error);
    if (value && !ok)
        error_prefix(member->error, "\"%s\": ", archive->names[member->index]);
    value_release(value);
    member->position = 0;
    return ok;
}

static zip_int64_t pull_member(struct member *member, void *bytes, size_t room)
{
    const struct npy_encoding *encoding = &member->encoding;
    size_t header = encoding->header.length, at = member->position;
    size_t left = at < header ? header - at : header + value_bytes(encoding->body) - at;
    size_t length = left < room ? left : room;
    memcpy(bytes,
           at < header ? encoding->header.bytes + at : (char *)encoding->body->data + at - header,
           length);
    member->position += length;
    return (zip_int64_t)length;
}

static zip_int64_t serve_member(void *state, void *data, zip_uint64_t length,
                                zip_source_cmd_t asked)
{
    struct member *member = state;
    switch (asked) {
    case ZIP_SOURCE_OPEN:
        return open_member(member) ? 0 : -1;
    case ZIP_SOURCE_READ:
        return pull_member(member, data, length);
    case ZIP_SOURCE_CLOSE:
    case ZIP_SOURCE_FREE:
        npy_encoding_free(&member->encoding);
        return 0;
    case ZIP_SOURCE_STAT:
        zip_stat_init(data);
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_ERROR:
        memcpy(data, (int[]){ ZIP_ER_READ, 0 }, 2 * sizeof(int));
        return 2 * sizeof(int);
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_READABLE;
    default:
        return -1;
    }
}

static bool add_member(zip_t *zip, struct member *member, struct arena *arena)
{
    const char *name = member->archive->names[member->index];
    const char *file = *name ? arena_printf(arena, "%s.npy", name)
                             : arena_printf(arena, "arr_%zu.npy", member->index);
    zip_source_t *source = file ? zip_source_function(zip, serve_member, member) : NULL;
    zip_int64_t added = source ? zip_file_add(zip, file, source, ZIP_FL_ENC_GUESS) : -1;
    if (added < 0)
        zip_source_free(source);
    return added >= 0 && zip_set_file_compression(zip, (zip_uint64_t)added, ZIP_CM_STORE, 0) == 0;
}

/* libzip would write to a temporary file of its own, which a signal would leave behind. So it is
 * given the output's stream, as an empty archive that it may write to. */
static zip_int64_t serve_stream(void *stream, void *data, zip_uint64_t length,
                                zip_source_cmd_t command)
{
    const zip_source_args_seek_t *seek = data;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_STAT:
        zip_stat_init(data);
        ((zip_stat_t *)data)->valid = ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_WRITE:
        return fwrite(data, 1, length, stream) == length ? (zip_int64_t)length : -1;
    case ZIP_SOURCE_SEEK_WRITE:
        return fseeko(stream, seek->offset, seek->whence);
    case ZIP_SOURCE_TELL_WRITE:
        return ftello(stream);
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&(zip_error_t){ .zip_err = ZIP_ER_WRITE, .sys_err = errno }, data,
                                 length);
    default:
        return 0;
    }
}

static zip_t *create_zip(FILE *stream, struct error *error)
{
    zip_source_t *source = zip_source_function_create(serve_stream, stream, NULL);
    zip_t *zip = source ? zip_open_from_source(source, ZIP_CREATE | ZIP_TRUNCATE, NULL) : NULL;
    if (!zip) {
        zip_source_free(source);
        (void)error_no_memory(error);
    }
    return zip;
}

static bool npz_write(struct output *output, const struct archive *archive, struct pool *pool,
                      struct error *error)
{
    zip_t *zip = create_zip(output->stream, error);
    if (!zip)
        return false;
    error_clear(error);
    struct arena arena = { 0 };
    struct member *members = ARENA_NEW(&arena, struct member, archive->count);
    bool ok = members != NULL;
    for (size_t i = 0; ok && i < archive->count; i++) {
        members[i] =
            (struct member){ .archive = archive, .index = i, .pool = pool, .error = error };
        ok = add_member(zip, &members[i], &arena);
    }
    if (!ok || zip_close(zip) != 0) {
        if (arena.failed)
            (void)error_no_memory(error);
        else if (!error->kind)
            error_set(error, ERROR_FILE, "%s", zip_strerror(zip));
        zip_discard(zip);
        ok = false;
    }
    arena_free(&arena);
    return ok;
}

const struct format npz_format = {
    .extension = ".npz", .holds_several = true, .open = npz_open, .write = npz_write
};
