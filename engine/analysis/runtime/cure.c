/* Finds the settings with which a fault goes away, first on its nodes and then on the whole model.
 */
#include <string.h>

#include "engine/analysis/runtime/search.h"
#include "engine/analysis/runtime/shrink.h"

struct names {
    const char **items;
    size_t count;
};

struct curing {
    struct search *search;
    const struct fault *fault;
    enum outcome_kind cured;
};

static const char *keep(struct search *search, const json_t *string)
{
    const char *text = json_string_value(string);
    return arena_printf(search->arena, "%s", text ? text : "");
}

/* NULL means no memory. `first` may be NULL. */
static const char *join(struct arena *arena, const char *first, struct names names,
                        const char *separator, const char *last_separator)
{
    struct text text = { 0 };
    text_add(&text, first ? first : "");
    for (size_t i = 0; i < names.count; i++)
        text_printf(&text, "%s%s",
                    !text.length          ? ""
                    : i + 1 < names.count ? separator
                                          : last_separator,
                    names.items[i]);
    const char *joined = text.failed ? NULL : arena_printf(arena, "%s", text_string(&text));
    text_free(&text);
    return joined;
}

static bool disable(struct search *search, struct backend *backend, struct names names)
{
    backend->options.disable = join(search->arena, backend->options.disable, names, ",", ",");
    return backend->options.disable || error_no_memory(search->error);
}

static bool cures(void *context, const void *const *items, size_t count, bool *holds,
                  struct error *error)
{
    (void)error;
    const struct curing *curing = context;
    struct fault changed = *curing->fault;
    struct outcome outcome;
    bool ok =
        disable(curing->search, &changed.backend, (struct names){ (const char **)items, count }) &&
        search_try(curing->search, &changed, &outcome);
    *holds = ok && outcome.kind == curing->cured;
    return ok;
}

static bool is_among(const char *name, struct names names)
{
    for (size_t i = 0; i < names.count; i++)
        if (strcmp(names.items[i], name) == 0)
            return true;
    return false;
}

/* `names` is left empty where no list cures it. `shrink` drops later items sooner, so the runtime's
 * list is turned round. */
static bool find_optimizers(struct curing *curing, struct names except, struct names *names)
{
    struct search *search = curing->search;
    json_t *list = backend_call(search->backend, "optimizers", json_object(), search->error);
    struct outcome ignored;
    *names = (struct names){ ARENA_NEW(search->arena, const char *, json_array_size(list)), 0 };
    for (size_t i = json_array_size(list); names->items && i--;) {
        const char *name = keep(search, json_array_get(list, i));
        if (name && !is_among(name, except))
            names->items[names->count++] = name;
    }
    json_decref(list);
    if (!list)
        return outcome_of_failure(search->backend, false, &ignored, search->error);
    bool holds = false;
    if (search->arena->failed)
        return error_no_memory(search->error);
    if (!cures(curing, (const void **)names->items, names->count, &holds, search->error))
        return false;
    names->count = holds ? names->count : 0;
    return shrink((const void **)names->items, &names->count, cures, curing, search->error);
}

static bool write_cure(struct search *search, const struct backend *backend)
{
    json_t *path = json_string(search->runtime->model->path);
    json_t *lines = backend_call(
        backend, "python_lines",
        json_pack("{s:o}", "path", path ? path : json_string("model.onnx")), search->error);
    search->diff->cause.cure = lines ? keep(search, lines) : NULL;
    json_decref(lines);
    return lines && (!search->arena->failed || error_no_memory(search->error));
}

/* What is to be said where a cure of the suspects leaves the whole model with a fault. */
static const char *what_remains(struct search *search, const struct outcome *whole)
{
    bool loosely = false;
    for (int i = 0; search->lenient && i < search->diff->output_count; i++)
        loosely |=
            search->lenient[i].tolerance.of_peak > search->whole.expected[i].tolerance.of_peak;
    if (whole->kind == OUTCOME_AGREES)
        return !search->lenient ? "the whole model runs"
               : loosely        ? "these nodes are cured, and the whole model is as close as its "
                                  "quantisation allows"
                                : "the whole model agrees";
    return arena_printf(search->arena, "these nodes are cured, but the whole model %s%s: %s",
                        whole->kind == search->outcome.kind ? "still " : "", outcome_phrase(whole),
                        whole->message);
}

/* Some passes have no name by which they could be disabled. */
static bool cure_by_level(struct search *search, const struct fault *fault, enum outcome_kind cured)
{
    static const char *const levels[] = { "extended", "basic", "off" };
    struct fault changed = *fault;
    struct outcome outcome = { .kind = OUTCOME_UNTRIED };
    for (size_t i = 0; i < COUNT_OF(levels) && outcome.kind != cured; i++) {
        changed.backend.options.optimize = levels[i];
        if (!search_try(search, &changed, &outcome))
            return false;
    }
    changed.nodes.count = 0;
    if (!search_try(search, &changed, &outcome))
        return false;
    search->diff->cause.message =
        arena_printf(search->arena,
                     "the fault comes from a step of the optimiser that cannot be disabled by "
                     "name; at the level "
                     "\"%s\", %s",
                     changed.backend.options.optimize, what_remains(search, &outcome));
    return write_cure(search, &changed.backend);
}

static bool overlap(const void *const *a, size_t a_count, const void *const *b, size_t b_count)
{
    for (size_t i = 0; i < a_count; i++)
        for (size_t j = 0; j < b_count; j++)
            if (a[i] == b[j])
                return true;
    return false;
}

/* A cut can break the pattern of one optimiser and so leave the nodes to another, which never gets
 * them in the whole model. Then the model's own fault is the one that shows without that other. */
