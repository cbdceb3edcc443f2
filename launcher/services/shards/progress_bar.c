#include "launcher/services/shards/progress_bar.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "src/util/log.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define BAR_CELLS 20
#define USUAL_COLUMNS 80

bool progress_bar_is_wanted(void)
{
    return isatty(STDERR_FILENO);
}

static void print_rate(FILE *out, double per_second, int remaining)
{
    long left = (long)(remaining / per_second + 0.5);

    if (per_second >= 1)
        fprintf(out, ", %.1f/s", per_second);
    else if (per_second * 60 >= 1)
        fprintf(out, ", %.1f/min", per_second * 60);
    else
        fprintf(out, ", %.1f/h", per_second * 3600);
    if (remaining > 0 && left >= 3600)
        fprintf(out, ", %ldh%02ldm left", left / 3600, left / 60 % 60);
    else if (remaining > 0 && left >= 60)
        fprintf(out, ", %ldm%02lds left", left / 60, left % 60);
    else if (remaining > 0)
        fprintf(out, ", %lds left", left);
}

static char *describe(const struct progress_bar *bar,
                      struct shard_counts counts, int64_t now_ms)
{
    int ended = counts.done + counts.failed;
    int filled = (int)((int64_t)BAR_CELLS * ended / counts.count);
    struct strbuf text;

    strbuf_open(&text);
    fputs("rankrun: [", text.stream);
    for (int cell = 0; cell < BAR_CELLS; cell++)
        fputc(cell < filled ? '#' : '.', text.stream);
    fprintf(text.stream, "] %d/%d shards", counts.done, counts.count);
    if (counts.failed > 0)
        fprintf(text.stream, ", %d failed", counts.failed);
    if (ended > bar->start_ended && now_ms > bar->start_ms)
        print_rate(text.stream,
                   1000.0 * (ended - bar->start_ended) /
                       (double)(now_ms - bar->start_ms),
                   counts.count - ended);
    return strbuf_close(&text);
}

/*
 * The bar fills its line, so that what a command prints next wraps onto a fresh
 * one. We thus need no control codes, and need not know when commands print.
 */
static void show(const char *text)
{
    struct winsize size = {0};

    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);

    int columns = size.ws_col ? size.ws_col : USUAL_COLUMNS;
    char *line = xasprintf("\r%-*.*s", columns, columns, text);
    log_verbatim(line);
    free(line);
}

void progress_bar_draw(struct progress_bar *bar, struct shard_counts counts,
                       int64_t now_ms)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);

    if (!bar->has_start) {
        bar->has_start = true;
        bar->start_ms = now_ms;
        bar->start_ended = counts.done + counts.failed;
    }
    if (foreground > 0 && foreground != getpgrp())
        return;

    char *text = describe(bar, counts, now_ms);
    if (!streq(text, bar->shown))
        show(text);
    free(bar->shown);
    bar->shown = text;
}

void progress_bar_end(struct progress_bar *bar)
{
    if (bar->shown)
        log_verbatim("\n");
    free(bar->shown);
    bar->shown = NULL;
}
