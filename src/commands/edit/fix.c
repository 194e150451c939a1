#include "engine/analysis/edits/fix.h"

#include <string.h>

#include "engine/model/select.h"
#include "src/commands/edit/edit.h"
#include "src/commands/parts.h"

struct fixing {
    struct invocation *invocation;
    bool codes[FINDING_CODE_COUNT], any_code;
    const struct node *node; /* the only one whose findings count, or NULL */
    struct reply *fixed, *left;
    int64_t count;

    /* The text has only the first few of a row of equal repairs, and a line that counts the rest.
     */
    struct reply *shown;
    struct label repair;
    int64_t repeats;
};

enum { MOST_SHOWN_ALIKE = 3 };

static bool wants(void *context, const struct model *model, const struct finding *finding)
{
    const struct fixing *fixing = context;
    if (fixing->node && !(finding->node && revision_identity(finding->node->proto) ==
                                               revision_identity(fixing->node->proto)))
        return false;
    return fixing->any_code
               ? fixing->codes[finding->code]
               : finding->severity > SEVERITY_NOTE &&
                     !policy_waives(&fixing->invocation->session->policy, model, finding);
}

static struct reply *add_row(struct reply *list, const struct finding *finding, const char *layout)
{
    struct reply *row = reply_object(list, NULL, layout);
    reply_string(row, "code", finding_code_name(finding->code));
    reply_string(row, "severity", severity_name(finding->severity));
    reply_node(row, "node", finding->node, NODE_LAYOUT);
    reply_string(row, "tensor", finding->edge ? finding->edge->name : NULL);
    reply_string(row, "message", finding->message);
    return row;
}

static void count_unshown(struct fixing *fixing)
{
    if (fixing->repeats > MOST_SHOWN_ALIKE)
        reply_int(reply_object(fixing->shown, NULL, "  and {more} more alike, which --json lists"),
                  "more", fixing->repeats - MOST_SHOWN_ALIKE);
    fixing->repeats = 0;
}

static void add_fixed(void *context, const struct finding *finding, const char *what)
{
    const char *layout = "fixed {@dim}[{code}]{@}{? {node}?}: {fix}";
    struct fixing *fixing = context;
    struct label repair = label_printf("%d %s", finding->code, what);
    if (strcmp(repair.text, fixing->repair.text) != 0)
        count_unshown(fixing);
    fixing->repair = repair;
    fixing->count++;
    reply_string(add_row(fixing->fixed, finding, layout), "fix", what);
    if (fixing->repeats++ < MOST_SHOWN_ALIKE)
        reply_string(add_row(fixing->shown, finding, layout), "fix", what);
}

static void add_left(void *context, const struct finding *finding, const char *why)
{
    struct fixing *fixing = context;
    reply_string(add_row(fixing->left, finding,
                         "{@warning}left{@} {@dim}[{code}]{@}{? {node}?}: {reason:text}"),
                 "reason", why);
    if (policy_fails(&fixing->invocation->session->policy, finding))
        fixing->invocation->code = EXIT_FOUND;
}

static bool take_codes(struct fixing *fixing)
{
    for (char *word; (word = take_word(fixing->invocation));) {
        for (const char *name; (name = strsep(&word, ","));) {
            struct nearest nearest = { .wanted = name };
            enum finding_code code = 0;
            for (; code < FINDING_CODE_COUNT && strcmp(finding_code_name(code), name) != 0; code++)
                nearest_offer(&nearest, finding_code_name(code));
            if (code < FINDING_CODE_COUNT) {
                fixing->any_code = fixing->codes[code] = true;
            } else if (*name) {
                error_set(fixing->invocation->error, ERROR_USAGE, "no finding has the code \"%s\"",
                          name);
                nearest_suggest(&nearest, fixing->invocation->error);
                return false;
            }
        }
    }
    return true;
}

static bool fix_command(struct invocation *invocation)
{
    struct error *error = invocation->error;
    struct fixing fixing = { .invocation = invocation };
    struct label line =
        label_printf("fix%s%s", *invocation->arguments ? " " : "", invocation->arguments);
    const char *node = option_text(invocation, "--node");
    if (!take_codes(&fixing) ||
        (node && !(fixing.node = select_node(invocation->model, node, error))))
        return false;
    fixing.fixed = reply_list(invocation->reply, "fixed");
    fixing.shown = reply_list(invocation->reply, "_shown");
    fixing.left = reply_list(invocation->reply, "left");
    struct series series;
    struct edit_outcome outcome;
    bool ok =
        series_begin(&series, invocation->debugger, option_given(invocation, "--no-run"), error) &&
        fix_model(&series, &(struct fix_request){ wants, add_fixed, add_left, &fixing }, error);
    count_unshown(&fixing);
    struct label summary = label_printf("repaired %s", label_plural(fixing.count, "finding").text);
    if (ok && !series.steps) {
        reply_layout(invocation->reply, "{left:lines}{@bold}nothing was repaired{@}");
    } else if (ok && (ok = series_open(&series, line.text, summary.text, &outcome,
                                       &invocation->notes, error))) {
        reply_edit(invocation, summary.text, &outcome);
        reply_layout(invocation->reply, "{_shown:lines}{left:lines}" EDIT_LAYOUT);
    }
    series_end(&series);
    return ok;
}

const struct command fix_commands[] = {
    { .name = "fix",
      .release = 1,
      .usage = "[CODE...]",
      .options = OPTIONS({ "--node", "NODE" }, NO_RUN_OPTION),
      .summary = "repair what check finds",
      .help = "Repairs the errors and warnings that have one safe repair, or only findings with "
              "these codes, or at that node. It lists what it did and what it left, and is one "
              "edit for `undo`. Where the model's meaning is at stake, it does not guess.",
      .example = "fix",
      .handler = fix_command },
    { 0 },
};
