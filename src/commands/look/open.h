/* For --demo. */
#ifndef SRC_COMMANDS_LOOK_OPEN_H
#define SRC_COMMANDS_LOOK_OPEN_H

/* The argument of `open` that means the built-in model. */
#define DEMO_ARGUMENT "--demo"

#endif
