/* Escapes text for the page, and draws what its two charts have in common. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "src/cmd/rankctl/html/parts.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define MAX_TICKS 9
#define DAY 86400

const char *const time_use_classes[ROW_COUNT] = {
    "startup", "training", "stalls", "restarts", "waiting", "idle", "idle"};

static void print_escaped_line(const char *line)
{
    char *printable = str_printable(line);

    for (const char *at = printable; *at; at++)
        printf(strchr("<>&\"'", *at) ? "&#%d;" : "%c", *at);
    free(printable);
}

void html_print_text(const char *text)
{
    char *copy = xstrdup(text);

    for (char *rest = copy; rest;) {
        print_escaped_line(strsep(&rest, "\n"));
        fputs(rest ? "\n" : "", stdout);
    }
    free(copy);
}

double chart_x(const struct logged_job *job, double time)
{
    double part = (time - job->began) / MAX(job->ended - job->began, 0.001);

    return PLOT_LEFT + MIN(MAX(part, 0), 1) * (PLOT_RIGHT - PLOT_LEFT);
}

static int64_t choose_tick_seconds(double length)
{
    static const int choices[] = {1,    2,    5,     10,    15,   30,
                                  60,   120,  300,   600,   900,  1800,
                                  3600, 7200, 10800, 21600, 43200};

    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (length / choices[i] < MAX_TICKS)
            return choices[i];
    return DAY * (1 + (int64_t)(length / DAY / MAX_TICKS));
}

void chart_begin(const struct logged_job *job, const char *title, int height)
{
    int64_t step = choose_tick_seconds(job->ended - job->began);
    const char *format = step < 60                       ? "%T"
                         : job->ended - job->began < DAY ? "%R"
                         : step < DAY                    ? "%b %d %R"
                                                         : "%b %d";
    time_t began = (time_t)job->began;
    struct tm local = {0};

    printf("<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"%s\">\n",
           CHART_WIDTH, height + AXIS_HEIGHT, title);
    /* The ticks fall on round times of the local day. */
    localtime_r(&began, &local);
    for (int64_t tick =
             began + step - (began + local.tm_gmtoff) % MIN(step, DAY);
         (double)tick <= job->ended; tick += step) {
        double x = chart_x(job, (double)tick);

        printf("<path class=\"grid\" d=\"M%.1f 0V%d\"/>"
               "<text class=\"tick\" x=\"%.1f\" y=\"%d\">%s</text>\n",
               x, height + 4, x, height + 17,
               time_label(format, (double)tick).text);
    }
}

void chart_mark(const struct logged_job *job, const struct incidents *incidents,
                size_t index, double y, bool with_number)
{
    const struct incident *incident = &incidents->items[index];
    double x = chart_x(job, incident->time);

    printf("<a href=\"#at%.3f-%zu\"><title>%zu. ", incident->time, index + 1,
           index + 1);
    html_print_text(incident->text);
    printf("</title><circle class=\"%s\" cx=\"%.1f\" cy=\"%.1f\" r=\"%d\"/>",
           incident->ends_attempt ? "failure" : "warning", x, y,
           with_number ? 9 : 4);
    if (with_number)
        printf("<text class=\"number\" x=\"%.1f\" y=\"%.1f\">%zu</text>", x,
               y + 3.5, index + 1);
    puts("</a>");
}
