/* Each span between two tensors that can be seen is run on our side from the runtime's own inputs.
 * That tells an error that a span makes from one that it inherits, in one run of the runtime. */
#include <string.h>

#include "engine/analysis/diff/span.h"
#include "engine/analysis/diff/trial.h"
#include "engine/analysis/runtime/exposure.h"
#include "engine/analysis/runtime/search.h"

struct scanner {
    struct search *search;
    struct scan *scan;
    struct exposure exposure;
    struct allowances total;
    struct arena scratch;
};

static struct value *their_value(struct scanner *scanner, const struct edge *edge)
{
    struct error *error = scanner->search->error;
    return value_lend(&scanner->scratch,
                      backend_kept(&scanner->exposure.session, edge->name, error), error);
}

static void record(struct search *search, const struct edge *edge, struct diff_error *error,
                   const struct comparison *comparison, bool judged)
{
    *error = (struct diff_error){ comparison->mismatch.text[0] ? NAN : comparison->max_abs,
                                  comparison->cosine, comparison->sqnr_db, 0, NULL };
    if (judged && !comparison->agrees) {
        error->over_at = edge->producer->schedule_index + 1;
        error->detail = diff_describe(search->arena, edge, comparison);
    }
}

/* The span's first nodes, and the nodes that made the codes which they read. A rewrite may keep the
 * name of those codes and change their meaning. */
static struct node_list with_quantizers(struct scanner *scanner, struct node_list span,
                                        size_t count)
{
    struct search *search = scanner->search;
    struct node_list nodes = search_nodes_of(search, search->root->graph);
    bool *wanted = ARENA_NEW(&scanner->scratch, bool, search->runtime->model->nodes.count);
    size_t kept = 0;
    for (size_t i = 0; wanted && i < count; i++) {
        const struct node *node = span.items[i];
        wanted[node->id] = true;
        for (int j = 0; j < node->need_count; j++)
            if (program_has(search->runtime->program, node->needs[j]->producer, TRAIT_QUANTIZES))
                wanted[node->needs[j]->producer->id] = true;
    }
    for (size_t i = 0; wanted && i < nodes.count; i++)
        if (wanted[nodes.items[i]->id])
            nodes.items[kept++] = nodes.items[i];
    return (struct node_list){ nodes.items, kept };
}

static void add_doubts(struct scanner *scanner, const struct allowances *own, struct node_list span)
{
    struct scan *scan = scanner->scan;
    for (size_t i = 0; i < span.count && scan->doubt_count < MOST_LEADS; i++)
        if (program_has(own->runtime->program, span.items[i], TRAIT_DEQUANTIZES) &&
            allowances_grid(own, span.items[i]->outputs[0]) > 0)
            scan->doubts[scan->doubt_count++] = with_quantizers(scanner, span, i + 1);
}

static bool compare_own(struct scanner *scanner, struct diff_row *row, const struct value *theirs)
{
    struct search *search = scanner->search;
    struct runtime *runtime = search->runtime;
    struct arena *scratch = &scanner->scratch;
    struct trial trial = { .runtime = runtime,
                           .graph_run = search->root,
                           .given = ARENA_NEW(scratch, struct value *, runtime->model->edges.count),
                           .edge = row->edge,
                           .other = theirs };
    if (!trial.given ||
        !span_find(&trial.nodes, runtime->facts, row->edge, scanner->exposure.shows, true, scratch))
        return error_no_memory(search->error);
    row->alone = trial.nodes.count == 1;
    for (size_t i = 0; i < trial.nodes.count; i++) {
        for (int j = 0; j < trial.nodes.items[i]->need_count; j++) {
            const struct edge *need = trial.nodes.items[i]->needs[j];
            if (scanner->exposure.shows[need->id] && !trial.given[need->id] &&
                !(trial.given[need->id] = their_value(scanner, need)))
                return false;
        }
    }
    struct allowances own = { .runtime = runtime, .asked = search->diff->asked, .lenient = true };
    struct value *again = NULL;
    if (!allowances_find(&own, search->root, trial.nodes, scratch, search->error) ||
        !trial_run(&trial, &(struct variation){ 0 }, &again, search->error))
        return false;
    struct expectation expected = { .value = again, .grid = allowances_grid(&own, row->edge) };
    if (again && allowances_get(&own, row->edge, again->dtype, &expected.tolerance)) {
        struct comparison comparison = expectation_compare(&expected, theirs);
        record(search, row->edge, &row->own, &comparison, true);
        if (comparison.max_abs > 0)
            add_doubts(scanner, &own, trial.nodes);
    }
    value_release(again);
    struct scan *scan = scanner->scan;
    if (row->own.over_at && scan->lead_count < MOST_LEADS)
        scan->leads[scan->lead_count++] =
            (struct node_list){ arena_copy(search->arena, trial.nodes.items, trial.nodes.count,
                                           sizeof(struct node *)),
                                trial.nodes.count };
    return !scratch->failed || error_no_memory(search->error);
}

