/* What `sensitivity` and `edit restore` have in common: their options, and how a loss is told. */
#ifndef SRC_COMMANDS_LOSS_PARTS_H
#define SRC_COMMANDS_LOSS_PARTS_H

#include "engine/analysis/precision/sensitivity_pair.h"
#include "src/commands/command.h"

/* clang-format off */
#define LOSS_OPTIONS { "--all", NULL }, { "--metric", "kl|sqnr_db" }
/* clang-format on */

/* `other` is a file's name as typed. */
bool read_pair_request(struct invocation *invocation, const char *other,
                       struct pair_request *request);

/* Adds "metric", "samples" and "made_up", and the warning that MADE_UP_LAYOUT shows. */
void reply_basis(struct reply *reply, const struct model_pair *pair);
#define MADE_UP_LAYOUT "{?{@warning}{_made_up}{@}\n?}"

/* Null unless it is finite. */
void reply_figure(struct reply *parent, const char *key, double figure);

struct label label_loss(const struct model_pair *pair, double loss); /* KL 0.47, or 20.0 dB */
struct label label_gain(const struct model_pair *pair, double gain); /* "" for NaN */
struct label label_growth(int64_t bytes);                            /* +3.2 MB */
struct label label_samples(const struct model_pair *pair);           /* ", over 8 samples" or "" */

#endif