static bool look_behind(struct search *search, struct fault *fault, const struct fault *wider,
                        struct names disabled, struct names needed)
{
    struct fault behind = *fault;
    bool shown;
    behind.nodes =
        wider->nodes.count ? wider->nodes : search_nodes_of(search, fault->nodes.items[0]->graph);
    if (!(behind.nodes.items || error_no_memory(search->error)) ||
        !disable(search, &behind.backend, disabled) || !locate_fault(search, &behind, &shown))
        return false;
    const char *without = behind.backend.options.disable;
    behind.backend = fault->backend;
    if (shown && (overlap((const void **)behind.nodes.items, behind.nodes.count,
                          (const void **)fault->nodes.items, fault->nodes.count) ||
                  !overlap((const void **)disabled.items, disabled.count,
                           (const void **)needed.items, needed.count)))
        *fault = behind;
    else if (shown)
        text_printf(search->notes,
                    "the cure also covers a second fault, at %s; `--disable %s` shows that one\n",
                    label_node(behind.nodes.items[behind.nodes.count - 1]).text, without);
    return true;
}

/* Among more nodes another optimiser may take over, or have a fault of its own. `*outcome` is that
 * of `wider` with the names that result. */
static bool extend_cure(struct search *search, struct fault *fault, const struct fault *wider,
                        struct names *names, struct outcome *outcome)
{
    struct fault changed = *wider;
    struct curing curing = { search, &changed, OUTCOME_AGREES };
    struct names first = *names, more = { 0 };
    if (!disable(search, &changed.backend, first) || !search_try(search, &changed, outcome) ||
        (outcome->kind && !find_optimizers(&curing, first, &more)))
        return false;
    if (!more.count)
        return true;
    const char **both = ARENA_NEW(search->arena, const char *, first.count + more.count);
    if (!both)
        return error_no_memory(search->error);
    memcpy(both, more.items, more.count * sizeof *both);
    memcpy(both + more.count, first.items, first.count * sizeof *both);
    *names = (struct names){ both, first.count + more.count };
    outcome->kind = OUTCOME_AGREES;
    curing.fault = wider;
    return shrink((const void **)both, &names->count, cures, &curing, search->error) &&
           (!fault->nodes.count || look_behind(search, fault, wider, first, *names));
}

/* Where a fault takes two optimisers, the one that was named may only prepare the ground. */
static bool add_alternative(struct search *search, const struct fault *fault, struct names named)
{
    struct cause *cause = &search->diff->cause;
    struct names other;
    if (!fault->nodes.count || fault->outcome.kind >= OUTCOME_CRASHES || named.count > 1)
        return true;
    if (!find_optimizers(&(struct curing){ search, fault, OUTCOME_AGREES }, named, &other))
        return false;
    if (other.count == 1 && !strstr(other.items[0], "RuleBased")) /* which is all rules together */
        cause->message = arena_printf(search->arena, "%s; the fault also needs %s", cause->message,
                                      other.items[0]);
    return cause->message || error_no_memory(search->error);
}

bool cure_by_optimizers(struct search *search, struct fault *fault,
                        const struct outcome *unoptimized)
{
    struct cause *cause = &search->diff->cause;
    struct names names, none = { 0 };
    *cause = (struct cause){ .kind = CAUSE_OPTIMIZER };
    if (!find_optimizers(&(struct curing){ search, fault, unoptimized->kind }, none, &names))
        return false;
    if (!names.count)
        return cure_by_level(search, fault, unoptimized->kind);

    struct fault origin = *fault, whole = { .backend = fault->backend };
    struct outcome outcome;
    origin.nodes = fault->origin;
    if ((origin.nodes.count > fault->nodes.count &&
         !extend_cure(search, fault, &origin, &names, &outcome)) ||
        !extend_cure(search, fault, &whole, &names, &outcome))
        return false;
    const char *listed = join(search->arena, NULL, names, ", ", " and ");
    const char *remains = what_remains(search, &outcome);
    if (!listed || !remains)
        return error_no_memory(search->error);
    cause->optimizers = names.items;
    cause->optimizer_count = names.count;
    cause->message = arena_printf(search->arena, "with %s disabled, %s", listed, remains);
    return disable(search, &whole.backend, names) && write_cure(search, &whole.backend) &&
           add_alternative(search, fault, names);
}

static bool try_remedy(struct search *search, const struct fault *fault, const json_t *remedy)
{
    struct fault changed = *fault;
    struct outcome outcome;
    if (!(changed.backend.options.remedy = keep(search, json_object_get(remedy, "name"))))
        return error_no_memory(search->error);
    if (!search_try(search, &changed, &outcome))
        return false;
    if (outcome.kind)
        return true;
    changed.nodes.count = 0;
    changed.backend.options.optimize = search->backend->options.optimize;
    if (!search_try(search, &changed, &outcome))
        return false;
    const char *kind = json_string_value(json_object_get(remedy, "cause"));
    const char *remains = what_remains(search, &outcome);
    search->diff->cause = (struct cause){
        .kind = strcmp(kind, cause_kind_name(CAUSE_PRECISION)) ? CAUSE_KERNEL : CAUSE_PRECISION,
        .message = arena_printf(search->arena, "%s; with the setting below, %s",
                                json_string_value(json_object_get(remedy, "message")),
                                remains ? remains : "")
    };
    return write_cure(search, &changed.backend);
}

bool cure_by_remedy(struct search *search, const struct fault *fault)
{
    json_t *remedies = backend_call(search->backend, "remedies", json_object(), search->error);
    bool ok = remedies != NULL;
    for (size_t i = 0; ok && !search->diff->cause.kind && i < json_array_size(remedies); i++)
        ok = try_remedy(search, fault, json_array_get(remedies, i));
    json_decref(remedies);
    return ok;
}
