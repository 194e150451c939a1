/* `edit restore`. */
#include <math.h>

#include "engine/analysis/precision/sensitivity.h"
#include "engine/model/select.h"
#include "engine/model/weights.h"
#include "src/commands/edit/edit.h"
#include "src/commands/loss_parts.h"
#include "src/commands/parts.h"

enum { MOST_SHOWN = 20 };

#define LAYOUT \
    "{@bold}{summary}{@}{? ({_changes})?}\n{_shown:lines}" \
    "{?  {@dim}and {_more} more, which --json lists{@}\n?}{_outcome}\n" MADE_UP_LAYOUT

/* A node goes by its name in either model, and by that of the node which completes its result. */
static bool answers_to(const struct quantized_node *node, const char *pattern,
                       const struct node *named)
{
    const struct node *last = node->results[0] ? node->results[0]->producer : node->node;
    const struct node *own[] = { node->node, last, node->float_node };
    bool matches = false;
    for (size_t i = 0; i < COUNT_OF(own); i++)
        matches |= named ? own[i] == named : select_matches_node(pattern, own[i]);
    return matches;
}

static bool mark_matches(const struct restore_plan *plan, const char *pattern,
                         const struct node *named, bool *chosen)
{
    bool any = false;
    for (int i = 0; i < plan->count; i++)
        if (answers_to(&plan->nodes[i], pattern, named))
            any = chosen[i] = true;
    return any;
}

static bool mark_word(struct invocation *invocation, const struct model_pair *pair,
                      const char *word, bool *chosen)
{
    struct error *error = invocation->error;
    if (select_is_pattern(word))
        return mark_matches(&pair->plan, word, NULL, chosen) ||
               error_fail(error, ERROR_USAGE, "no quantised node matches \"%s\"", word);
    const char *name = select_unquote(invocation->arena, word);
    if (!name)
        return error_no_memory(error);
    const struct node *twins =
        *name == '#' ? NULL : select_node(pair->twin->model, name, &(struct error){ 0 });
    const struct node *ours = select_node(invocation->model, name, error);
    if ((ours && mark_matches(&pair->plan, NULL, ours, chosen)) ||
        (twins && mark_matches(&pair->plan, NULL, twins, chosen))) {
        error_clear(error);
        return true;
    }
    return (ours || twins) &&
           error_fail(error, ERROR_USAGE,
                      "%s is no quantised node that %s has a match for; `sensitivity` lists those",
                      label_node(ours ? ours : twins).text, pair->twin->model->path);
}

static bool choose_named(struct invocation *invocation, struct model_pair *pair,
                         struct restore_search *search)
{
    int count = pair->plan.count, *indices = ARENA_NEW(&pair->arena, int, count);
    *search = (struct restore_search){ .loss_before = NAN,
                                       .steps = ARENA_NEW(&pair->arena, struct restore_step, count),
                                       .chosen = ARENA_NEW(&pair->arena, bool, count) };
    if (pair->arena.failed)
        return error_no_memory(invocation->error);
    for (const char *word; (word = take_word(invocation));)
        if (!mark_word(invocation, pair, word, search->chosen))
            return false;
    for (int i = 0; i < count; i++) {
        indices[search->count] = i;
        search->steps[search->count] = (struct restore_step){ i, NAN };
        search->count += search->chosen[i];
    }
    if (option_given(invocation, "--no-run"))
        return true;
    struct change_trial trial = { .nodes = indices, .node_count = search->count };
    if (!trials_run(pair, NULL, &trial, 1, invocation->error))
        return false;
    search->loss_before = trials_loss(pair, trial.cost_before);
    search->steps[search->count - 1].loss = trials_loss(pair, trial.cost);
    return true;
}

static bool choose_best(struct invocation *invocation, struct model_pair *pair, int64_t most,
                        struct restore_search *search)
{
    if (!sensitivity_choose(pair, most, search, invocation->error))
        return false;
    if (!search->count)
        return error_fail(invocation->error, ERROR_USAGE,
                          "nothing was changed, since no node gains anything on these inputs");
    if (search->count < most)
        text_printf(&invocation->notes, "no further node gains anything\n");
    return true;
}

