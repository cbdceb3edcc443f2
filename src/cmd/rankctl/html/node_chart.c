/*
 * The timeline by node. In a large job, nodes that worked or stood by in the
 * same attempts share a row, but each node that an incident names has its own.
 */
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

#include "src/cmd/rankctl/html/parts.h"
#include "src/slurm/hostlist.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define UNFOLDED_MAX_NODES 24
#define MAX_ROWS 40
#define MAX_LARGE_SETS 10
#define ROW_HEIGHT 20
#define LABEL_MAX_BYTES 18
#define TOOLTIP_MAX_BYTES 2000
/* A short restart in a long job must still be seen. */
#define MARK_MIN_WIDTH 1.5

/* One node's launchers, which follow each other in time. */
struct node_track {
    const char *name;
    const struct logged_launcher **launchers;
    size_t count;
    struct strbuf parts;   /* says in which attempts it worked or stood by */
    size_t next_with_name; /* the index of another track with this name, or 0 */
};

struct chart_row {
    char *key;
    const struct node_track *track; /* that stands for all its nodes */
    struct strv nodes;
    bool is_named; /* by some incident */
    bool is_large;
    UT_hash_handle hh;
};

struct node_tracks {
    struct node_track *items;
    size_t count;
    json_t *by_name;
};

/* Launchers that run on one host at the same time are nodes of their own. */
static struct node_track *track_for(struct node_tracks *tracks,
                                    const struct logged_launcher *launcher)
{
    const json_t *known = json_object_get(tracks->by_name, launcher->node);
    size_t index = (size_t)json_integer_value(known);
    struct node_track *track;

    for (; known; index = track->next_with_name) {
        track = &tracks->items[index];
        if (track->launchers[track->count - 1]->log.ended <=
            launcher->log.began)
            return track;
        if (!track->next_with_name) {
            track->next_with_name = tracks->count;
            break;
        }
    }
    if (!known)
        json_object_set_new(tracks->by_name, launcher->node,
                            json_integer((json_int_t)tracks->count));
    track = &tracks->items[tracks->count++];
    track->name = launcher->node;
    strbuf_open(&track->parts);
    return track;
}

static void add_launcher(struct node_tracks *tracks, size_t launch,
                         const struct logged_launcher *launcher)
{
    struct node_track *track = track_for(tracks, launcher);

    track->launchers = xreallocarray(track->launchers, track->count + 1,
                                     sizeof(struct logged_launcher *));
    track->launchers[track->count++] = launcher;
    fprintf(track->parts.stream, "/%zu %d:", launch, launcher->log.has_verdict);
    for (size_t i = 0; i < launcher->log.attempt_count; i++)
        fprintf(track->parts.stream, "%d%c", launcher->log.attempts[i].number,
                launcher->log.attempts[i].standby ? 's' : 'w');
}

static int compare_tracks(const void *a, const void *b)
{
    return strverscmp(((const struct node_track *)a)->name,
                      ((const struct node_track *)b)->name);
}

static struct node_tracks find_tracks(const struct logged_job *job)
{
    struct node_tracks tracks = {.by_name = xcheck(json_object())};
    size_t launchers = 1;

    for (size_t i = 0; i < job->count; i++)
        launchers += job->launches[i].count;
    tracks.items = xcalloc(launchers, sizeof(*tracks.items));
    for (size_t i = 0; i < job->count; i++)
        for (size_t j = 0; j < job->launches[i].count; j++)
            if (job->launches[i].launchers[j].task == 0)
                add_launcher(&tracks, i, &job->launches[i].launchers[j]);
    for (size_t i = 0; i < tracks.count; i++)
        strbuf_close(&tracks.items[i].parts);
    qsort(tracks.items, tracks.count, sizeof(*tracks.items), compare_tracks);
    json_decref(tracks.by_name);
    return tracks;
}

static bool is_named(const struct incidents *incidents, const char *node)
{
    for (size_t i = 0; i < incidents->count; i++)
        if (streq(incidents->items[i].node, node))
            return true;
    return false;
}

/*
 * Large sets come first, then the nodes that incidents name, and then the rest.
 */
static int compare_rows(const struct chart_row *a, const struct chart_row *b)
{
    if (a->is_large != b->is_large)
        return b->is_large - a->is_large;
    if (a->is_named != b->is_named)
        return b->is_named - a->is_named;
    return (a->nodes.count < b->nodes.count) -
           (a->nodes.count > b->nodes.count);
}

static struct chart_row *find_rows(const struct node_tracks *tracks,
                                   const struct incidents *incidents)
{
    bool folds = tracks->count > UNFOLDED_MAX_NODES;
    struct chart_row *rows = NULL, *row;

    for (size_t i = 0; i < tracks->count; i++) {
        const struct node_track *track = &tracks->items[i];
        bool named = is_named(incidents, track->name);
        char *key =
            folds && !named ? xstrdup(track->parts.bytes) : xasprintf("%zu", i);

        HASH_FIND_STR(rows, key, row);
        if (!row) {
            row = xcalloc(1, sizeof(*row));
            *row = (struct chart_row){xstrdup(key), track, .is_named = named};
            HASH_ADD_KEYPTR(hh, rows, row->key, strlen(row->key), row);
        }
        strv_push(&row->nodes, track->name);
        row->is_large = row->nodes.count * MAX_LARGE_SETS > tracks->count;
        free(key);
    }
    if (folds)
        HASH_SORT(rows, compare_rows);
    return rows;
}

