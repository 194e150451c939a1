/* A profile as a reply, and as a table for a spreadsheet. */
#ifndef SRC_COMMANDS_TIME_PROFILE_REPORT_H
#define SRC_COMMANDS_TIME_PROFILE_REPORT_H

#include "engine/analysis/profile/grouping.h"
#include "engine/analysis/profile/imported.h"
#include "src/commands/command.h"

#define ROOFLINE_LAYOUT "{?{@dim}This {_reacher} reaches {ceilings}{@}\n?}"

/* Adds "ceilings", which are measured on first use; NULL where they cannot be. */
const struct roofline *reply_roofline(struct invocation *invocation);

/* Adds device; fallback where that is not the one chosen; and copy_ms where a GPU is involved. */
void reply_device(struct reply *object, const struct profile_row *row);

/* Adds gflops, gb_per_s, bound and of_ceiling, as far as they apply. `roofline` may be NULL. */
void reply_speed(struct reply *object, const struct profile_row *row,
                 const struct roofline *roofline);

/* Adds kernels, joined_share, and what KERNELS_LAYOUT and FATES_LAYOUT show. False means no memory.
 */
bool reply_kernels(struct invocation *invocation, const struct profile *profile,
                   const struct imported *imported);

#define KERNELS_LAYOUT \
    "\v{@dim}{?{_gpu}?}{?{_host}?}{@}\v{@dim}share{@}\v{@dim}onnxview{@}\t{@dim}kernel{@}\t{@dim}" \
    "our nodes{@}\n" \
    "{_kernel_table:lines}{?{@dim}and {_more_kernels} faster{@}\n?}"
#define FATES_LAYOUT "{_fates:lines}"

/* `imported` may be NULL. */
bool reply_profile(struct invocation *invocation, const struct profile *profile,
                   const struct imported *imported, enum grouping grouping);

/* The rows of that reply. The file appears whole or not at all. */
bool profile_write_csv(const struct reply *reply, const char *path, struct error *error);

#endif
