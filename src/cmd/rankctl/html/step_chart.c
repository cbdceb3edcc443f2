/* Plots the time of a step over the run, with a line at each incident. */
#include <stdlib.h>

#include "src/cmd/rankctl/html/parts.h"
#include "src/util/xalloc.h"

#define PLOT_TOP 26
#define PLOT_BOTTOM 200
#define NUMBER_SPACING 19
#define GRID_LINES 4
/* The axis reaches this far above the time of all but the slowest stretches. */
#define HEADROOM 1.6
#define USUAL_PART 0.9

/* The mean time of a step between two samples. */
struct stretch {
    double began, ended, step_seconds;
    bool follows_last;
};

struct stretches {
    struct stretch *items;
    size_t count;
};

/*
 * The launcher that had rank 0 in an attempt has logged the most samples of it.
 */
static void add_launcher(struct stretches *stretches,
                         const struct logged_launcher *launcher)
{
    const struct launcher_log *log = &launcher->log;
    size_t at = 0;
    bool follows_last = false;

    stretches->items = xreallocarray(
        stretches->items, stretches->count + launcher->sample_count + 1,
        sizeof(struct stretch));
    for (size_t i = 1; i < launcher->sample_count; i++) {
        const struct logged_steps *now = &launcher->samples[i],
                                  *before = now - 1;

        while (at < log->attempt_count &&
               log->attempts[at].number < now->attempt)
            at++;
        if (at == log->attempt_count || log->attempts[at].first_rank != 0 ||
            log->attempts[at].workers == 0 || before->attempt != now->attempt) {
            follows_last = false;
        } else if (now->steps > before->steps && now->time > before->time) {
            stretches->items[stretches->count++] = (struct stretch){
                before->time, now->time,
                (now->time - before->time) / (now->steps - before->steps),
                follows_last};
            follows_last = true;
        }
    }
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) -
           (*(const double *)a < *(const double *)b);
}

/* Returns a round number of seconds between two lines of the grid. */
static double choose_grid_step(struct stretches stretches)
{
    static const double factors[] = {2, 2.5, 2};
    double *sorted = xcalloc(stretches.count, sizeof(double)), step = 1e-6;

    for (size_t i = 0; i < stretches.count; i++)
        sorted[i] = stretches.items[i].step_seconds;
    qsort(sorted, stretches.count, sizeof(double), compare_doubles);

    double top = MIN(
        sorted[(size_t)((double)(stretches.count - 1) * USUAL_PART)] * HEADROOM,
        1e9);
    for (size_t i = 0; step * GRID_LINES < top; i++)
        step *= factors[i % COUNT_OF(factors)];
    free(sorted);
    return step;
}

static void print_plot(const struct logged_job *job, struct stretches stretches)
{
    double step = choose_grid_step(stretches);
    double scale = (PLOT_BOTTOM - PLOT_TOP) / (step * GRID_LINES);
    double last_x = 0, last_y = 0;

    for (int line = 0; line <= GRID_LINES; line++) {
        double y = PLOT_BOTTOM - line * step * scale;

        printf("<path class=\"grid\" d=\"M%d %.1fH%d\"/><text class=\"label\" "
               "x=\"%d\" y=\"%.1f\">%s%g %s</text>\n",
               PLOT_LEFT, y, PLOT_RIGHT, PLOT_LEFT - 12, y + 4,
               line == GRID_LINES ? "&#8805; " : "",
               line * step * (step < 0.5 ? 1000 : 1), step < 0.5 ? "ms" : "s");
    }
    fputs("<path class=\"steps\" d=\"", stdout);
    for (size_t i = 0; i < stretches.count; i++) {
        const struct stretch *stretch = &stretches.items[i];
        double x = chart_x(job, stretch->ended);
        double y = MAX(PLOT_BOTTOM - stretch->step_seconds * scale, PLOT_TOP);

        if (!stretch->follows_last)
            printf("M%.1f %.1f", chart_x(job, stretch->began), y);
        else if (x - last_x < 1 && MAX(y - last_y, last_y - y) < 2)
            continue;
        printf("V%.1fH%.1f", y, x);
        last_x = x;
        last_y = y;
    }
    puts("\"/>");
}

/* Where incidents crowd, only some have room for their number. */
static void print_marks(const struct logged_job *job,
                        const struct incidents *incidents)
{
    double numbered_x = 0;

    for (size_t i = 0; i < incidents->count; i++) {
        double x = chart_x(job, incidents->items[i].time);
        bool has_room = x - numbered_x >= NUMBER_SPACING;

        printf("<path class=\"incident\" d=\"M%.1f 19V%d\"/>", x, PLOT_BOTTOM);
        chart_mark(job, incidents, i, has_room ? 10 : PLOT_TOP, has_room);
        numbered_x = has_room ? x : numbered_x;
    }
}

void step_chart_print(const struct logged_job *job,
                      const struct incidents *incidents)
{
    struct stretches stretches = {0};

    for (size_t i = 0; i < job->count; i++)
        for (size_t j = 0; j < job->launches[i].count; j++)
            add_launcher(&stretches, &job->launches[i].launchers[j]);
    if (stretches.count == 0) {
        puts("<p>The logs have too few training steps for a plot.</p>");
    } else {
        chart_begin(job, "The time of a step over the run", PLOT_BOTTOM);
        print_marks(job, incidents);
        print_plot(job, stretches);
        puts("</svg>");
    }
    free(stretches.items);
}
