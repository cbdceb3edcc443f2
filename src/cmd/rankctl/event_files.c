#include "src/cmd/rankctl/event_files.h"

#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/timeline/launcher_log.h"
#include "src/util/file.h"
#include "src/util/log.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define FILE_NAME "events.jsonl"
#define FILE_MAX_BYTES (256 << 20)

static bool add_event(json_t *events, const char *line)
{
    json_t *event = json_loads(str_skip_bom(line), 0, NULL);
    bool valid = field_text(event, "event") && field_text(event, "node") &&
                 json_is_number(json_object_get(event, "time"));

    if (valid)
        json_array_append(events, event);
    json_decref(event);
    return valid;
}

/*
 * Skips bad lines, since a full disk or a killed launcher may leave half of
 * one.
 */
static json_t *read_file(const char *path, bool warn_of_bad_lines)
{
    char *text = file_read(path, FILE_MAX_BYTES, NULL);
    int number = 0, bad = 0, first_bad = 0;

    if (!text) {
        log_error("cannot read %s: %m", path);
        return NULL;
    }

    json_t *events = xcheck(json_array());
    for (char *rest = text; rest;) {
        const char *line = str_trim(strsep(&rest, "\n"));

        number++;
        if (*line && !add_event(events, line) && bad++ == 0)
            first_bad = number;
    }
    if (bad && warn_of_bad_lines)
        log_warning("%s:%d: not an event; skipped %d such line%s", path,
                    first_bad, bad, str_plural(bad));
    free(text);
    return events;
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

/* A large run has many of these, and they hold only the workers' files. */
static bool is_attempt_folder(const FTSENT *entry)
{
    if (entry->fts_info != FTS_D || entry->fts_level == FTS_ROOTLEVEL ||
        !str_skip_prefix(entry->fts_name, "attempt_"))
        return false;

    char *beside = xasprintf("%s/../" FILE_NAME, entry->fts_path);
    bool exists = access(beside, F_OK) == 0;
    free(beside);
    return exists;
}

bool event_files_read(char *const *paths, bool warn_of_bad_lines,
                      event_file_f visit, void *arg)
{
    FTS *walk = fts_open(paths, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR,
                         compare_entries);
    bool good = true;

    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_NS || entry->fts_info == FTS_DNR) {
            log_error("cannot read %s: %s", entry->fts_path,
                      strerror(entry->fts_errno));
            good = false;
        } else if (is_attempt_folder(entry)) {
            fts_set(walk, entry, FTS_SKIP);
        } else if (entry->fts_info == FTS_F &&
                   (entry->fts_level == FTS_ROOTLEVEL ||
                    streq(entry->fts_name, FILE_NAME))) {
            json_t *events = read_file(entry->fts_path, warn_of_bad_lines);

            good &= events != NULL;
            if (json_array_size(events) > 0)
                visit(entry->fts_path, events, arg);
            json_decref(events);
        }
    }
    if (walk)
        fts_close(walk);
    return good;
}
