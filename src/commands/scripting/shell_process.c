#include "src/commands/scripting/shell_process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_OUTPUT = 16 << 20, POLL_MILLIS = 20, SIGNALLED = 128 };

/* A file, so that nothing waits or fails where the command does not read it all. */
static int open_input(const struct text *input)
{
    int file = memfd_create("input", MFD_CLOEXEC);
    for (size_t done = 0; file >= 0 && input && done < input->length;) {
        ssize_t written = pwrite(file, input->bytes + done, input->length - done, (off_t)done);
        if (written <= 0) {
            close(file);
            return -1;
        }
        done += (size_t)written;
    }
    return file;
}

/* Gives 0 or the number of an error. A descriptor of -1 leaves the shell ours. One whose output is
 * captured gets a session of its own, and so cannot reach the terminal through /dev/tty. */
static int start(const struct shell_job *job, int input, int output, pid_t *child)
{
    char *shell = getenv("SHELL");
    shell = shell && *shell == '/' ? shell : "/bin/sh";
    char *arguments[] = { shell, job->line ? "-c" : NULL, (char *)job->line, NULL };
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, ignored;
    sigemptyset(&none);
    sigemptyset(&ignored);
    sigaddset(&ignored, SIGXFSZ);
    sigaddset(&ignored, SIGPIPE);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &ignored);
    posix_spawnattr_setflags(&attributes, (short)(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                  (output >= 0 ? POSIX_SPAWN_SETSID : 0)));
    const int standard[] = { input, output, job->captures_errors ? output : -1 };
    int cause = 0;
    for (int i = 0; i < (int)COUNT_OF(standard) && !cause; i++)
        cause = standard[i] >= 0 ? posix_spawn_file_actions_adddup2(&actions, standard[i], i) : 0;
    if (!cause)
        cause = posix_spawn(child, shell, &actions, &attributes, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return cause;
}

/* Reads what has come within that time. False where nothing has. It closes the pipe at its end or
 * when enough is kept, which ends a command that would write for ever. */
static bool read_some(struct shell_job *job, int *output, int millis)
{
    char block[16384];
    if (poll(&(struct pollfd){ .fd = *output, .events = POLLIN }, 1, millis) <= 0)
        return false;
    ssize_t length = read(*output, block, sizeof block);
    job->cut_short = length > 0 && job->output.length >= MOST_OUTPUT;
    if (length > 0 && !job->cut_short && !job->output.failed) {
        text_add_bytes(&job->output, block, (size_t)length);
        return true;
    }
    close(*output);
    *output = -1;
    return false;
}

/* It waits for the shell and not for the pipe, which a job in the background may keep open. */
static int wait_capturing(struct shell_job *job, pid_t child, int *output)
{
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        if (*job->cancel)
            kill(-child, SIGKILL);
        read_some(job, output, *output >= 0 ? POLL_MILLIS : 1);
    }
    while (!*job->cancel && read_some(job, output, 0))
        continue;
    return status;
}

/* The terminal sends Ctrl-C to the command too, which may have its own use for it. */
static int wait_plainly(pid_t child)
{
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

static void close_open(int descriptor)
{
    if (descriptor >= 0)
        close(descriptor);
}

bool shell_run(struct shell_job *job, struct error *error)
{
    bool captured = job->access == SHELL_CAPTURED;
    bool has_input = job->input || job->access != SHELL_TERMINAL;
    int input = has_input ? open_input(job->input) : -1, output[2] = { -1, -1 };
    pid_t child = 0;
    bool ready = (!has_input || input >= 0) && (!captured || pipe2(output, O_CLOEXEC) == 0);
    int cause = ready ? start(job, input, output[1], &child) : errno;
    close_open(input);
    close_open(output[1]);
    int status = cause      ? 0
                 : captured ? wait_capturing(job, child, &output[0])
                            : wait_plainly(child);
    close_open(output[0]);
    if (cause)
        return error_fail(error, ERROR_FILE, "cannot start the shell: %s", strerror(cause));
    job->status = WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status);
    if (*job->cancel && (captured || job->status == SIGNALLED + SIGINT))
        return error_interrupted(error);
    return !job->output.failed || error_no_memory(error);
}
