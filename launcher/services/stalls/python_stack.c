#include "launcher/services/stalls/python_stack.h"

#include <stdlib.h>
#include <string.h>

#include "src/postmortem/frames.h"
#include "src/postmortem/peer_errors.h"
#include "src/util/str.h"
#include "src/util/strv.h"
#include "src/util/xalloc.h"
#include "src/wire/stall_message.h"

/* The monitor adds a row that starts so, with the thread's exception. */
#define HANDLING "Handling "
#define MAX_FRAMES 100
#define FRAMES_MAX_BYTES (16 << 10)

static bool is_in(const struct python_frame *frame, const char *path)
{
    return strstr(frame->file, path) != NULL;
}

/*
 * Returns the public call in which a stack waits for other ranks, or NULL. The
 * innermost frame may be one of the probe's, which `frames` leaves out.
 */
static const char *find_collective(const struct python_frame *innermost,
                                   const struct python_frame *frames,
                                   size_t count)
{
    const char *name = frames_name_wait(frames);

    if (!name)
        return frames_name_wait(innermost);
    for (size_t i = 0; i < count && is_in(frames, "/torch/distributed/") &&
                       is_in(&frames[i], "/torch/");
         i++)
        if (is_in(&frames[i], "/distributed_c10d.py"))
            name = frames[i].function;
    return name;
}

static char *describe_own_frame(const struct python_frame *frames, size_t count)
{
    const struct python_frame *own = frames;

    for (size_t i = count; i-- > 0;)
        if (frames_is_user_code(frames[i].file))
            own = &frames[i];
    return xasprintf("%.200s, %.200s:%.10s", own->function, basename(own->file),
                     own->line);
}

static char *list_frames(const struct python_frame *frames, size_t count)
{
    struct strbuf list;

    strbuf_open(&list);
    for (size_t i = 0; i < count && ftell(list.stream) < FRAMES_MAX_BYTES; i++)
        fprintf(list.stream, "%s%.200s, %.500s:%.10s\n",
                frames_is_user_code(frames[i].file) ? "" : LIBRARY_FRAME_MARK,
                frames[i].function, frames[i].file, frames[i].line);
    return strbuf_close(&list);
}

/* A rank that cleans up after a collective's error has only been waiting. */
static void add_exception(struct python_stack *stack, const char *exception)
{
    char *place = stack->summary;

    stack->summary = xasprintf("%s, while it handles %.200s", place, exception);
    stack->waits_for_ranks |= peer_errors_name_transport(exception);
    free(place);
}

static struct python_stack describe(const struct python_frame *innermost,
                                    const struct python_frame *frames,
                                    size_t count)
{
    const char *collective = find_collective(innermost, frames, count);
    struct python_stack stack = {
        .summary = describe_own_frame(frames, count),
        .frames = list_frames(frames, count),
        .waits_for_ranks = collective != NULL,
    };

    if (stack.waits_for_ranks) {
        char *caller = stack.summary;

        stack.summary = xasprintf("%.200s, from %s", collective, caller);
        free(caller);
    }
    for (size_t i = 1; i < count; i++)
        stack.is_busy_loader |= streq(frames[i].function, "_worker_loop") &&
                                !is_in(&frames[i - 1], "/queues.py");
    return stack;
}

struct python_stack python_stack_read(const char *dump)
{
    struct python_frame frames[MAX_FRAMES], innermost = {0};
    struct strv rows = {0};
    size_t count = 0;

    strv_split(&rows, dump, "\n");
    for (size_t i = 0; i < rows.count && count < MAX_FRAMES; i++) {
        struct python_frame *frame = &frames[count];

        /* If both the monitor and the signal answer, a second dump follows. */
        if (count > 0 && str_skip_prefix(rows.items[i], "Stack ("))
            break;
        if (!frames_split_row(rows.items[i], frame) || !frame->function)
            continue;
        if (!innermost.file)
            innermost = *frame;
        count += !is_in(frame, "/_rankrun_probe/");
    }

    struct python_stack stack = count > 0 ? describe(&innermost, frames, count)
                                          : (struct python_stack){0};
    for (size_t i = 0; i < rows.count && stack.summary; i++)
        if (str_skip_prefix(rows.items[i], HANDLING))
            add_exception(&stack, rows.items[i] + strlen(HANDLING));
    strv_clear(&rows);
    return stack;
}

void python_stack_clear(struct python_stack *stack)
{
    free(stack->summary);
    free(stack->frames);
}
