/* Commands that pass or fail. */

#include "engine/analysis/cases/test_folder.h"
#include "src/commands/arguments.h"

static bool test_command(struct invocation *invocation)
{
    static const struct {
        const char *name, *layout;
        enum exit_code code;
    } verdicts[] = {
        [TEST_PASSED] = { "passed",
                          "{@good}passed{@}  {path}{?  {@dim}({_fell_back} on the CPU){@}?}",
                          EXIT_FINE },
        [TEST_DIFFERS] = { "differs", "{@error}FAILED{@}  {path}: {message:text}", EXIT_FOUND },
        [TEST_UNREADABLE] = { "unreadable", "{@error}ERROR{@}   {path}: {message:text}",
                              EXIT_USAGE },
        [TEST_FAILED] = { "error", "{@error}ERROR{@}   {path}: {message:text}", EXIT_NODE },
    };
    struct tolerance tolerance;
    if (!option_tolerance(invocation, &tolerance))
        return false;
    if (!*invocation->arguments)
        return fail_usage(invocation);

    struct reply *list = reply_list(invocation->reply, "tests");
    int64_t passed = 0, count = 0;
    for (; *invocation->arguments; count++) {
        struct test_result result;
        const char *path = find_path(invocation, take_word(invocation));
        if (!path)
            return false;
        test_folder(invocation->debugger, path, tolerance, &result, &invocation->notes);
        if (machine_cancelled(&invocation->debugger->machine))
            return error_interrupted(invocation->error);
        struct reply *object = reply_object(list, NULL, verdicts[result.verdict].layout);
        reply_string(object, "path", path);
        reply_string(object, "result", verdicts[result.verdict].name);
        reply_string(object, "message",
                     result.verdict == TEST_PASSED ? NULL : result.reason.message);
        reply_real(object, "max_abs", result.max_abs);
        if (!device_is_cpu(invocation->debugger->settings.device))
            reply_int(object, "fell_back", result.fell_back);
        reply_string(object, "_fell_back",
                     result.fell_back ? label_plural(result.fell_back, "node").text : NULL);
        passed += result.verdict == TEST_PASSED;
        if (verdicts[result.verdict].code > invocation->code)
            invocation->code = verdicts[result.verdict].code;
    }
    reply_int(invocation->reply, "passed", passed);
    reply_int(invocation->reply, "failed", count - passed);
    reply_layout(invocation->reply, "{tests:lines}{passed} passed, {failed} failed");
    return invocation->code <= EXIT_FOUND ||
           error_fail(invocation->error, ERROR_USAGE, "%s could not be run",
                      count > 1 ? "some tests" : "the test");
}

const struct command test_commands[] = {
    { .name = "test",
      .usage = "DIR...",
      .options = OPTIONS(TOLERANCE_OPTIONS),
      .summary = "run folders in ONNX's test layout",
      .help = "Runs each folder's model.onnx on its test_data_set_K and compares the outputs. It "
              "needs no open model. "
              "An element may differ by R times its size, plus A, plus F times the tensor's "
              "largest value.",
      .example = "test case/ --rtol 1e-2",
      .flags = COMMAND_NO_MODEL,
      .completes = COMPLETE_FILES,
      .handler = test_command },
    { 0 },
};
