#include "engine/analysis/diff/modules.h"

#include <stdlib.h>
#include <string.h>

enum column { COLUMN_ARRAY, COLUMN_PATH, COLUMN_TYPE, COLUMN_SOURCE, COLUMN_FEEDER, COLUMN_COUNT };

enum { MOST_WRAPPERS = 3, PROBES = 3, MOST_PREFIXES = 1 + MOST_WRAPPERS * PROBES };

struct matcher {
    const struct archive *archive;
    const struct graph *graph;
    struct facts *facts;
    struct pool *pool;
    struct module_call *calls;
    size_t count;
    struct table paths;        /* of the modules */
    struct label ours, other;  /* what wrappers have put before the paths on each side */
    const struct node **nodes; /* of the scope in hand */
    struct arena *arena;
    struct error *error;
};

static const char *cell(struct matcher *matcher, const struct value *index, size_t row,
                        enum column column)
{
    const struct string *string = (const struct string *)index->data + row * COLUMN_COUNT + column;
    const char *copy = arena_string(matcher->arena, string->bytes, string->length);
    return copy ? copy : "";
}

static bool read_calls(struct matcher *matcher, const struct value *index)
{
    const struct archive *archive = matcher->archive;
    if (index->kind != VALUE_TENSOR || index->dtype != DTYPE_STRING || index->shape.rank != 2 ||
        index->shape.dims[1] != COLUMN_COUNT)
        return error_fail(matcher->error, ERROR_FILE,
                          MODULE_INDEX " is not as onnxview.capture writes it");
    matcher->count = (size_t)index->shape.dims[0];
    matcher->calls = ARENA_NEW(matcher->arena, struct module_call, matcher->count);
    struct table members = { 0 }, calls = { 0 };
    bool ok = matcher->calls != NULL, known = true;
    for (size_t i = 0; ok && i < archive->count; i++)
        ok = table_put(&members, archive->names[i], &archive->names[i]);
    for (size_t i = 0; ok && known && i < matcher->count; i++) {
        const char *name = cell(matcher, index, i, COLUMN_ARRAY);
        const char *const *member = table_get(&members, name);
        struct module_call *call = &matcher->calls[i];
        known = member || error_fail(matcher->error, ERROR_FILE,
                                     MODULE_INDEX " names \"%s\", which is not there", name);
        *call = (struct module_call){
            .member = member ? (size_t)(member - archive->names) : 0,
            .path = cell(matcher, index, i, COLUMN_PATH),
            .type = cell(matcher, index, i, COLUMN_TYPE),
            .source = cell(matcher, index, i, COLUMN_SOURCE),
            .feeder = table_get(&calls, cell(matcher, index, i, COLUMN_FEEDER)),
        };
        ok = table_put(&calls, name, call) && table_put(&matcher->paths, call->path, call);
    }
    table_free(&members);
    table_free(&calls);
    return ok && !matcher->arena->failed ? known : error_no_memory(matcher->error);
}

/* The leading parts of a few of the paths, each with its dot, after the empty one. */
static int list_prefixes(const char *const *paths, size_t count, struct label *prefixes)
{
    int found = 1;
    prefixes[0].text[0] = '\0';
    for (size_t probe = 1; probe <= PROBES && count; probe++) {
        const char *path = paths[count * probe / (PROBES + 1)], *dot = strchr(path, '.');
        for (int depth = 0; dot && depth < MOST_WRAPPERS; depth++, dot = strchr(dot + 1, '.'))
            prefixes[found++] = label_printf("%.*s", (int)(dot + 1 - path), path);
    }
    return found;
}

static int count_matches(const struct matcher *matcher, const char *const *scopes, size_t count,
                         const char *ours, const char *other)
{
    int matches = 0;
    for (size_t i = 0; i < count; i++)
        matches +=
            text_starts_with(scopes[i], ours) &&
            table_get(&matcher->paths, label_printf("%s%s", other, scopes[i] + strlen(ours)).text);
    return matches;
}

/* Either side may have been wrapped. The prefixes that give the most nodes a module win. */
static bool find_prefixes(struct matcher *matcher)
{
    const struct graph *graph = matcher->graph;
    const char **scopes = ARENA_NEW(matcher->arena, const char *, graph->node_count);
    const char **paths = ARENA_NEW(matcher->arena, const char *, matcher->count);
    if (!scopes || !paths)
        return error_no_memory(matcher->error);
    size_t count = 0;
    for (int i = 0; i < graph->node_count; i++)
        if (*graph->nodes[i].scope)
            scopes[count++] = graph->nodes[i].scope;
    for (size_t i = 0; i < matcher->count; i++)
        paths[i] = matcher->calls[i].path;
    struct label ours[MOST_PREFIXES], other[MOST_PREFIXES];
    int our_count = list_prefixes(scopes, count, ours);
    int other_count = list_prefixes(paths, matcher->count, other), most = 0;
    for (int i = 0; i < our_count; i++) {
        for (int j = 0; j < other_count; j++) {
            int matches = count_matches(matcher, scopes, count, ours[i].text, other[j].text);
            if (matches > most) {
                most = matches;
                matcher->ours = ours[i];
                matcher->other = other[j];
            }
        }
    }
    return true;
}

