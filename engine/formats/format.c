#include "engine/formats/format.h"

#include <string.h>

extern const struct format csv_format, tsv_format, txt_format;
extern const struct format npy_format;
extern const struct format npz_format;
extern const struct format pb_format;
extern const struct format safetensors_format;
extern const struct format json_format;
extern const struct format bin_format, raw_format;
extern const struct format png_format, jpg_format, jpeg_format, bmp_format, webp_format;
extern const struct format wav_format, flac_format, mp3_format, ogg_format;

static const struct format *const formats[] = {
    &npy_format, &npz_format,  &pb_format,   &safetensors_format, &json_format,
    &csv_format, &tsv_format,  &txt_format,  &bin_format,         &raw_format,
    &png_format, &jpg_format,  &jpeg_format, &bmp_format,         &webp_format,
    &wav_format, &flac_format, &mp3_format,  &ogg_format,
};

const struct format *format_of(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (text_ends_with(path, formats[i]->extension))
            return formats[i];
    return NULL;
}

static const struct format *usable_format(const char *path, bool writing, struct error *error)
{
    const struct format *format = format_of(path);
    if (format && (writing ? format->write != NULL : format->open || format->adapt))
        return format;
    error_set(error, ERROR_USAGE, "cannot %s %s: its name must end in one of",
              writing ? "write" : "read", path);
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (writing ? formats[i]->write != NULL : formats[i]->open || formats[i]->adapt)
            error_append(error, " %s", formats[i]->extension);
    return NULL;
}

static void name_the_file(struct error *error, const char *path)
{
    if (!error->node && !strstr(error->message, path))
        error_prefix(error, "%s: ", path);
}

bool archive_init_single(struct archive *archive, struct arena *arena, const char *name,
                         struct error *error)
{
    archive->count = 1;
    archive->names = arena_copy(arena, &name, 1, sizeof name);
    return archive->names || error_no_memory(error);
}

const struct file *file_new(struct arena *arena, const char *path, struct error *error)
{
    struct file *file = ARENA_NEW(arena, struct file, 1);
    return (file ? file_open_in(file, path, arena, error) : error_no_memory(error)) ? file : NULL;
}

static struct value *get_adapted(const struct archive *archive, size_t index,
                                 const struct fact *expected, struct pool *pool,
                                 struct error *error)
{
    (void)index;
    const struct file *file = archive->state;
    struct draft unknown;
    struct text unused = { 0 };
    struct adaptation request = { file, expected ? expected : draft_init(&unknown),
                                  NULL, &unused,
                                  pool, error };
    struct value *value = format_of(file->path)->adapt(&request);
    text_free(&unused);
    return value;
}

static bool open_adapted(struct archive *archive, const char *path, struct arena *arena,
                         struct error *error)
{
    archive->get = get_adapted;
    archive->state = (void *)file_new(arena, path, error);
    return archive->state && archive_init_single(archive, arena, "", error);
}

struct opened {
    struct archive inner;
    const char *path;
};

static struct value *get_from_file(const struct archive *archive, size_t index,
                                   const struct fact *expected, struct pool *pool,
                                   struct error *error)
{
    const struct opened *opened = archive->state;
    struct value *value = opened->inner.get(&opened->inner, index, expected, pool, error);
    if (!value)
        name_the_file(error, opened->path);
    return value;
}

static struct npy_source *stream_from_file(const struct archive *archive, size_t index,
                                           struct arena *arena, struct error *error)
{
    const struct opened *opened = archive->state;
    return opened->inner.stream(&opened->inner, index, arena, error);
}

static struct value *get_from_folder(const struct archive *archive, size_t index,
                                     const struct fact *expected, struct pool *pool,
                                     struct error *error)
{
    struct arena arena = { 0 };
    const struct archive *file =
        archive_open(((const char **)archive->state)[index], &arena, error);
    struct value *value = file ? file->get(file, 0, expected, pool, error) : NULL;
    arena_free(&arena);
    return value;
}

/* Each value takes its file's name, without the extension. */
static bool open_folder(struct archive *archive, const char *path, struct arena *arena,
                        struct error *error)
{
    const char **files = folder_list(arena, path, error);
    if (!files)
        return false;
    size_t count = 0;
    while (files[count])
        count++;
    *archive =
        (struct archive){ 0, ARENA_NEW(arena, const char *, count), get_from_folder, files, NULL };
    for (size_t i = 0; archive->names && i < count; i++) {
        const struct format *format = format_of(files[i]);
        if (format != &npy_format && format != &pb_format)
            continue;
        archive->names[archive->count] =
            arena_string(arena, files[i], strlen(files[i]) - strlen(format->extension));
        files[archive->count++] = path_join(arena, path, files[i]);
    }
    return !arena->failed || error_no_memory(error);
}

const struct archive *archive_open(const char *path, struct arena *arena, struct error *error)
{
    struct archive *archive = ARENA_NEW(arena, struct archive, 1);
    struct opened *opened = ARENA_NEW(arena, struct opened, 1);
    if (!archive || !opened || !(opened->path = arena_string(arena, path, strlen(path)))) {
        (void)error_no_memory(error);
        return NULL;
    }
    if (path_is_folder(path))
        return open_folder(archive, path, arena, error) ? archive : NULL;

    const struct format *format = usable_format(path, false, error);
    if (!format ||
        !(format->open ? format->open : open_adapted)(&opened->inner, opened->path, arena, error)) {
        name_the_file(error, path);
        return NULL;
    }
    *archive = (struct archive){ opened->inner.count, opened->inner.names, get_from_file, opened,
                                 opened->inner.stream ? stream_from_file : NULL };
    return archive;
}

bool archive_write(const char *path, const struct archive *archive, struct pool *pool,
                   struct error *error)
{
    const struct format *format = usable_format(path, true, error);
    if (!format)
        return false;
    if (archive->count != 1 && !format->holds_several)
        return error_fail(error, ERROR_USAGE, "a %s file holds one tensor, not %zu; use .npz",
                          format->extension, archive->count);
    struct output output;
    if (!output_open(&output, path, error))
        return false;
    if (output_close(&output, format->write(&output, archive, pool, error), error))
        return true;
    name_the_file(error, path);
    return false;
}

static struct value *get_only(const struct archive *archive, size_t index,
                              const struct fact *expected, struct pool *pool, struct error *error)
{
    (void)index, (void)expected, (void)pool, (void)error;
    return value_retain(archive->state);
}

bool archive_is_one_value(const struct archive *archive)
{
    return archive->get == get_only;
}

bool value_write(const char *path, const char *name, const struct value *value, struct error *error)
{
    struct archive archive = { 1, &name, get_only, (void *)value, NULL };
    return archive_write(path, &archive, value->buffer->pool, error);
}