static bool is_as_untouched(const struct search *search, const struct edge *edge,
                            const struct value *theirs)
{
    const struct graph *graph = edge->graph;
    for (int i = 0; i < graph->output_count; i++) {
        struct expectation untouched = { .value = search->whole.outputs[i],
                                         .tolerance = search->whole.expected[i].tolerance };
        if (graph->outputs[i] == edge && search->whole.expected[i].value)
            return expectation_compare(&untouched, theirs).agrees;
    }
    return true;
}

static bool scan_edge(struct scanner *scanner, const struct edge *edge)
{
    struct search *search = scanner->search;
    struct diff_row row = DIFF_ROW(edge, edge->name);
    const struct value *theirs = their_value(scanner, edge);
    struct expectation ours = { .value = theirs ? piece_value(search->runtime, search->root, edge,
                                                              &scanner->scratch, search->error)
                                                : NULL };
    if (!ours.value || !compare_own(scanner, &row, theirs))
        return false;
    bool judged = allowances_get(&scanner->total, edge, ours.value->dtype, &ours.tolerance);
    ours.grid = allowances_grid(&scanner->total, edge);
    struct comparison comparison = expectation_compare(&ours, theirs);
    record(search, edge, &row.total, &comparison, judged);
    row.over = row.own.over_at || row.total.over_at;
    scanner->scan->faithful &= is_as_untouched(search, edge, theirs);
    return (VECTOR_PUSH(&search->diff->rows, row) && !search->arena->failed) ||
           error_no_memory(search->error);
}

/* Where an error that reaches an output began: back from there, for as long as it is over. */
static const struct diff_row *find_lead(struct scanner *scanner)
{
    const struct diff *diff = scanner->search->diff;
    const struct graph *graph = scanner->search->runtime->model->graph;
    bool *leads_out = ARENA_NEW(&scanner->scratch, bool, graph->edge_count);
    const struct diff_row *lead = NULL;
    size_t at = diff->rows.count;
    for (int i = graph->node_count; leads_out && i--;) {
        const struct node *node = graph->schedule[i];
        bool passes = false;
        for (int j = node->output_count; j--;) {
            const struct edge *edge = node->outputs[j];
            const struct diff_row *row =
                at && diff->rows.items[at - 1].edge == edge ? &diff->rows.items[--at] : NULL;
            if (edge && (leads_out[edge->slot] || edge->is_output) &&
                (!row || row->total.over_at)) {
                passes = true;
                lead = row ? row : lead;
            }
        }
        for (int j = 0; passes && j < node->need_count; j++)
            leads_out[node->needs[j]->slot] = true;
    }
    return lead;
}

bool scan_run(struct search *search, struct scan *scan)
{
    struct runtime *runtime = search->runtime;
    const struct graph *graph = runtime->model->graph;
    struct scanner scanner = { .search = search,
                               .scan = scan,
                               .total = { .runtime = runtime, .asked = search->diff->asked } };
    struct node_list all = { graph->schedule, (size_t)graph->node_count };
    bool ok = exposure_open(&scanner.exposure, search->backend, search->whole.model, runtime->facts,
                            search->whole.inputs, NULL, search->error) &&
              allowances_find(&scanner.total, search->root, all, search->arena, search->error);
    const bool *shows = scanner.exposure.shows;
    *scan = (struct scan){ .faithful = shows != NULL };
    if (shows)
        search->diff->rows.count = 0;
    for (int i = 0; ok && shows && i < graph->node_count; i++) {
        const struct node *node = graph->schedule[i];
        debugger_progress(search->debugger, i, graph->node_count, "node");
        for (int j = 0; ok && j < node->output_count; j++)
            ok = !node->outputs[j] || !shows[node->outputs[j]->id] ||
                 scan_edge(&scanner, node->outputs[j]);
        arena_reset(&scanner.scratch);
    }
    scan->lead = ok ? find_lead(&scanner) : NULL;
    ok = ok && (!scanner.scratch.failed || error_no_memory(search->error));
    exposure_close(&scanner.exposure);
    arena_free(&scanner.scratch);
    return ok;
}
