#include "engine/model/glossary.h"

#include <stdlib.h>
#include <string.h>

#include "engine/formats/text/text_file.h"

static void forget_labels(struct glossary *glossary)
{
    arena_free(&glossary->labels_source.arena);
    glossary->labels_source = (struct glossary_source){ 0 };
    glossary->labels = (struct labels){ 0 };
}

static void forget_tokenizer(struct glossary *glossary)
{
    arena_free(&glossary->tokenizer_source.arena);
    glossary->tokenizer_source = (struct glossary_source){ 0 };
    glossary->tokenizer = NULL;
    glossary->tokenizer_problem.text[0] = '\0';
}

void glossary_free(struct glossary *glossary)
{
    forget_labels(glossary);
    forget_tokenizer(glossary);
    free(glossary->model_path);
    glossary->model_path = NULL;
}

static bool follow_model(struct glossary *glossary, const struct model *model, struct error *error)
{
    struct timespec time = model->storage.file.seen.st_mtim;
    if (!glossary->model_path || strcmp(glossary->model_path, model->path) != 0) {
        glossary_free(glossary);
        glossary->model_path = strdup(model->path);
    }
    bool changed =
        time.tv_sec != glossary->model_time.tv_sec || time.tv_nsec != glossary->model_time.tv_nsec;
    if (changed && glossary->labels_source.state != SOURCE_GIVEN)
        forget_labels(glossary);
    if (changed && glossary->tokenizer_source.state != SOURCE_GIVEN)
        forget_tokenizer(glossary);
    glossary->model_time = time;
    return glossary->model_path || error_no_memory(error);
}

/* Parses the text of class names or of a tokenizer, and takes the result in place of the former. */
typedef bool adopter(struct glossary *glossary, const char *text, struct glossary_source source,
                     struct error *error);

static bool adopt_labels(struct glossary *glossary, const char *text, struct glossary_source source,
                         struct error *error)
{
    struct labels labels;
    source.name = arena_printf(&source.arena, "%s", source.name);
    if (source.name ? !labels_parse(&labels, text, &source.arena, error)
                    : !error_no_memory(error)) {
        arena_free(&source.arena);
        return false;
    }
    forget_labels(glossary);
    glossary->labels = labels;
    glossary->labels_source = source;
    return true;
}

static bool adopt_tokenizer(struct glossary *glossary, const char *text,
                            struct glossary_source source, struct error *error)
{
    source.name = arena_printf(&source.arena, "%s", source.name);
    const struct tokenizer *tokenizer = tokenizer_parse(text, &source.arena, error);
    if (!tokenizer) {
        arena_free(&source.arena);
        return false;
    }
    forget_tokenizer(glossary);
    glossary->tokenizer = tokenizer;
    glossary->tokenizer_source = source;
    return true;
}

static bool adopt_file(struct glossary *glossary, struct glossary_source source, adopter *adopt,
                       struct error *error)
{
    struct arena scratch = { 0 };
    const char *text = text_file_read(source.name, &scratch, error);
    bool ok = text && adopt(glossary, text, source, error);
    if (!ok && error->kind != ERROR_MEMORY && !strstr(error->message, source.name))
        error_prefix(error, "%s: ", source.name);
    arena_free(&scratch);
    return ok;
}

bool glossary_read_labels(struct glossary *glossary, const struct model *model, const char *path,
                          struct error *error)
{
    return follow_model(glossary, model, error) &&
           adopt_file(glossary, (struct glossary_source){ SOURCE_GIVEN, .name = path },
                      adopt_labels, error);
}

bool glossary_read_tokenizer(struct glossary *glossary, const struct model *model, const char *path,
                             struct error *error)
{
    return follow_model(glossary, model, error) &&
           adopt_file(glossary, (struct glossary_source){ SOURCE_GIVEN, .name = path },
                      adopt_tokenizer, error);
}

/* Takes the first of these files around the model that will do. Where none will, `error` is of the
 * last that was tried, if any. */
static bool adopt_neighbour(struct glossary *glossary, const struct model *model,
                            const char *const *names, adopter *adopt, struct error *error)
{
    struct arena scratch = { 0 };
    bool found = false, has_file = file_is(&model->storage.file, model->path);
    const char *folder = path_folder(&scratch, model->path);
    for (; has_file && !found && *names && error->kind != ERROR_MEMORY; names++) {
        const char *path = folder ? path_join(&scratch, folder, *names) : NULL;
        found =
            path ? path_exists(path) &&
                       adopt_file(glossary, (struct glossary_source){ SOURCE_SOUGHT, .name = path },
                                  adopt, error)
                 : error_no_memory(error);
    }
    arena_free(&scratch);
    return found;
}

