/* Finds and reads each events.jsonl under some folders. */
#ifndef RANKRUN_CMD_RANKCTL_EVENT_FILES_H
#define RANKRUN_CMD_RANKCTL_EVENT_FILES_H

#include <jansson.h>
#include <stdbool.h>

#define NO_EVENTS_TEXT \
    "found no events; rankrun writes events.jsonl under its --log-dir"

/* Each event has an "event", a "node" and a "time". There is at least one. */
typedef void (*event_file_f)(const char *path, json_t *events, void *arg);

/* Returns false after it has printed why some path cannot be read. */
bool event_files_read(char *const *paths, bool warn_of_bad_lines,
                      event_file_f visit, void *arg);

#endif
