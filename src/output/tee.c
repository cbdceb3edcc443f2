/*
 * A line is held back until it ends, so that no other worker's output cuts into
 * it. Text next to a carriage return is treated as a progress bar instead: it
 * shows at once, other bars draw over it, and other lines start below it.
 */
#include "src/output/tee.h"

#include <stdlib.h>
#include <string.h>

#include "src/util/xalloc.h"

#define HELD_START_BYTES 256

struct tee {
    char *prefix;
    size_t prefix_length;
    struct console *console;
    const struct filter *filter;
    char *held; /* the text since the last newline or carriage return */
    size_t held_length;
    size_t held_capacity;
    size_t shown_length; /* how much of the held text is on the console */
    bool after_return;
};

struct tee *tee_create(const char *prefix, struct console *console,
                       const struct filter *filter)
{
    struct tee *tee = xcalloc(1, sizeof(*tee));

    tee->prefix = xstrdup(prefix ? prefix : "");
    tee->prefix_length = strlen(tee->prefix);
    tee->console = console;
    tee->filter = filter;
    tee->held_capacity = HELD_START_BYTES;
    tee->held = xcalloc(tee->held_capacity, 1);
    return tee;
}

static void queue_prefixed(const struct tee *tee, struct sink *sink,
                           const char *text, size_t length)
{
    sink_keep_together(sink, tee->prefix_length + length + strlen("\r\n"));
    sink_queue(sink, tee->prefix, tee->prefix_length);
    sink_queue(sink, text, length);
}

static void copy_if_wanted(const struct tee *tee, const char *text,
                           size_t length)
{
    const struct filter *filter = tee->filter;

    for (size_t i = 0; i < filter->strings.count; i++) {
        const char *wanted = filter->strings.items[i];

        if (memmem(text, length, wanted, strlen(wanted))) {
            queue_prefixed(tee, filter->sink, text, length);
            sink_queue(filter->sink, "\n", 1);
            return;
        }
    }
}

/*
 * Prints the text, or the part of it that is not on the console yet, and leaves
 * the cursor after it.
 */
static void show(struct tee *tee, const char *text, size_t length, bool is_bar)
{
    struct console *console = tee->console;

    if (console->row_owner == tee && console->mid_row) {
        sink_queue(console->sink, text + tee->shown_length,
                   length - tee->shown_length);
        return;
    }
    if (console->row_owner && console->row_owner != tee && !is_bar)
        sink_queue(console->sink, "\n", 1);
    else if (console->mid_row)
        sink_queue(console->sink, "\r", 1);
    queue_prefixed(tee, console->sink, text, length);
    console->row_owner = tee;
    console->mid_row = true;
}

/* The ending is "\n", "\r" or "\r\n". */
static void end_line(struct tee *tee, const char *text, size_t length,
                     const char *ending, size_t ending_length)
{
    struct console *console = tee->console;
    bool is_bar = ending[ending_length - 1] == '\r';
    /* An ending that only moves the cursor needs no prefix. */
    bool has_text = length > 0 || (!is_bar && !tee->after_return);
    /* A bar that was drawn over is about to be replaced anyway. */
    bool is_stale = is_bar && length == tee->shown_length;

    if (has_text && !is_stale)
        show(tee, text, length, is_bar);
    if (has_text)
        copy_if_wanted(tee, text, length);
    if (console->row_owner == tee || (is_bar && !console->row_owner)) {
        sink_queue(console->sink, ending, ending_length);
        console->mid_row = false;
        if (!is_bar)
            console->row_owner = NULL;
    }
    tee->after_return = is_bar;
    tee->held_length = 0;
    tee->shown_length = 0;
}

static void hold(struct tee *tee, const char *text, size_t length)
{
    while (length > 0) {
        if (tee->held_length == TEE_LINE_MAX_BYTES)
            end_line(tee, tee->held, tee->held_length, "\n", 1);
        if (tee->held_length == tee->held_capacity) {
            tee->held_capacity =
                MIN(2 * tee->held_capacity, TEE_LINE_MAX_BYTES);
            tee->held = xreallocarray(tee->held, tee->held_capacity, 1);
        }

        size_t taken = MIN(length, tee->held_capacity - tee->held_length);
        memcpy(tee->held + tee->held_length, text, taken);
        tee->held_length += taken;
        text += taken;
        length -= taken;
    }
}

static const char *find_or_end(const char *from, const char *end, char byte)
{
    const char *found = memchr(from, byte, end - from);

    return found ? found : end;
}

void tee_feed(struct tee *tee, const char *bytes, size_t length)
{
    const char *end = bytes + length;
    const char *next_newline = find_or_end(bytes, end, '\n');
    const char *next_return = find_or_end(bytes, end, '\r');

    while (next_newline < end || next_return < end) {
        const char *ending = MIN(next_newline, next_return);
        size_t ending_length =
            next_newline < end && next_newline == ending + 1 ? 2 : 1;

        if (tee->held_length == 0) {
            end_line(tee, bytes, ending - bytes, ending, ending_length);
        } else {
            hold(tee, bytes, ending - bytes);
            end_line(tee, tee->held, tee->held_length, ending, ending_length);
        }
        bytes = ending + ending_length;
        if (next_newline < bytes)
            next_newline = find_or_end(bytes, end, '\n');
        if (next_return < bytes)
            next_return = find_or_end(bytes, end, '\r');
    }
    hold(tee, bytes, end - bytes);
    if (tee->after_return && tee->held_length > tee->shown_length) {
        show(tee, tee->held, tee->held_length, true);
        tee->shown_length = tee->held_length;
    }
}

void tee_flush(struct tee *tee)
{
    sink_flush(tee->console->sink);
    if (tee->filter->sink)
        sink_flush(tee->filter->sink);
}

void tee_end_line(struct tee *tee)
{
    if (!tee)
        return;
    if (tee->held_length > 0 || tee->console->row_owner == tee)
        end_line(tee, tee->held, tee->held_length, "\n", 1);
    tee_flush(tee);
}

void tee_destroy(struct tee *tee)
{
    if (!tee)
        return;
    tee_end_line(tee);
    free(tee->held);
    free(tee->prefix);
    free(tee);
}
