/* Ctrl-C, and the signals that end the program. */
#ifndef SRC_INTERRUPT_H
#define SRC_INTERRUPT_H

#include <stdatomic.h>

/* From now on SIGINT sets `*flag`, and cuts a blocking call short. With NULL it ends the program.
 */
void interrupt_sets(atomic_bool *flag);

/* From now on, a signal that ends the program first removes the files that are half written. One
 * that is ignored, as under nohup, stays ignored. */
void interrupt_cleans_up(void);

#endif
