#include "engine/runtimes/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/base/clock.h"

#define PYTHON_VARIABLE "ONNXVIEW_PYTHON"
#define CHOOSE_PYTHON "--python or " PYTHON_VARIABLE " names another Python"

enum { USUAL_SECONDS = 600, POLL_MILLIS = 50 };

/* What the child finds open, from descriptor 3 on. child/protocol.py has the same numbers. */
enum { SOCKET, OUR_MEMORY, ITS_MEMORY, PROGRAM, PASSED_COUNT, FIRST_PASSED = 3 };

static const char *python_of(const struct child *child)
{
    const char *named = child->python ? child->python : getenv(PYTHON_VARIABLE);
    return named && *named ? named : "python3";
}

/* The same file under a number that the child's own cannot collide with. */
static int out_of_the_way(int descriptor)
{
    int moved =
        descriptor < 0 ? -1 : fcntl(descriptor, F_DUPFD_CLOEXEC, FIRST_PASSED + PASSED_COUNT);
    if (descriptor >= 0)
        close(descriptor);
    return moved;
}

static int new_memory(void)
{
    return out_of_the_way(memfd_create("onnxview", MFD_CLOEXEC));
}

/* In a process group of its own, so that Ctrl-C reaches only us. It gives an errno. */
static int spawn(struct child *child, const int *passed)
{
    struct label program = label_printf("/proc/self/fd/%d", FIRST_PASSED + PROGRAM);
    char *arguments[] = { (char *)python_of(child), program.text, NULL };
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    bool planned =
        !posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) &&
        !posix_spawn_file_actions_adddup2(&actions, child->log, STDOUT_FILENO) &&
        !posix_spawn_file_actions_adddup2(&actions, child->log, STDERR_FILENO);
    for (int i = 0; planned && i < PASSED_COUNT; i++)
        planned = !posix_spawn_file_actions_adddup2(&actions, passed[i], FIRST_PASSED + i);
    int cause =
        planned ? posix_spawnp(&child->pid, arguments[0], &actions, &attributes, arguments, environ)
                : ENOMEM;
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return cause;
}

static FILE *new_stream(void)
{
    int descriptor = new_memory();
    FILE *stream = descriptor < 0 ? NULL : fdopen(descriptor, "r+");
    if (descriptor >= 0 && !stream)
        close(descriptor);
    return stream;
}

static void close_files(struct child *child)
{
    if (child->ours)
        fclose(child->ours);
    if (child->other)
        fclose(child->other);
    if (child->socket >= 0)
        close(child->socket);
    if (child->log >= 0)
        close(child->log);
    child->pid = 0;
    child->generation++;
}

static bool start(struct child *child, struct error *error)
{
    int ends[2] = { -1, -1 };
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
    child->socket = ends[0];
    child->log = new_memory();
    child->ours = new_stream();
    child->other = new_stream();
    int passed[PASSED_COUNT] = { [SOCKET] = out_of_the_way(ends[1]), [PROGRAM] = new_memory() };
    bool ready = passed[SOCKET] >= 0 && child->log >= 0 && child->ours && child->other &&
                 passed[PROGRAM] >= 0 && child_write_program(passed[PROGRAM]);
    int cause = ready ? 0 : errno;
    if (ready) {
        passed[OUR_MEMORY] = fileno(child->ours);
        passed[ITS_MEMORY] = fileno(child->other);
        cause = spawn(child, passed);
    }
    if (passed[SOCKET] >= 0)
        close(passed[SOCKET]);
    if (passed[PROGRAM] >= 0)
        close(passed[PROGRAM]);
    if (ready && !cause)
        return true;
    close_files(child);
    child->failure = CHILD_NO_PYTHON;
    return error_fail(error, ERROR_USAGE,
                      "this needs Python, and %s cannot be started: %s; " CHOOSE_PYTHON,
                      python_of(child), strerror(cause));
}

bool child_prepare(struct child *child, struct error *error)
{
    child->failure = CHILD_FINE;
    if (!child->pid)
        return start(child, error);
    rewind(child->ours);
    return ftruncate(fileno(child->ours), 0) == 0 || error_no_memory(error);
}