static void reply_step(struct reply *list, const struct model_pair *pair,
                       const struct restore_step *step, bool shows_loss)
{
    struct reply *row = reply_object(list, NULL, "  {node}\v{_loss}");
    reply_node(row, "node", pair->plan.nodes[step->index].node, NODE_COLUMNS);
    reply_string(row, "float_name", pair->plan.nodes[step->index].float_node->name);
    reply_figure(row, "loss", step->loss);
    reply_string(row, "_loss",
                 shows_loss && isfinite(step->loss) ? label_loss(pair, step->loss).text : "");
}

static void reply_restored(struct reply *reply, const struct model_pair *pair,
                           const struct restore_search *search, bool was_searched, int64_t bytes)
{
    struct reply *restored = reply_list(reply, "restored"), *shown = reply_list(reply, "_shown");
    for (int i = 0; i < search->count; i++) {
        reply_step(restored, pair, &search->steps[i], was_searched);
        if (i < MOST_SHOWN)
            reply_step(shown, pair, &search->steps[i], was_searched);
    }
    if (search->count > MOST_SHOWN)
        reply_int(reply, "_more", search->count - MOST_SHOWN);
    double loss = search->steps[search->count - 1].loss;
    if (!isnan(loss))
        reply_basis(reply, pair);
    reply_figure(reply, "loss_before", search->loss_before);
    reply_figure(reply, "loss", loss);
    reply_int(reply, "bytes", bytes);
    if (isnan(loss))
        reply_printf(reply, "_outcome", "%s of weights", label_growth(bytes).text);
    else
        reply_printf(reply, "_outcome", "the outputs went from %s to %s%s, for %s of weights",
                     label_loss(pair, search->loss_before).text, label_loss(pair, loss).text,
                     label_samples(pair).text, label_growth(bytes).text);
}

/* `most` is 0 where the arguments name the nodes. The new model, or NULL. */
static struct model *restore_from(struct invocation *invocation, struct model_pair *pair,
                                  int64_t most, int *count)
{
    struct restore_search search;
    if (!pair->open_is_quantized) {
        error_set(invocation->error, ERROR_USAGE,
                  "%s is the quantised model; open that, and restore from the float one",
                  pair->quantized->model->path);
        return NULL;
    }
    if (!(most ? choose_best(invocation, pair, most, &search)
               : choose_named(invocation, pair, &search)))
        return NULL;
    struct model *model =
        restore_nodes(&pair->plan, search.chosen, RESTORE_WHOLE, invocation->error);
    if (model)
        reply_restored(invocation->reply, pair, &search, most > 0,
                       model_weight_bytes(model) - model_weight_bytes(invocation->model));
    *count = search.count;
    return model;
}

static bool restore_command(struct invocation *invocation)
{
    struct pair_request request;
    int64_t most = 0;
    char *from = take_clause(invocation, "from");
    if (!from || !*from || !*invocation->arguments)
        return fail_usage(invocation);
    if (take_keyword(invocation, "best") &&
        !(take_count(invocation, &most) && expect_no_more(invocation) &&
          (most || fail_usage(invocation))))
        return false;
    if (!read_pair_request(invocation, from, &request))
        return false;
    struct model_pair pair;
    int count = 0;
    struct model *model =
        pair_open(&pair, invocation->debugger, &request, &invocation->notes, invocation->error)
            ? restore_from(invocation, &pair, most, &count)
            : NULL;
    pair_close(&pair);
    if (!edit_conclude(invocation, model, EXPECT_ANYTHING, "restored %s from %s",
                       label_plural(count, "node").text, request.other))
        return false;
    reply_layout(invocation->reply, LAYOUT);
    return true;
}

const struct command edit_restore_command = {
    .name = "edit restore",
    .usage = "PATTERN...|best N from FLOAT",
    .options = OPTIONS(LOSS_OPTIONS, NO_RUN_OPTION),
    .summary = "take quantised nodes from the float model",
    .help = "In the open quantised model, puts nodes back in float, with the weights of its float "
            "twin. A node goes by its name in either model. `best N` chooses up to N nodes, each "
            "for what the outputs gain from it beside those before it, as `sensitivity` measures "
            "that. --all measures over all samples.",
    .example = "edit restore best 5 from model.onnx --all",
    .words = "best from",
    .handler = restore_command,
};
