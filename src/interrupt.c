#include "src/interrupt.h"

#include <signal.h>
#include <stdbool.h>

#include "engine/formats/unfinished.h"

static atomic_bool *_Atomic interrupt_flag;

static void on_interrupt(int signal_number)
{
    (void)signal_number;
    atomic_bool *flag = interrupt_flag;
    if (flag)
        *flag = true;
}

static void on_fatal_signal(int signal_number)
{
    unfinished_remove_all();
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

void interrupt_cleans_up(void)
{
    static const int fatal[] = { SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXCPU, 0 };
    for (const int *number = fatal; *number; number++) {
        struct sigaction old;
        if (sigaction(*number, NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(*number, &(struct sigaction){ .sa_handler = on_fatal_signal }, NULL);
    }
}

void interrupt_sets(atomic_bool *flag)
{
    interrupt_flag = flag;
    sigaction(SIGINT, &(struct sigaction){ .sa_handler = flag ? on_interrupt : on_fatal_signal },
              0);
}
