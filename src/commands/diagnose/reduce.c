/* Cutting a failing model down to a bug report. */
#include "engine/analysis/reduce/reduce.h"

#include <string.h>

#include "src/commands/arguments.h"
#include "src/commands/runtime_options.h"
#include "src/commands/scripting/shell_process.h"

struct checker {
    struct invocation *invocation;
    const char *line;
    bool has_run;
};

/* A plain path gets no quotes, so that {} may also stand inside the user's own. */
static void add_path(struct text *line, const char *path)
{
    const char *plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-";
    const char *quote = path[strspn(path, plain)] ? "'" : "";
    text_add(line, quote);
    for (; *path; path++)
        text_printf(line, *path == '\'' ? "'\\%c'" : "%c", *path);
    text_add(line, quote);
}

static bool run_check(void *context, const char *folder, bool *fails, struct error *error)
{
    enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127 };
    struct checker *checker = context;
    struct text line = { 0 };
    const char *rest = checker->line;
    for (const char *mark; (mark = strstr(rest, "{}")); rest = mark + 2) {
        text_add_bytes(&line, rest, (size_t)(mark - rest));
        add_path(&line, folder);
    }
    text_add(&line, rest);
    struct shell_job job = { .line = text_string(&line),
                             .access = SHELL_CAPTURED,
                             .captures_errors = true,
                             .cancel = &checker->invocation->debugger->cancel };
    bool ok = (!line.failed || error_no_memory(error)) && shell_run(&job, error);
    const char *output = text_string(&job.output);
    if (ok && !checker->has_run && (job.status == CANNOT_EXECUTE || job.status == NOT_FOUND))
        ok = error_fail(error, ERROR_USAGE, "the shell could not run the command: %.*s",
                        (int)strcspn(output, "\n"), output);
    checker->has_run = true;
    *fails = job.status != 0;
    text_free(&job.output);
    text_free(&line);
    return ok;
}

static bool accept_command(struct invocation *invocation, const char *line)
{
    if (invocation->session->shell == SHELL_NONE)
        return error_fail(invocation->error, ERROR_USAGE, "this session has no shell");
    if (!strstr(line, "{}"))
        return error_fail(invocation->error, ERROR_USAGE,
                          "the command needs {}, which stands for the candidate's folder");
    return expect_no_runtime_options(invocation);
}

static void reply_reduction(struct invocation *invocation, const struct reduce_request *request,
                            const struct reduced_case *reduction)
{
    struct reply *reply = invocation->reply;
    const char *judge = request->backend ? request->backend->kind->title : "the command";
    const char *failure = request->backend ? outcome_phrase(&reduction->outcome) : "fails";
    bool written = reduction->written;
    reply_string(reply, "path", written ? request->folder : NULL);
    reply_int(reply, "nodes", reduction->nodes);
    reply_int(reply, "tries", reduction->tries);
    reply_string(reply, "failure", written ? failure : NULL);
    reply_string(reply, "message",
                 written && *reduction->outcome.message ? reduction->outcome.message : NULL);
    reply_string(reply, "script", reduction->script);
    reply_bool(reply, "interrupted", reduction->interrupted);
    reply_string(reply, "_judge", judge);
    if (reduction->interrupted)
        text_add(&invocation->notes, "interrupted: this is the smallest case found so far\n");
    if (reduction->drifts)
        text_add(&invocation->notes, "the outputs drift apart by rounding, but no node is wrong; "
                                     "`diff` says where\n");
    reply_layout(reply, written ? "wrote {nodes:+node} to {path} after {tries:+trial}\n"
                                  "{_judge} {failure}{?: {message}?}"
                                  "{?\n{script} shows that without onnxview?}"
                                : "{_judge} does not fail on this model, so nothing was written");
}

static bool reduce_command(struct invocation *invocation)
{
    struct checker checker = { invocation, option_text(invocation, "--command"), false };
    struct reduce_request request = { .check = run_check, .context = &checker };
    const char *name = checker.line ? NULL : take_word(invocation), *typed = take_word(invocation);
    const struct backend_kind *kind = name ? backend_find(name) : NULL;
    if (!typed || *invocation->arguments || (!checker.line && !kind))
        return fail_usage(invocation);
    if (!(request.folder = find_path(invocation, typed)) ||
        !option_tolerance(invocation, &request.tolerance))
        return false;

    /* What would stop the writing is better said before a long search. */
    const char *model = path_join(invocation->arena, request.folder, "model.onnx");
    if (!model)
        return error_no_memory(invocation->error);
    if (path_exists(request.folder) && !path_is_folder(request.folder))
        return error_fail(invocation->error, ERROR_USAGE, "%s is not a folder", request.folder);
    if (!find_output_path(invocation, model))
        return false;

    struct backend backend;
    struct label version = { 0 };
    struct reduced_case reduction;
    request.backend = kind ? &backend : NULL;
    request.version = version.text;
    if (!(kind ? open_runtime(invocation, kind, &backend, &version)
               : accept_command(invocation, checker.line)) ||
        !reduce(&reduction, invocation->debugger, &request, invocation->arena, &invocation->notes,
                invocation->error))
        return false;
    reply_reduction(invocation, &request, &reduction);
    return true;
}

const struct command reduce_commands[] = {
    { .name = "reduce",
      .usage = "[RUNTIME] DIR/",
      .options = OPTIONS({ "--command", "CMD" }, TOLERANCE_OPTIONS, RUNTIME_OPTIONS),
      .release = 1,
      .summary = "write the smallest model and inputs that still fail",
      .help = "Cuts away nodes, and then crops the inputs, for as long as RUNTIME (ort, openvino "
              "or reference) fails in the same way: with wrong values, the same error, a crash or "
              "a hang. Writes what is left as `extract` does, with DIR/reproduce.py, which shows "
              "the fault with the runtime alone. In place of a runtime, the shell runs CMD, which "
              "goes in quotes, with {} as a candidate's folder; an exit code other than 0 means "
              "that it still fails. Ctrl-C writes the smallest case found so far.",
      .example = "reduce ort case/",
      .flags = COMMAND_COMPUTES,
      .completes = COMPLETE_FILES,
      .words = "ort openvino reference",
      .handler = reduce_command },
    { 0 },
};