/* Gives how it ended, as `waitpid` does. */
static int end_process(const struct child *child)
{
    int status = 0;
    kill(-child->pid, SIGKILL);
    while (waitpid(child->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

void child_stop(struct child *child)
{
    if (!child->pid)
        return;
    end_process(child);
    close_files(child);
}

/* The last line that it has printed, which after a crash is often the reason. */
static struct label last_words(const struct child *child)
{
    struct label tail = { "" };
    int64_t size = lseek(child->log, 0, SEEK_END), most = sizeof tail.text - 1;
    ssize_t length = pread(child->log, tail.text, (size_t)most, max_i64(size - most, 0));
    while (length > 0 && tail.text[length - 1] == '\n')
        tail.text[--length] = '\0';
    const char *line = strrchr(tail.text, '\n');
    return label_printf("%s", line ? line + 1 : tail.text);
}

/* It has closed its socket. Before its greeting, that is no runtime's fault. */
static bool fail_ended(struct child *child, bool greeted, struct error *error)
{
    enum { GRACE_MILLIS = 1000 };
    siginfo_t ended = { 0 };
    for (int waited = 0; !ended.si_pid && waited < GRACE_MILLIS; waited += 2)
        if (waitid(P_PID, (id_t)child->pid, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 ||
            !ended.si_pid)
            poll(NULL, 0, 2);
    int status = end_process(child);
    struct label words = last_words(child);
    close_files(child);
    child->failure = greeted ? CHILD_CRASHED : CHILD_NO_PYTHON;
    if (!greeted)
        error_set(error, ERROR_USAGE, "%s does not run as Python 3.8 or later", python_of(child));
    else if (WIFSIGNALED(status))
        error_set(error, ERROR_DEVICE, "it crashed (%s)", strsignal(WTERMSIG(status)));
    else
        error_set(error, ERROR_DEVICE, "it crashed (exit code %d)", WEXITSTATUS(status));
    if (*words.text)
        error_append(error, ": %s", words.text);
    if (!greeted)
        error_append(error, "; " CHOOSE_PYTHON);
    return false;
}

/* Until the socket is ready. Ctrl-C and the time limit end the child, which is busy with the call.
 */
static bool await(struct child *child, short events, double started, struct error *error)
{
    double seconds = child->seconds > 0 ? child->seconds : USUAL_SECONDS;
    for (struct pollfd ready = { child->socket, events, 0 }; poll(&ready, 1, POLL_MILLIS) <= 0;) {
        if (child->cancel && *child->cancel) {
            child_stop(child);
            return error_interrupted(error);
        }
        if (clock_millis() - started > 1e3 * seconds) {
            child_stop(child);
            child->failure = CHILD_HUNG;
            return error_fail(error, ERROR_DEVICE, "it gave no answer within %g s, and was ended",
                              seconds);
        }
    }
    return true;
}

/* A child that has ended shows when the answer is read. */
static bool send_line(struct child *child, const struct text *line, double started,
                      struct error *error)
{
    for (size_t sent = 0; sent < line->length;) {
        if (!await(child, POLLOUT, started, error))
            return false;
        ssize_t length = send(child->socket, line->bytes + sent, line->length - sent,
                              MSG_NOSIGNAL | MSG_DONTWAIT);
        if (length < 0 && errno != EINTR && errno != EAGAIN)
            break;
        sent += length > 0 ? (size_t)length : 0;
    }
    return true;
}

/* The child sends a blank as it starts on a request, which shows that it is our program. */
static bool receive_line(struct child *child, struct text *line, double started,
                         struct error *error)
{
    while (!line->length || line->bytes[line->length - 1] != '\n') {
        char block[16384];
        if (!await(child, POLLIN, started, error))
            return false;
        ssize_t length = recv(child->socket, block, sizeof block, MSG_DONTWAIT);
        if (length == 0 || (length < 0 && errno != EINTR && errno != EAGAIN))
            return fail_ended(child, line->length > 0, error);
        text_add_bytes(line, block, length > 0 ? (size_t)length : 0);
        if (line->failed) {
            child_stop(child);
            return error_no_memory(error);
        }
    }
    return true;
}

static int add_to_text(const char *bytes, size_t length, void *text)
{
    text_add_bytes(text, bytes, length);
    return 0;
}

static json_t *read_answer(struct child *child, const struct text *line, struct error *error)
{
    json_t *answer = json_loadb(line->bytes, line->length, JSON_ALLOW_NUL, NULL);
    json_t *result = json_incref(json_object_get(answer, "result"));
    const char *missing = json_string_value(json_object_get(answer, "missing"));
    const char *refused = json_string_value(json_object_get(answer, "refused"));
    const char *raised = json_string_value(json_object_get(answer, "raised"));
    child->failure = missing   ? CHILD_NO_PACKAGE
                     : refused ? CHILD_REFUSED
                     : raised  ? CHILD_RAISED
                               : CHILD_FINE;
    if (missing)
        error_set(error, ERROR_USAGE, "%s %s, or " CHOOSE_PYTHON, python_of(child), missing);
    else if (refused || raised)
        error_set(error, refused ? ERROR_USAGE : ERROR_VALUE, "%s", refused ? refused : raised);
    else if (!result)
        (void)error_no_memory(error);
    json_decref(answer);
    return result;
}

json_t *child_call(struct child *child, const char *module, const char *function, json_t *arguments,
                   struct error *error)
{
    json_t *request = json_pack("{s:s, s:s, s:o}", "module", module, "function", function,
                                "arguments", arguments);
    struct text sent = { 0 }, received = { 0 };
    bool dumped = request && json_dump_callback(request, add_to_text, &sent, JSON_COMPACT) == 0;
    json_decref(request);
    text_add(&sent, "\n");
    double started = clock_millis();
    bool ok = ((dumped && !sent.failed && fflush(child->ours) == 0 && !ferror(child->ours)) ||
               error_no_memory(error)) &&
              send_line(child, &sent, started, error) &&
              receive_line(child, &received, started, error);
    json_t *result = ok ? read_answer(child, &received, error) : NULL;
    text_free(&sent);
    text_free(&received);
    return result;
}
