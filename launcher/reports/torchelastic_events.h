/*
 * For --event-log-handler console, prints the JSON line that torchelastic
 * prints at each change of state.
 */
#ifndef RANKRUN_LAUNCHER_REPORTS_TORCHELASTIC_EVENTS_H
#define RANKRUN_LAUNCHER_REPORTS_TORCHELASTIC_EVENTS_H

#include <sys/types.h>

#include "launcher/common/node_context.h"
#include "src/wire/message.h"

struct torchelastic_event {
    const char *state;
    const struct run_state *run;
    int worker; /* -1 for the launcher itself */
    pid_t pid;
    const char *error; /* or NULL */
};

/* Does nothing unless the flag asks for it. */
void torchelastic_event_write(const struct node_context *node,
                              struct torchelastic_event event);

#endif
