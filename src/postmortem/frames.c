#include "src/postmortem/frames.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "src/util/str.h"
#include "src/util/strv.h"
#include "src/util/xalloc.h"

static const char *const library_files[] = {
    "*/site-packages/*",
    "*/dist-packages/*",
    "*/lib/python3.*",
    "*/lib64/python3.*",
    "<*", /* frozen or generated code */
    "*/_rankrun_probe/*",
    /*
     * Our own module, in a folder of launcher/common/tmpdir.c. The [!/] is a
     * sixth ?, which would form a trigraph with the slash.
     */
    "*/rankrun-?????[!/]/rankrun/*",
};

bool frames_is_user_code(const char *file)
{
    for (size_t i = 0; i < COUNT_OF(library_files); i++)
        if (fnmatch(library_files[i], file, 0) == 0)
            return false;
    return true;
}

void frames_update(struct blamed_frame *blame, const char *file, int line,
                   enum frame_order order)
{
    bool users = frames_is_user_code(file);
    bool wins_tie = order == INNERMOST_LAST;

    if (blame->file && !(users == blame->is_users ? wins_tie : users))
        return;
    free(blame->file);
    *blame = (struct blamed_frame){xstrdup(file), MAX(line, 0), users};
}

bool frames_split_row(char *row, struct python_frame *frame)
{
    char *file_end = strstr(row, "\", line ");

    frame->file = str_skip_prefix(row, "File \"");
    if (!frame->file || !file_end || file_end < frame->file)
        return false;

    char *line_end = strstr(file_end, " in ");
    frame->line = file_end + strlen("\", line ");
    frame->function = line_end ? line_end + strlen(" in ") : NULL;
    *file_end = '\0';
    if (line_end)
        *line_end = '\0';
    return true;
}

void frames_scan(struct blamed_frame *blame, const char *text,
                 enum frame_order order)
{
    struct strv rows = {0};

    strv_split(&rows, text, "\n");
    for (size_t i = 0; i < rows.count; i++) {
        struct python_frame frame;

        if (!frames_split_row(rows.items[i], &frame))
            continue;

        long line = strtol(frame.line, NULL, 10);
        frames_update(blame, frame.file,
                      line > 0 && line <= INT_MAX ? (int)line : 0, order);
    }
    strv_clear(&rows);
}

bool frames_is_c10d_call(const char *file)
{
    return strstr(file, "/torch/distributed/distributed_c10d.py") ||
           strstr(file, "/torch/distributed/utils.py");
}

const char *frames_name_wait(const struct python_frame *innermost)
{
    const char *file = innermost->file, *name = innermost->function;

    if (strstr(file, "/_rankrun_probe/"))
        return streq(name, "wait")            ? "Work.wait"
               : streq(name, "wait_at_store") ? "the store"
                                              : NULL;
    if (strstr(file, "/torch/autograd/"))
        return strstr(name, "backward") ? "backward" : NULL;
    if (strstr(file, "/torch/nn/parallel/distributed.py"))
        return "DDP";
    return strstr(file, "/torch/distributed/") ? name : NULL;
}

bool frames_stack_waits_for_ranks(const char *text)
{
    struct python_frame frame = {0};
    struct strv rows = {0};

    strv_split(&rows, text, "\n");
    for (size_t i = 0; i < rows.count; i++)
        if (frames_split_row(rows.items[i], &frame))
            break;

    bool waits = frame.function && frames_name_wait(&frame);
    strv_clear(&rows);
    return waits;
}
