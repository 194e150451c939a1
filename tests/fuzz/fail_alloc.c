/* `fail_alloc CALLERS REPEATS LINE...` runs the lines in one session. Before each, copies of the
 * process try it with one allocation after another failing, and must then go on as if it had run or
 * had not. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/commands/session.h"
#include "tests/fuzz/allocator.h"

enum outcome { SURVIVED, NOTHING_FAILED = 70, SPOILT };

enum { LONGEST_ANSWER = 4096, DESCRIPTORS = 32 };

struct answer {
    bool ok, blames_memory;
    char text[LONGEST_ANSWER]; /* the error's first line, or else the values */
};

/* What the line and the probe give when nothing fails. */
struct reference {
    struct answer line, probe_before, probe_after;
};

static const char probe[] = "print $output0";
static struct session session;
static int descriptors_at_start;

static struct answer say(const char *line)
{
    struct reply *reply = session_run(&session, line);
    struct text text = { 0 }, values = { 0 };
    struct answer answer = { .blames_memory = true };
    if (reply) {
        reply_text(reply, 80, &text);
        session_messages(reply, &text);
        reply_json(reply, &text);
        const struct reply *error = reply_get(reply, "error"), *found = reply_get(reply, "values");
        if (found)
            reply_json(found, &values);
        const char *told = error ? error->string : text_string(&values);
        snprintf(answer.text, sizeof answer.text, "%.*s", (int)strcspn(told, "\n"), told);
        answer.ok = reply_is_ok(reply);
        answer.blames_memory =
            text.failed || values.failed || (!answer.ok && strstr(text_string(&text), "memory"));
    }
    text_free(&text);
    text_free(&values);
    bool more = reply_has_more(reply) && !answer.blames_memory;
    reply_free(reply);
    return more ? say(NULL) : answer;
}

static bool same(const struct answer *a, const struct answer *b)
{
    return a->ok == b->ok && strcmp(a->text, b->text) == 0;
}

static int open_descriptors(void)
{
    int count = 0;
    for (int i = 0; i < DESCRIPTORS; i++)
        count += fcntl(i, F_GETFD) >= 0;
    return count;
}

static void demand(bool truth, const char *complaint, const char *detail)
{
    if (truth)
        return;
    fprintf(stderr, "%s: %s\n", complaint, detail);
    allocator_report();
    _exit(SPOILT);
}

/* These stop with the inputs that they had got to. */
static bool changes_inputs_as_it_goes(const char *line)
{
    return strstr(line, "--passes") || strstr(line, "--all") || strstr(line, "--demo") ||
           text_starts_with(line, "predict") || text_starts_with(line, "sample");
}

static enum outcome try_failing(const char *line, struct reference *reference)
{
    allocator_arm();
    struct answer answer = say(line);
    if (!allocator_disarm())
        return NOTHING_FAILED;
    demand(same(&answer, &reference->line) || answer.blames_memory, "a wrong answer", answer.text);

    answer = say(probe);
    demand(same(&answer, &reference->probe_before) || same(&answer, &reference->probe_after) ||
               (answer.ok && changes_inputs_as_it_goes(line)),
           "a wrong output afterwards", answer.text);
    answer = say(line);
    demand(!answer.blames_memory, "it fails again", answer.text);

    session_destroy(&session);
    demand(!allocator_live() && !session.debugger.pool.live, "a leak", "memory");
    demand(open_descriptors() == descriptors_at_start, "a leak", "a file is open");
    return SURVIVED;
}

static enum outcome learn_before(const char *line, struct reference *reference)
{
    (void)line;
    reference->probe_before = say(probe);
    return SURVIVED;
}

static enum outcome learn_after(const char *line, struct reference *reference)
{
    reference->line = say(line);
    reference->probe_after = say(probe);
    return SURVIVED;
}

static int in_a_copy(enum outcome (*work)(const char *, struct reference *), const char *line,
                     struct reference *reference)
{
    int status;
    pid_t child = fork();
    if (child == 0)
        _exit(work(line, reference));
    if (child < 0 || waitpid(child, &status, 0) != child)
        abort();
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int main(int argc, char **argv)
{
    struct reference *reference =
        mmap(NULL, sizeof *reference, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (argc < 4 || reference == MAP_FAILED)
        return 2;
    allocator_init((int)strtol(argv[1], NULL, 10), (int)strtol(argv[2], NULL, 10));
    descriptors_at_start = open_descriptors();
    session_init(&session, (struct settings){ .threads = 1, .memory = 64 << 20 });
    session.viewport = (struct viewport){ .columns = 80, .lines = 24 };

    int tried = 0, spoilt = 0;
    for (char **line = argv + 3; *line; line++) {
        if (in_a_copy(learn_before, *line, reference) || in_a_copy(learn_after, *line, reference))
            return 2;
        for (int outcome; (outcome = in_a_copy(try_failing, *line, reference)) != NOTHING_FAILED;) {
            tried++;
            spoilt += outcome != SURVIVED;
            if (outcome != SURVIVED)
                fprintf(stderr, "exit %d in: %s\n", outcome, *line);
        }
        say(*line);
    }
    session_destroy(&session);
    printf("%d\n", tried);
    return spoilt > 0;
}
