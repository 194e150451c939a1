/* Tensor files: one table of formats, chosen by the file's extension. */
#ifndef ENGINE_FORMATS_FORMAT_H
#define ENGINE_FORMATS_FORMAT_H

#include "engine/formats/file.h"
#include "engine/tensor/fact.h"

/* Named values that are fetched one at a time, so that a large set never sits in memory whole. It
 * is what a format reads a file as, and what it writes one from. */
struct archive {
    size_t count;
    const char **names; /* "" for a value that has none */

    /* `expected` may be NULL. It settles what the file leaves open, such as a .pb file's kind. */
    struct value *(*get)(const struct archive *archive, size_t index, const struct fact *expected,
                         struct pool *pool, struct error *error);
    void *state;

    /* The bytes of a value that is held as NumPy encodes it, in `arena`. It may be NULL. */
    struct npy_source *(*stream)(const struct archive *archive, size_t index, struct arena *arena,
                                 struct error *error);
};

struct image_options;

/* For a file that is no tensor until an input says what to make of it. */
struct adaptation {
    const struct file *file;
    const struct fact *expected;
    const struct image_options *image; /* NULL where none were given */
    struct text *note;                 /* takes a phrase on what was done, if anything was */
    struct pool *pool;
    struct error *error;
};

struct format {
    const char *extension;
    bool holds_several;

    /* Either may be NULL. Their messages need not name the file. `arena` owns all that is opened.
     */
    bool (*open)(struct archive *archive, const char *path, struct arena *arena,
                 struct error *error);
    bool (*write)(struct output *output, const struct archive *archive, struct pool *pool,
                  struct error *error);

    /* For a format that holds several sets of values: an array of them. Otherwise NULL. */
    const struct archive *(*open_sets)(const char *path, int64_t *count, struct arena *arena,
                                       struct error *error);

    /* In place of `open`. The result may still differ from what is expected. */
    struct value *(*adapt)(const struct adaptation *request);
};

/* The archive lives in `arena`; NULL on failure. A folder opens as its .npy and .pb files. */
const struct archive *archive_open(const char *path, struct arena *arena, struct error *error);

/* The file appears whole, or not at all. */
bool archive_write(const char *path, const struct archive *archive, struct pool *pool,
                   struct error *error);
bool value_write(const char *path, const char *name, const struct value *value,
                 struct error *error);

/* NULL where no format has that path's extension. */
const struct format *format_of(const char *path);

/* For formats: whether `value_write` made it, and not a choice that happened to find only one. */
bool archive_is_one_value(const struct archive *archive);

/* For formats: a file that stays open as long as `arena` lives; NULL on failure. */
const struct file *file_new(struct arena *arena, const char *path, struct error *error);

/* For formats: an archive of one value. */
bool archive_init_single(struct archive *archive, struct arena *arena, const char *name,
                         struct error *error);

#endif
