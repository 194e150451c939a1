/* Chooses the front end: a script, the plain prompt or the full screen. */
#include <locale.h>
#include <signal.h>
#include <unistd.h>

#include "src/batch.h"
#include "src/interactive.h"
#include "src/interrupt.h"
#include "src/output.h"

static const char short_usage[] =
    "Usage: onnxview [OPTION...] MODEL\n"
    "Try `onnxview --demo` for a built-in model, or `onnxview --help`.\n";

static enum exit_code run_batch(struct session *session, const struct options *options)
{
    struct text said = { 0 };
    session->viewport = output_viewport();
    bool ready = batch_set_up(session, options, &said);
    output_styled(stderr, &said);
    text_free(&said);
    if (!ready || !batch_run_actions(session, options))
        return session->code;
    if (options->batch) {
        batch_finish(session);
        return session->code;
    }
    if (!options->model && !options->actions.count && ungetc(getchar(), stdin) == EOF) {
        fputs(short_usage, stderr);
        return EXIT_USAGE;
    }
    if (batch_run_stream(session, options, stdin))
        batch_finish(session);
    return session->code;
}

int main(int argc, char **argv)
{
    /* Only for characters: numbers are read and written the same way everywhere. */
    setlocale(LC_CTYPE, "");
    signal(SIGXFSZ, SIG_IGN); /* a dump that grows too large fails, and cleans up after itself */

    struct options options;
    enum options_result parsed = options_parse(&options, argc, argv);
    bool interactive = !options.batch && isatty(STDIN_FILENO);
    if (parsed == OPTIONS_GO_ON && interactive && !options.model) {
        fputs(short_usage, stderr);
        parsed = OPTIONS_WRONG;
    }
    if (parsed != OPTIONS_GO_ON) {
        options_free(&options);
        return parsed == OPTIONS_DONE ? EXIT_FINE : EXIT_USAGE;
    }

    struct session session;
    options.settings.show_progress = isatty(STDERR_FILENO) ? output_progress : NULL;
    session_init(&session, options.settings);
    session.policy = options.policy;
    session.keep_going = options.keep_going;
    session.shell = options.json ? SHELL_CAPTURED : interactive ? SHELL_TERMINAL : SHELL_OUTPUT;
    interrupt_cleans_up();
    interrupt_sets(&session.debugger.cancel);
    enum exit_code code =
        interactive ? interactive_run(&session, &options) : run_batch(&session, &options);
    interrupt_sets(NULL);

    bool interrupted = !interactive && session.interrupted && !session.quitting;
    int status = session.chosen_code >= 0 ? session.chosen_code : (int)code;
    session_destroy(&session);
    options_free(&options);
    if (interrupted) /* so that the shell knows, and stops a loop of its own */
        raise(SIGINT);
    return status;
}
