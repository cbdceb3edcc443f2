/* Turns launchers' events.jsonl into a trace that Perfetto opens. */
#ifndef RANKRUN_CMD_RANKCTL_TIMELINE_H
#define RANKRUN_CMD_RANKCTL_TIMELINE_H

/* Each path is such a file, or a folder to search. Returns the exit status. */
int timeline_print(char *const *paths);

#endif
