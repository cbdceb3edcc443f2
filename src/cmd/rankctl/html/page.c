#include "src/cmd/rankctl/html/page.h"

#include <stdlib.h>

#include "src/cmd/rankctl/html/parts.h"

/* With more incidents than this, a stack is shown only on a click. */
#define OPEN_STACKS_MAX 6

/* The colors are Okabe and Ito's, which color-blind readers can tell apart. */
static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width\">\n<style>\n"
    "body{font:14px/1.45 system-ui,sans-serif;color:#1b1f24;background:#fff;"
    "max-width:1100px;margin:24px auto;padding:0 16px}\n"
    "h1{font-size:20px;margin:28px 0 0;overflow-wrap:anywhere}\n"
    "h2{font-size:15px;margin:24px 0 8px}\n"
    "p{margin:2px 0;color:#57606a}\n"
    "table{border-collapse:collapse;width:100%}\n"
    "th{font-weight:400;color:#57606a}\n"
    "th,td{padding:2px 14px 2px 0;text-align:right;white-space:nowrap;"
    "vertical-align:top}\n"
    ".left{text-align:left}\n"
    ".wide{text-align:left;width:100%;max-width:0;white-space:normal;"
    "overflow-wrap:anywhere}\n"
    ".causes td{border-top:1px solid "
    "#e3e6ea;padding-top:5px;padding-bottom:5px}\n"
    "tr:target{background:#fff6d6}\n"
    "pre{background:#f4f5f7;padding:8px;margin:4px 0;font-size:12px;"
    "overflow:auto;max-height:28em}\n"
    "summary{cursor:pointer;color:#57606a}\n"
    "i{display:inline-block;height:12px;width:12px;margin-right:5px;"
    "vertical-align:-1px;background:var(--color)}\n"
    ".legend{margin-bottom:8px}.legend span{margin-right:14px}\n"
    "svg{width:100%;font-size:12px}rect{fill:var(--color)}text{fill:#57606a}\n"
    ".startup{--color:#56b4e9}.training{--color:#009e73}.stalls{--color:#"
    "e69f00}\n"
    ".restarts{--color:#cc79a7}.waiting{--color:#8c959f}.idle{--color:#dde1e6}"
    "\n"
    ".label{text-anchor:end}.tick{text-anchor:middle}.grid{stroke:#e3e6ea}\n"
    ".failure{fill:#b3261e;stroke:#fff}.warning{fill:#8a5a00;stroke:#fff}\n"
    ".number{fill:#fff;text-anchor:middle;font-size:10px;font-weight:700}\n"
    ".incident{stroke:#b3261e;stroke-dasharray:2 3;opacity:.5}\n"
    ".steps{fill:none;stroke:#0072b2;stroke-width:1.5}\n"
    "</style>\n";

static void print_element(const char *name, char *text)
{
    printf("<%s>", name);
    html_print_text(text);
    printf("</%s>\n", name);
    free(text);
}

static void print_bars(const struct logged_job *job)
{
    struct time_rows rows = summary_time_rows(job);

    printf("<table><tr><th><th>Time%s<th>Share<th class=\"wide\">\n",
           rows.has_gpus ? "<th>GPU-hours" : "");
    for (int i = 0; i < rows.count; i++) {
        const struct time_row *row = &rows.items[i];

        printf("<tr><td class=\"left\">%s<td>%s", row->name,
               time_row_time(row).text);
        if (rows.has_gpus)
            printf("<td>%s", time_row_gpu_hours(row).text);
        printf("<td>%.0f%%<td class=\"wide\"><i class=\"%s\" "
               "style=\"width:%.2f%%\"></i>\n",
               row->share * 100, time_use_classes[row->use], row->share * 98);
    }
    puts("</table>");
}

static void print_legend(void)
{
    fputs("<p class=\"legend\">", stdout);
    for (int use = 0; use <= ROW_SPARES; use++)
        printf("<span><i class=\"%s\"></i>%s</span> ", time_use_classes[use],
               use < TIME_USE_COUNT ? time_use_names[use] : "spare");
    puts("A dot is an incident that names the node.</p>");
}

static void print_lines(const char *title, const char *lines, bool is_open)
{
    if (!lines)
        return;
    printf("<details%s><summary>%s</summary><pre>", is_open ? " open" : "",
           title);
    html_print_text(lines);
    puts("</pre></details>");
}

static void print_incidents(const struct incidents *incidents)
{
    bool is_open = incidents->count <= OPEN_STACKS_MAX;

    if (incidents->count == 0) {
        puts("<p>There were none.</p>");
        return;
    }
    puts("<table class=\"causes\"><tr><th><th class=\"left\">When<th>Attempt"
         "<th class=\"left\">Kind<th class=\"wide\">Cause");
    for (size_t i = 0; i < incidents->count; i++) {
        const struct incident *incident = &incidents->items[i];

        printf("<tr id=\"at%.3f-%zu\"><td>%zu<td>%s<td>%d<td class=\"left\">%s"
               "<td class=\"wide\">",
               incident->time, i + 1, i + 1,
               time_label("%F %T", incident->time).text, incident->attempt,
               incident->kind);
        html_print_text(incident->text);
        print_lines("Message", incident->details, is_open);
        print_lines("Stack", incident->stack, is_open);
    }
    puts("</table>");
}

static void print_job(const struct logged_job *job)
{
    struct incidents incidents = incidents_find(job);

    print_element("h1", summary_title(job));
    print_element("p", summary_extent(job));
    puts("<h2>Where the time went</h2>");
    print_bars(job);
    puts("<h2>Nodes</h2>");
    print_legend();
    node_chart_print(job, &incidents);
    puts("<h2>Time of a step</h2>");
    step_chart_print(job, &incidents);
    puts("<h2>Incidents</h2>");
    print_incidents(&incidents);
    incidents_clear(&incidents);
}

void page_print(const struct logged_jobs *jobs)
{
    fputs(head, stdout);
    print_element("title", summary_title(&jobs->items[jobs->count - 1]));
    for (size_t i = 0; i < jobs->count; i++)
        print_job(&jobs->items[i]);
    puts("</html>");
}