static const char *metadata_of(const struct model *model, const char *key)
{
    for (size_t i = 0; i < model->proto->n_metadata_props; i++) {
        const Onnx__StringStringEntryProto *entry = model->proto->metadata_props[i];
        if (entry->key && strcmp(entry->key, key) == 0)
            return entry->value;
    }
    return NULL;
}

/* PaddleOCR lists its characters a line each, and puts CTC's blank before and a space after them.
 */
static bool adopt_characters(struct glossary *glossary, const char *characters, struct error *error)
{
    struct text lines = { 0 };
    text_printf(&lines, "<blank>\n%s%s<space>", characters,
                text_ends_with(characters, "\n") ? "" : "\n");
    struct glossary_source source = { SOURCE_SOUGHT, .name = "the model's metadata \"character\"" };
    bool ok = lines.failed ? error_no_memory(error)
                           : adopt_labels(glossary, text_string(&lines), source, error);
    text_free(&lines);
    return ok;
}

static bool adopt_metadata(struct glossary *glossary, const struct model *model,
                           struct error *error)
{
    static const char *const keys[] = { "names", "id2label", "labels", "classes", "class_names" };
    for (size_t i = 0; i < COUNT_OF(keys) && error->kind != ERROR_MEMORY; i++) {
        const char *text = metadata_of(model, keys[i]);
        struct label name = label_printf("the model's metadata \"%s\"", keys[i]);
        if (text &&
            adopt_labels(glossary, text,
                         (struct glossary_source){ SOURCE_SOUGHT, .name = name.text }, error))
            return true;
    }
    const char *characters = metadata_of(model, "character");
    return characters && error->kind != ERROR_MEMORY &&
           adopt_characters(glossary, characters, error);
}

bool glossary_find_labels(struct glossary *glossary, const struct model *model, struct error *error)
{
    static const char *const files[] = { "labels.txt",     "classes.txt", "imagenet_classes.txt",
                                         "synset.txt",     "labels.json", "config.json",
                                         "../config.json", NULL };
    if (!follow_model(glossary, model, error))
        return false;
    struct error problem;
    error_clear(&problem);
    if (glossary->labels_source.state || adopt_metadata(glossary, model, &problem) ||
        adopt_neighbour(glossary, model, files, adopt_labels, &problem))
        return true;
    if (problem.kind == ERROR_MEMORY)
        return error_no_memory(error);
    glossary->labels_source.state = SOURCE_SOUGHT;
    return true;
}

bool glossary_find_tokenizer(struct glossary *glossary, const struct model *model,
                             struct error *error)
{
    static const char *const files[] = { "tokenizer.json", "../tokenizer.json", NULL };
    if (!follow_model(glossary, model, error))
        return false;
    struct error problem;
    error_clear(&problem);
    if (glossary->tokenizer_source.state ||
        adopt_neighbour(glossary, model, files, adopt_tokenizer, &problem))
        return true;
    if (problem.kind == ERROR_MEMORY)
        return error_no_memory(error);
    glossary->tokenizer_source.state = SOURCE_SOUGHT;
    glossary->tokenizer_problem = label_printf("%s", problem.kind ? problem.message : "");
    return true;
}

/* A tokenizer takes a while to read, and an encoder's is of no use for its outputs. */
static bool predicts_tokens(const struct model *model)
{
    for (int i = 0; i < model->graph->output_count; i++)
        if (strcasestr(model->graph->outputs[i]->name, "logit"))
            return true;
    return false;
}

bool glossary_explain_axis(struct glossary *glossary, const struct model *model, int64_t length,
                           enum meaning *meaning, struct error *error)
{
    enum { PADDING_SHARE = 32 }; /* models round their vocabularies up, to suit their kernels */
    *meaning = MEANING_NONE;
    if (!glossary_find_labels(glossary, model, error))
        return false;
    if (glossary->labels.count == length && length > 0) {
        *meaning = MEANING_CLASSES;
    } else if (predicts_tokens(model)) {
        if (!glossary_find_tokenizer(glossary, model, error))
            return false;
        int64_t size = glossary->tokenizer ? tokenizer_size(glossary->tokenizer) : 0;
        *meaning = size && llabs(length - size) <= size / PADDING_SHARE ? MEANING_TOKENS : *meaning;
    }
    return true;
}

void glossary_add_name(const struct glossary *glossary, enum meaning meaning, int64_t index,
                       struct text *out)
{
    if (meaning == MEANING_TOKENS)
        tokenizer_add_token(glossary->tokenizer, index, out);
    else if (meaning == MEANING_CLASSES && glossary->labels.names[index])
        text_add(out, glossary->labels.names[index]);
}
