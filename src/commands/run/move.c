/* Commands that move the run. */
#include <inttypes.h>
#include <string.h>

#include "engine/debugger/samples.h"
#include "engine/exec/feeds.h"
#include "src/commands/arguments.h"
#include "src/commands/parts.h"
#include "src/commands/results.h"

static bool make_move(struct invocation *invocation, struct move move)
{
    if (!expect_no_more(invocation))
        return false;
    bool ok = debugger_move(invocation->debugger, &move, invocation->error);
    reply_stop(invocation, ok);
    return ok;
}

static bool make_counted_move(struct invocation *invocation, enum move_kind kind)
{
    struct move move = { .kind = kind, .count = 1 };
    return take_count(invocation, &move.count) && make_move(invocation, move);
}

/* The edge of the model's own graph whose making makes `edge`. */
static const struct edge *outermost(const struct edge *edge)
{
    const struct node *owner = edge->graph->owner;
    while (owner && owner->graph->owner)
        owner = owner->graph->owner;
    for (int i = 0; owner && i < owner->output_count; i++)
        if (owner->outputs[i])
            return owner->outputs[i];
    return edge;
}

/* What a decoder has produced: the last of the ids that each pass feeds to the next. */
struct tokens {
    struct debugger *debugger;
    const struct edge *input;
    struct reply *list;
};

static bool collect_token(void *context, const struct completion *completion, struct error *error)
{
    const struct tokens *tokens = context;
    const struct cursor *cursor = &tokens->debugger->cursor;
    if (cursor->frames.count > 1 || cursor_next(cursor))
        return true;
    struct value *ids =
        feeds_evaluate(cursor->runtime, completion->graph_run, tokens->input, error);
    int64_t rows = ids && ids->shape.rank > 1 ? ids->shape.dims[0] : 1;
    struct reply *list = rows > 1 ? reply_list(tokens->list, NULL) : tokens->list;
    for (int64_t row = 1; ids && value_is_real(ids) && ids->count && row <= rows; row++)
        reply_int(list, NULL, tensor_i64(ids, row * (ids->count / rows) - 1));
    value_release(ids);
    return ids != NULL;
}

static void note_unreached(struct invocation *invocation, int64_t passes)
{
    const struct store *store = &invocation->debugger->runtime->store;
    for (size_t i = 0; i < store->overrides.count; i++) {
        const struct override *set = &store->overrides.items[i];
        if (set->pass >= passes)
            text_printf(&invocation->notes,
                        "\"%s\" was set in pass %" PRId64 ", which this run does not reach\n",
                        set->edge->name, set->pass);
    }
}

static bool run_passes(struct invocation *invocation, int64_t passes)
{
    const struct inputs *inputs = &invocation->debugger->runtime->inputs;
    const struct graph *graph = invocation->model->graph;
    struct tokens tokens = { .debugger = invocation->debugger };
    bool fed = false;
    for (int i = 0; i < graph->input_count && passes > 1; i++) {
        fed |= inputs->items[i].feed != NULL;
        if (inputs->items[i].feed && text_ends_with(graph->inputs[i]->name, "input_ids"))
            tokens.input = graph->inputs[i];
    }
    if (passes > 1 && !fed)
        text_add(&invocation->notes,
                 "no input is fed, so every pass has the same inputs (see `help feed`)\n");
    tokens.list = tokens.input ? reply_list(invocation->reply, "tokens") : NULL;
    if (!make_move(invocation, (struct move){ .kind = MOVE_CONTINUE,
                                              .watch = tokens.input ? collect_token : NULL,
                                              .context = &tokens }))
        return false;
    reply_generated_text(invocation);
    reply_layout(invocation->reply,
                 "{?{@dim}tokens{@} {tokens}\n?}{_text:lines}{stop}{displays:lines}");
    return true;
}

static bool run_samples(struct invocation *invocation, int64_t first, const struct run_goal *goal)
{
    int64_t visited;
    bool ok = samples_run(invocation->debugger, first, goal, &visited, invocation->error);
    if (visited)
        reply_int(invocation->reply, "samples", visited);
    if (!ok && invocation->error->kind <= ERROR_FILE && !invocation->error->node)
        return false;
    reply_stop(invocation, ok);
    if (ok && invocation->debugger->stop.reason == STOP_DONE)
        reply_layout(invocation->reply, "{@good}ran{@} {samples:+sample}\n{stop}{displays:lines}");
    return ok;
}

static bool run_command(struct invocation *invocation)
{
    const struct edge **targets =
        ARENA_NEW(invocation->arena, const struct edge *, strlen(invocation->arguments));
    struct run_goal goal = { .targets = targets, .passes = 1 };
    if (!targets)
        return error_no_memory(invocation->error);
    if (!option_count(invocation, "--passes", &goal.passes))
        return false;
    while (*invocation->arguments) {
        const struct edge *edge = find_edge(invocation, take_word(invocation));
        if (!edge)
            return false;
        targets[goal.target_count++] = outermost(edge);
    }
    note_unreached(invocation, goal.passes);
    if (option_given(invocation, "--rest"))
        return run_samples(invocation, invocation->debugger->runtime->inputs.sample + 1, &goal);
    if (option_given(invocation, "--all"))
        return run_samples(invocation, 0, &goal);
    return debugger_restart(invocation->debugger, &goal, invocation->error) &&
           run_passes(invocation, goal.passes);
}