/* The older exporter names a module's second call relu_1, unless that is a module of its own. */
static bool is_within(const struct matcher *matcher, const char *scope, const char *path)
{
    if (!text_starts_with(scope, matcher->ours.text) ||
        !text_starts_with(path, matcher->other.text))
        return false;
    const char *inner = path + strlen(matcher->other.text);
    scope += strlen(matcher->ours.text);
    if (!text_starts_with(scope, inner))
        return false;
    const char *rest = scope + strlen(inner);
    int digits = *rest == '_' ? (int)strspn(rest + 1, "0123456789") : 0;
    if (digits && !table_get(&matcher->paths, label_printf("%s%.*s", path, digits + 1, rest).text))
        rest += digits + 1;
    return !*rest || *rest == '.';
}

/* Puts the nodes of one call in `nodes`. The calls of a module share its nodes evenly, or none can
 * be told from another. */
static int find_nodes(struct matcher *matcher, const struct module_call *call)
{
    int count = 0, calls = 1, before = 0;
    for (int i = 0; i < matcher->graph->node_count; i++) {
        const struct node *node = matcher->graph->schedule[i];
        if (matcher->facts->varies[node->id] && is_within(matcher, node->scope, call->path))
            matcher->nodes[count++] = node;
    }
    for (const struct module_call *sibling = matcher->calls;
         sibling < matcher->calls + matcher->count; sibling++) {
        bool same = sibling != call && strcmp(sibling->path, call->path) == 0;
        calls += same;
        before += same && sibling < call;
    }
    count = count % calls ? 0 : count / calls;
    memmove(matcher->nodes, matcher->nodes + (ptrdiff_t)before * count,
            (size_t)count * sizeof(struct node *));
    return count;
}

static bool could_be(const struct fact *fact, const struct value *saved)
{
    if (fact->kind != VALUE_TENSOR ||
        (fact->dtype && dtype_is_float(fact->dtype) != dtype_is_float(saved->dtype)) ||
        (fact->rank >= 0 && fact->rank != saved->shape.rank))
        return false;
    for (int i = 0; i < fact->rank; i++)
        if (dim_known(fact->dims[i]) && fact->dims[i].size != saved->shape.dims[i])
            return false;
    return true;
}

static bool find_result(struct matcher *matcher, struct module_call *call, int count)
{
    const struct archive *archive = matcher->archive;
    struct value *saved = archive->get(archive, call->member, NULL, matcher->pool, matcher->error);
    if (!saved)
        return false;
    while (count-- && !call->edge) {
        const struct node *node = matcher->nodes[count];
        for (int i = 0; i < node->output_count && !call->edge; i++)
            if (node->outputs[i] && could_be(&matcher->facts->of[node->outputs[i]->id], saved))
                call->edge = node->outputs[i];
    }
    value_release(saved);
    return true;
}

/* A folded pair is one node, in the scope of the Conv or, with torch.export, of the BatchNorm. */
static bool is_folded(const struct matcher *matcher, const struct module_call *call, int count)
{
    if (!call->feeder || !strstr(call->type, "BatchNorm"))
        return false;
    for (int i = 0; i < count; i++)
        if (program_has(matcher->facts->program, matcher->nodes[i], TRAIT_BATCH_NORM))
            return false;
    const struct edge *before = call->feeder->edge;
    return !before || program_has(matcher->facts->program, before->producer, TRAIT_ABSORBS_NORM);
}

static bool pair_call(struct matcher *matcher, struct module_call *call)
{
    int count = find_nodes(matcher, call);
    if (count && !find_result(matcher, call, count))
        return false;
    if (!is_folded(matcher, call, count))
        return true;
    const struct edge *fused = call->feeder->edge;
    call->edge = count ? call->edge : fused;
    for (struct module_call *earlier = matcher->calls; earlier < call; earlier++) {
        if (earlier == call->feeder || (fused && earlier->edge == fused)) {
            earlier->edge = NULL;
            earlier->folded = true;
        }
    }
    return true;
}

const struct module_call *modules_pair(struct runtime *runtime, const struct archive *archive,
                                       size_t index, size_t *count, struct arena *arena,
                                       struct error *error)
{
    const struct graph *graph = runtime->model->graph;
    struct matcher matcher = { .archive = archive,
                               .graph = graph,
                               .pool = runtime->machine->pool,
                               .nodes = ARENA_NEW(arena, const struct node *, graph->node_count),
                               .arena = arena,
                               .error = error };
    struct value *table = archive->get(archive, index, NULL, matcher.pool, error);
    bool ok = table && read_calls(&matcher, table) && find_prefixes(&matcher) &&
              (matcher.facts = runtime_actual_facts(runtime, error));
    for (size_t i = 0; ok && i < matcher.count; i++)
        ok = pair_call(&matcher, &matcher.calls[i]);
    value_release(table);
    if (matcher.facts)
        facts_release(matcher.facts);
    table_free(&matcher.paths);
    *count = matcher.count;
    return ok ? matcher.calls : NULL;
}
