/* Help from the command table, and leaving. */
#include <string.h>

#include "engine/expr/expr.h"
#include "src/commands/arguments.h"

enum { HELP_WIDTH = 76 };

static const struct topic {
    const char *name, *summary, *text;
} topics[] = {
    { "names", "how to name nodes and tensors",
      "A node is #12 (its position in the file, from 0), its name, or the name of a tensor that it "
      "makes. Inside a "
      "subgraph it is #3/body/#1, and inside a function #3/#1.\n"
      "A tensor is its name as it is; @191 where that could be a number; any name in backticks; or "
      "#3/body/name. "
      "$in0, $in1, $out and $out1 are those of the node that just ran or failed, and $input0 and "
      "$output0 the graph's. A node's position, as in #12, stands for its first output.\n"
      "$1, $2 and so on are the values that print has shown; $ is the last, $$ the one before it, "
      "and $$3 lies three before the last. `set $a = 3` makes a variable.\n"
      "A pattern is a glob over names, op:GLOB, or scope:GLOB over module paths." },
    { "expressions", "slices, arithmetic and functions",
      "An expression has tensors, numbers, lists such as [[1,2],[3,4]], NumPy's subscripts such as "
      "x[0, :3, ..., -1], also with lists and masks as in x[:, [0, 2]] and x[x > 0], "
      "the operators + - * / // % ** @ and comparisons (with spaces around them, since names hold "
      "/ and -), and, or, "
      "not, and functions. Reductions take an axis, as in max(x, 1) or max(x, axis=1). A type's "
      "name converts, as in "
      "f16(x). Arithmetic is done in float32 and int64 at least, and a number that a "
      "tensor's type cannot hold widens the result." },
};

/* Breaks lines at spaces. */
static void add_wrapped(struct reply *reply, const char *key, const char *text)
{
    struct text wrapped = { 0 };
    for (size_t column = 0; *text; text += *text != '\0') {
        size_t length = strcspn(text, " \n");
        text_add(&wrapped, !column ? "" : column + 1 + length > HELP_WIDTH ? "\n" : " ");
        column = (!column || column + 1 + length > HELP_WIDTH ? 0 : column + 1) + length;
        text_add_bytes(&wrapped, text, length);
        text += length;
        if (*text == '\n') {
            text_add(&wrapped, "\n\n");
            column = 0;
        }
    }
    reply_string(reply, key, text_string(&wrapped));
    text_free(&wrapped);
}

static void add_command(struct reply *object, const struct command *command)
{
    if (!object)
        return;
    reply_string(object, "name", command->name);
    reply_string(object, "alias", command->alias);
    reply_string(object, "usage", command_usage(command, reply_arena(object)));
    reply_string(object, "summary", command->summary);
    reply_string(object, "help", command->help);
    reply_string(object, "example", command->example);
    struct reply *kinds = command->kinds ? reply_list(object, "kinds") : NULL;
    for (const struct command *const *kind = command->kinds; kind && *kind; kind++)
        add_command(reply_object(kinds, NULL, "  {@op}{name}{@}\t{summary}"), *kind);
}

static void list_everything(struct reply *reply)
{
    struct reply *commands = reply_list(reply, "commands"), *others = reply_list(reply, "topics");
    for (const struct command_group *group = command_groups; group->title; group++) {
        bool opens = group == command_groups || strcmp(group[-1].title, group->title) != 0;
        for (const struct command *command = group->commands; command->name;
             command++, opens = false) {
            struct reply *object =
                reply_object(commands, NULL,
                             opens ? "{@bold}{group}{@}\t\n  {@op}{name}{@}{?, {alias}?}\t{summary}"
                                   : "  {@op}{name}{@}{?, {alias}?}\t{summary}");
            reply_string(object, "group", group->title);
            add_command(object, command);
        }
    }
    for (size_t i = 0; i < COUNT_OF(topics); i++) {
        struct reply *object = reply_object(others, NULL, "  help {name}\t{summary}");
        reply_string(object, "name", topics[i].name);
        reply_string(object, "summary", topics[i].summary);
        reply_string(object, "help", topics[i].text);
    }
    reply_layout(reply, "{commands:lines}{topics:lines}`help COMMAND` shows an example.");
}

static void show_topic(struct reply *reply, const struct topic *topic)
{
    struct text text = { 0 };
    text_add(&text, topic->text);
    for (size_t i = 0; strcmp(topic->name, "expressions") == 0 && expr_function_name(i); i++)
        text_printf(&text, "%s %s", i ? "" : "\nFunctions:", expr_function_name(i));
    reply_string(reply, "help", text_string(&text));
    add_wrapped(reply, "_help", text_string(&text));
    reply_layout(reply, "{_help:text}");
    text_free(&text);
}

static bool help_command(struct invocation *invocation)
{
    const char *word = take_word(invocation);
    if (!word) {
        list_everything(invocation->reply);
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(topics); i++) {
        if (strcmp(word, topics[i].name) == 0) {
            show_topic(invocation->reply, &topics[i]);
            return true;
        }
    }
    const struct command *command = command_find(word, invocation->error);
    if (command && command->kinds && (word = take_word(invocation)))
        command = command_find_kind(command, word, invocation->error);
    if (!command)
        return false;
    add_command(invocation->reply, command);
    add_wrapped(invocation->reply, "_help", command->help);
    reply_layout(invocation->reply,
                 "{@bold}{name}{@}{? {usage}?}{?  {@dim}(or {alias}){@}?}\n{_help:text}\n"
                 "{?{kinds:lines}?}"
                 "{@dim}Example:{@} {example}");
    return true;
}

static bool quit_command(struct invocation *invocation)
{
    enum { HIGHEST_CODE = 255 };
    int64_t code = -1;
    if (*invocation->arguments &&
        !(text_to_int(invocation->arguments, &code) && code >= 0 && code <= HIGHEST_CODE))
        return expect_no_more(invocation);
    int64_t unsaved = (int64_t)edit_history_unsaved(&invocation->debugger->edits);
    if (unsaved && invocation->session->typed && !invocation->session->quit_grace) {
        invocation->session->quit_grace = 2; /* this line and the next */
        return error_fail(invocation->error, ERROR_USAGE,
                          "leave with %s? Quit again to do so, or `save FILE` first",
                          label_plural(unsaved, "unsaved edit").text);
    }
    invocation->session->chosen_code = (int)code;
    invocation->session->quitting = true;
    return true;
}

const struct command help_commands[] = {
    { .name = "help",
      .alias = "h",
      .usage = "[COMMAND|TOPIC]",
      .summary = "list the commands, or explain one",
      .help = "Lists the commands, or explains one with an example. A command may be shortened "
              "while that is unique.",
      .example = "help print",
      .flags = COMMAND_NO_MODEL,
      .completes = COMPLETE_COMMANDS,
      .words = "names expressions",
      .handler = help_command },
    { .name = "quit",
      .alias = "q",
      .usage = "[CODE]",
      .summary = "leave",
      .help = "Leaves onnxview, with this exit code where one is given. In a script, it ends the "
              "script.",
      .example = "quit",
      .flags = COMMAND_NO_MODEL,
      .handler = quit_command },
    { .name = "exit",
      .usage = "[CODE]",
      .release = 1,
      .summary = "the same as quit",
      .help = "Leaves onnxview, as `quit` does.",
      .example = "exit",
      .flags = COMMAND_NO_MODEL,
      .handler = quit_command },
    { 0 },
};
