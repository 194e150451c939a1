#include "engine/devices/host.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "engine/base/memory.h"

/* The rest of the first line that starts with `prefix`; empty where there is none. */
static struct label read_line(const char *path, const char *prefix)
{
    struct label line = { "" };
    FILE *file = fopen(path, "re");
    bool found = false;
    while (file && !found && fgets(line.text, sizeof line.text, file))
        found = text_starts_with(line.text, prefix);
    if (file)
        fclose(file);
    const char *rest = found ? line.text + strlen(prefix) : "";
    return label_printf("%.*s", (int)strcspn(rest, "\n"), rest);
}

/* The tightest limit in a file of the process's control group or those above it, or 0 for none. A
 * second number on the line, as in cpu.max, divides the first. */
static double group_limit(const char *name)
{
    struct label group = read_line("/proc/self/cgroup", "0::");
    double tightest = 0;
    for (char *slash = strchr(group.text, '\0'); slash; slash = strrchr(group.text, '/')) {
        *slash = '\0';
        struct label line =
            read_line(label_printf("/sys/fs/cgroup%s/%s", group.text, name).text, "");
        char *rest;
        double limit = strtod(line.text, &rest), divisor = strtod(rest, NULL);
        limit /= divisor > 0 ? divisor : 1;
        if (limit > 0 && (tightest == 0 || limit < tightest))
            tightest = limit;
    }
    return tightest;
}

static double read_number(const char *path)
{
    return strtod(read_line(path, "").text, NULL);
}

int cpu_usable_cores(void)
{
    cpu_set_t set;
    int64_t cores = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set)
                                                                : sysconf(_SC_NPROCESSORS_ONLN);
    double quota = group_limit("cpu.max"),
           period = read_number("/sys/fs/cgroup/cpu/cpu.cfs_period_us");
    if (quota == 0 && period > 0)
        quota = read_number("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") / period;
    if (quota > 0 && quota < (double)cores)
        cores = (int64_t)(quota + 0.5);
    return (int)max_i64(cores, 1);
}

size_t cpu_usable_memory(void)
{
    double bytes = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    struct rlimit address_space = { 0 };
    getrlimit(RLIMIT_AS, &address_space);
    double limits[] = { group_limit("memory.max"),
                        read_number("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
                        (double)address_space.rlim_cur };
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (limits[i] > 0 && limits[i] < bytes)
            bytes = limits[i];
    return (size_t)bytes;
}

struct label cpu_model_name(void)
{
    return read_line("/proc/cpuinfo", "model name\t: ");
}
