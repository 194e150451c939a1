/* Gives each input a session, and demands that it ends cleanly and in time. */
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include "tests/fuzz/jail.h"
#include "tests/fuzz/target.h"

enum {
    BUDGET = 4 << 20,
    PATIENCE_MICROSECONDS = 200000, /* of CPU time */
    LONGEST_JSON_TENSOR = 1 << 16,
};

static const struct target *target;
static struct session the_session;

const struct target *target_in_use(void)
{
    return target;
}

/* A model may loop for ever, so we press Ctrl-C. What then goes on is libFuzzer's to time out. */
static void interrupt(int signal_number)
{
    (void)signal_number;
    the_session.debugger.cancel = true;
}

static void interrupt_every(long microseconds)
{
    struct timeval period = { .tv_usec = microseconds };
    setitimer(ITIMER_PROF, &(struct itimerval){ period, period }, NULL);
}

static void demand(bool truth, const char *complaint)
{
    if (truth)
        return;
    fprintf(stderr, "ERROR: %s\n", complaint);
    abort();
}

/* JSON elides nothing, and would spend all the time on printing numbers. */
static bool is_brief(const struct reply *reply)
{
    const struct reply *values = reply_get(reply, "values");
    return !values || values->kind != REPLY_VALUE ||
           value_bytes(values->value) <= LONGEST_JSON_TENSOR;
}

static bool is_quoted(const char *text, const char *place)
{
    bool quoted = false;
    for (; text < place; text++)
        quoted ^= *text == '"';
    return quoted;
}

void say(struct session *session, const char *script)
{
    for (bool more = false; (more || *script) && !session->interrupted;) {
        size_t length = strcspn(script, "\n");
        char *line = more ? NULL : strndup(script, length);
        struct reply *reply = line || more ? session_run(session, line) : NULL;
        if (!more)
            script += length + (script[length] == '\n');
        more = reply_has_more(reply);
        struct text text = { 0 };
        if (reply) {
            reply_text(reply, 80, &text);
            session_messages(reply, &text);
            if (is_brief(reply))
                reply_json(reply, &text);
            const struct reply *error = reply_get(reply, "error");
            demand(!error || *error->string, "a command failed without a message");
            /* In quotes it comes from the input, where the fuzzer has learnt to put it. */
            const char *fault = error ? strstr(error->string, "internal fault: output") : NULL;
            if (fault && !is_quoted(error->string, fault))
                demand(false, error->string);
        }
        text_free(&text);
        reply_free(reply);
        free(line);
    }
}

static const char *option(char **argv, const char *prefix)
{
    for (; *argv; argv++)
        if (text_starts_with(*argv, prefix))
            return *argv + strlen(prefix);
    fprintf(stderr, "an option %s... is needed\n", prefix);
    exit(2);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    const char *name = option(*argv, "--target=");
    for (target = targets; target->name && strcmp(target->name, name) != 0;)
        target++;
    demand(target->name != NULL, "there is no such target");
    jail_build(option(*argv, "--files="));
    setlocale(LC_CTYPE, "C.UTF-8");
    sigaction(SIGPROF, &(struct sigaction){ .sa_handler = interrupt, .sa_flags = SA_RESTART },
              NULL);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    struct session *session = &the_session;
    /* No command may start a Python. */
    session_init(session,
                 (struct settings){ .threads = 1, .memory = BUDGET, .python = "/dev/null" });
    session->viewport = (struct viewport){ .columns = 80, .lines = 24, .colours = 256 };
    jail_enter();
    interrupt_every(PATIENCE_MICROSECONDS);
    target->run(target, session, bytes, length);
    interrupt_every(0);
    session_destroy(session);
    jail_leave();
    demand(session->debugger.pool.live == 0, "a tensor outlives its session");
    return 0;
}