static bool step_command(struct invocation *invocation)
{
    return make_counted_move(invocation, MOVE_STEP);
}

static bool next_command(struct invocation *invocation)
{
    return make_counted_move(invocation, MOVE_NEXT);
}

static bool back_command(struct invocation *invocation)
{
    return make_counted_move(invocation, MOVE_BACK);
}

static bool continue_command(struct invocation *invocation)
{
    return make_move(invocation, (struct move){ .kind = MOVE_CONTINUE });
}

static bool reverse_command(struct invocation *invocation)
{
    return make_move(invocation, (struct move){ .kind = MOVE_REVERSE });
}

static bool finish_command(struct invocation *invocation)
{
    const struct debugger *debugger = invocation->debugger;
    bool outermost_frame = debugger->selected_frame + 1 == debugger->cursor.frames.count;
    return make_move(invocation,
                     (struct move){ .kind = outermost_frame ? MOVE_CONTINUE : MOVE_FINISH });
}

static bool until_command(struct invocation *invocation)
{
    const struct node *node = take_node(invocation);
    if (!node)
        return false;
    const struct frame *root = &invocation->debugger->cursor.frames.items[0];
    bool passes_left =
        cursor_pass(&invocation->debugger->cursor) + 1 < invocation->debugger->cursor.passes;
    if (plan_position(root->plan, node_within(node, invocation->model->graph)) <
        (passes_left ? 0 : root->position))
        return error_fail(invocation->error, ERROR_USAGE,
                          "%s is not ahead in this run; `restart` starts again",
                          label_node(node).text);
    return make_move(invocation, (struct move){ .kind = MOVE_UNTIL, .node = node });
}

static bool restart_command(struct invocation *invocation)
{
    if (!expect_no_more(invocation) ||
        !debugger_restart(invocation->debugger, NULL, invocation->error))
        return false;
    reply_stop(invocation, true);
    return true;
}

const struct command move_commands[] = {
    { .name = "run",
      .key = 'r',
      .alias = "r",
      .usage = "[TENSOR...]",
      .options = OPTIONS({ "--passes", "N" }, { "--all", NULL }, { "--rest", NULL }),
      .summary = "run from the start",
      .help =
          "Runs from the start to a breakpoint or the end. With tensors, runs only the nodes that "
          "they need. With --passes, runs the model N times, with the feeds applied between them, "
          "and shows a decoder's tokens as text where a tokenizer.json lies beside the model or "
          "one folder up. "
          "With --all, runs each of the samples until one stops; --rest goes on with those after "
          "it.",
      .example = "run logits",
      .flags = COMMAND_COMPUTES,
      .completes = COMPLETE_TENSORS,
      .handler = run_command },
    { .name = "step",
      .key = 's',
      .alias = "s",
      .usage = "[N]",
      .summary = "run one node",
      .help = "Runs N nodes, entering If, Loop, Scan and local functions.",
      .example = "step 3",
      .flags = COMMAND_COMPUTES | COMMAND_REPEATS,
      .handler = step_command },
    { .name = "next",
      .key = 'n',
      .alias = "n",
      .usage = "[N]",
      .summary = "run one node, with all inside it",
      .help = "Runs N nodes, each with its subgraphs or its function's body.",
      .example = "next",
      .flags = COMMAND_COMPUTES | COMMAND_REPEATS,
      .handler = next_command },
    { .name = "finish",
      .key = 'f',
      .usage = "",
      .summary = "run to the end of this subgraph's node",
      .help = "Runs until the If, Loop, Scan or call that the selected frame is inside has "
              "completed. Outside "
              "any, it continues.",
      .example = "finish",
      .flags = COMMAND_COMPUTES | COMMAND_REPEATS,
      .handler = finish_command },
    { .name = "until",
      .alias = "u",
      .usage = "NODE",
      .summary = "run up to a node",
      .help = "Runs up to NODE and stops before it, as at a breakpoint.",
      .example = "until #5",
      .flags = COMMAND_COMPUTES,
      .completes = COMPLETE_NODES,
      .handler = until_command },
    { .name = "continue",
      .key = 'c',
      .alias = "c",
      .usage = "",
      .summary = "run to a breakpoint or the end",
      .help = "Runs on to a breakpoint or the end. Ctrl-C stops it and keeps the state.",
      .example = "continue",
      .flags = COMMAND_COMPUTES | COMMAND_REPEATS,
      .handler = continue_command },
    { .name = "back",
      .key = 'S',
      .usage = "[N]",
      .summary = "undo one step",
      .help = "Goes back N nodes, also through the iterations of a loop. What has been dropped is "
              "computed again.",
      .example = "back 2",
      .flags = COMMAND_REPEATS,
      .handler = back_command },
    { .name = "reverse-continue",
      .key = 'C',
      .alias = "rc",
      .usage = "",
      .summary = "go back to a breakpoint or the start",
      .help = "Goes back to the last place where a breakpoint holds, or to the start.",
      .example = "reverse-continue",
      .flags = COMMAND_REPEATS,
      .handler = reverse_command },
    { .name = "restart",
      .key = 'R',
      .usage = "",
      .summary = "stand before the first node",
      .help = "Forgets all results and stands before the first node. Inputs and breakpoints stay.",
      .example = "restart",
      .handler = restart_command },
    { 0 },
};