static void print_label(const struct strv *nodes, int y)
{
    char *folded = hostlist_fold(nodes);
    bool is_cut =
        strlen(folded) > LABEL_MAX_BYTES + (nodes->count == 1 ? 10U : 0);

    printf("<text class=\"label\" x=\"%d\" y=\"%d\"><title>", PLOT_LEFT - 8,
           y + 13);
    str_truncate(folded, TOOLTIP_MAX_BYTES);
    html_print_text(folded);
    fputs("</title>", stdout);
    if (is_cut)
        str_truncate(folded, LABEL_MAX_BYTES - 3);
    html_print_text(folded);
    fputs(is_cut ? "&#8230;" : "", stdout);
    if (nodes->count > 1)
        printf(" (%zu nodes)", nodes->count);
    puts("</text>");
    free(folded);
}

/* Draws the periods of one use, and joins those that would nearly touch. */
static void print_use(const struct logged_job *job, struct periods periods,
                      int use, int y)
{
    double least =
        use == TIME_STALLS || use == TIME_RESTARTS ? MARK_MIN_WIDTH : 0;
    double left = 0, right = 0, seconds = 0;

    for (size_t i = 0; i <= periods.count; i++) {
        const struct period *period =
            i < periods.count ? &periods.items[i] : NULL;

        if (period && (period->standby ? ROW_SPARES : (int)period->use) != use)
            continue;

        double x = period ? chart_x(job, period->began) : NOT_YET;
        if (x > right + 0.2 && seconds > 0)
            printf("<rect class=\"%s\" x=\"%.1f\" y=\"%d\" width=\"%.1f\" "
                   "height=\"%d\"><title>%s, %s</title></rect>\n",
                   time_use_classes[use], left, y + 1, right - left,
                   ROW_HEIGHT - 4,
                   use == ROW_SPARES ? "spare" : time_use_names[use],
                   seconds_label(seconds).text);
        if (!period)
            break;
        if (x > right + 0.2) {
            left = x;
            seconds = 0;
        }
        right = MAX(chart_x(job, period->ended), x + least);
        seconds += period->ended - period->began;
    }
}

static void print_log(const struct logged_job *job,
                      const struct launcher_log *log, int y)
{
    static const int order[] = {ROW_SPARES,   TIME_WAITING,  TIME_TRAINING,
                                TIME_STARTUP, TIME_RESTARTS, TIME_STALLS};
    struct periods periods = time_split_periods(log);

    for (size_t i = 0; i < COUNT_OF(order); i++)
        print_use(job, periods, order[i], y);
    free(periods.items);
}

static void print_row(const struct logged_job *job, const struct chart_row *row,
                      const struct incidents *incidents, int y)
{
    print_label(&row->nodes, y);
    for (size_t i = 0; i < row->track->count; i++)
        print_log(job, &row->track->launchers[i]->log, y);
    for (size_t i = 0; i < incidents->count && row->is_named; i++)
        if (streq(incidents->items[i].node, row->track->name))
            chart_mark(job, incidents, i, y + ROW_HEIGHT / 2.0 - 1, false);
}

/* The nodes that find no room share a last row, which shows the whole run. */
static void print_rest(const struct logged_job *job,
                       const struct chart_row *row, int y)
{
    struct strv nodes = {0};

    for (; row; row = row->hh.next)
        strv_extend(&nodes, row->nodes.items);
    printf("<text class=\"label\" x=\"%d\" y=\"%d\">the whole run (%zu other "
           "nodes)</text>\n",
           PLOT_LEFT - 8, y + 13, nodes.count);
    for (size_t i = 0; i < job->count; i++)
        print_log(job, &job->launches[i].log, y);
    strv_clear(&nodes);
}

void node_chart_print(const struct logged_job *job,
                      const struct incidents *incidents)
{
    struct node_tracks tracks = find_tracks(job);
    struct chart_row *rows = find_rows(&tracks, incidents), *row = rows;
    int count = (int)HASH_COUNT(rows), y = 0;

    chart_begin(job, "What each node did over time",
                MIN(count, MAX_ROWS) * ROW_HEIGHT);
    for (int left = count > MAX_ROWS ? MAX_ROWS - 1 : count; left > 0; left--) {
        print_row(job, row, incidents, y);
        row = row->hh.next;
        y += ROW_HEIGHT;
    }
    if (row)
        print_rest(job, row, y);
    puts("</svg>");

    row = rows;
    HASH_CLEAR(hh, rows);
    while (row) {
        struct chart_row *next = row->hh.next;

        strv_clear(&row->nodes);
        free(row->key);
        free(row);
        row = next;
    }
    for (size_t i = 0; i < tracks.count; i++) {
        free(tracks.items[i].launchers);
        free(tracks.items[i].parts.bytes);
    }
    free(tracks.items);
}
