/* What a model's outputs stand for: its class names and its tokens. Each is looked for on first
 * use, in the model and in the files around it, unless the user has named a file. */
#ifndef ENGINE_MODEL_GLOSSARY_H
#define ENGINE_MODEL_GLOSSARY_H

#include "engine/formats/text/labels.h"
#include "engine/formats/text/tokenizer.h"
#include "engine/model/model.h"

/* Where one kind of names has come from. */
struct glossary_source {
    enum { SOURCE_UNSOUGHT, SOURCE_SOUGHT, SOURCE_GIVEN } state;
    const char *name; /* a path, or words on the metadata; NULL where there is none */
    struct arena arena;
};

/* Zero-initialised is empty. It forgets all when it is asked about a model of another path, and
 * what it found by itself when the model's file has changed. */
struct glossary {
    char *model_path;
    struct timespec model_time;
    struct labels labels;
    const struct tokenizer *tokenizer;
    struct label tokenizer_problem; /* why the file that was found is of no use, or "" */
    struct glossary_source labels_source, tokenizer_source;
};

void glossary_free(struct glossary *glossary);

/* These take the user's file in place of what would be found. A failure changes nothing. */
bool glossary_read_labels(struct glossary *glossary, const struct model *model, const char *path,
                          struct error *error);
bool glossary_read_tokenizer(struct glossary *glossary, const struct model *model, const char *path,
                             struct error *error);

/* These fill in `labels` or `tokenizer` where there are any, and fail only for lack of memory. */
bool glossary_find_labels(struct glossary *glossary, const struct model *model,
                          struct error *error);
bool glossary_find_tokenizer(struct glossary *glossary, const struct model *model,
                             struct error *error);

enum meaning { MEANING_NONE, MEANING_CLASSES, MEANING_TOKENS };

/* What the places along an axis of this length stand for. It fails only for lack of memory. */
bool glossary_explain_axis(struct glossary *glossary, const struct model *model, int64_t length,
                           enum meaning *meaning, struct error *error);

/* Adds the name of a place along such an axis, if it has one. */
void glossary_add_name(const struct glossary *glossary, enum meaning meaning, int64_t index,
                       struct text *out);

#endif
