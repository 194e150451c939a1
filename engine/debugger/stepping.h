/* The small steps that moves are made of. Only this folder uses them. */
#ifndef ENGINE_DEBUGGER_STEPPING_H
#define ENGINE_DEBUGGER_STEPPING_H

#include "engine/debugger/debugger.h"

/* As `cursor_advance`, and it keeps the records and checkpoints. */
bool stepping_advance(struct debugger *debugger, bool *completed, struct error *error);

/* To the latest checkpoint at or before that step. */
bool stepping_rewind(struct debugger *debugger, int64_t steps, struct error *error);

/* Whether any breakpoint holds before the next node, or after the last. */
bool stepping_test_before(struct debugger *debugger, bool *any, struct error *error);
bool stepping_test_after(struct debugger *debugger, bool *any, struct error *error);

/* Each sets `debugger->stop`. The first two yield true, and the last false. `hit` has no number for
 * the node that `until` was given. */
bool stop_after(struct debugger *debugger, enum stop_reason reason);
bool stop_at(struct debugger *debugger, struct hit hit);
bool stop_on_error(struct debugger *debugger, const struct error *error);

/* `reverse-continue`, from reverse.c. */
bool move_reverse(struct debugger *debugger, struct error *error);

/* From records.c: notes the node that the cursor has just completed. */
void records_add_last(struct debugger *debugger);

#endif
