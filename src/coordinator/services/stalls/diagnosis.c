#include "src/coordinator/services/stalls/diagnosis.h"

#include <limits.h>
#include <stdlib.h>
#include <uthash.h>

#include "src/coordinator/services/stalls/rank_sets.h"
#include "src/slurm/hostlist.h"
#include "src/util/str.h"
#include "src/util/strv.h"
#include "src/util/xalloc.h"
#include "src/wire/cause.h"

#define LIST_MAX_BYTES 20000
#define DETAILED_GROUPS 8
#define DETAILED_FRAMES 12
#define DETAILS_MAX_BYTES (32 << 10)

struct stack_group {
    char *key;
    struct stack stack;  /* its texts belong to the diagnosis */
    struct rank_set set; /* diagnosis_conclude fills it */
    UT_hash_handle hh;
};

struct diagnosis {
    const struct rank_facts *facts;
    int world_size;
    struct stack_group *groups;
    struct stack_group **group_of; /* by rank */
    struct stack_group **sorted;
    struct strv texts;
    int culprit;
    const char *finding;
};

struct diagnosis *diagnosis_create(const struct rank_facts *facts,
                                   int world_size)
{
    struct diagnosis *diagnosis = xcalloc(1, sizeof(*diagnosis));

    diagnosis->facts = facts;
    diagnosis->world_size = world_size;
    diagnosis->group_of = xcalloc(world_size + 1, sizeof(struct stack_group *));
    diagnosis->culprit = NO_RANK;
    return diagnosis;
}

void diagnosis_destroy(struct diagnosis *diagnosis)
{
    if (!diagnosis)
        return;

    struct stack_group *group = diagnosis->groups;
    HASH_CLEAR(hh, diagnosis->groups);
    while (group) {
        struct stack_group *next = group->hh.next;

        free(group);
        group = next;
    }
    strv_clear(&diagnosis->texts);
    free(diagnosis->sorted);
    free(diagnosis->group_of);
    free(diagnosis);
}

static struct stack_group *group_for(struct diagnosis *diagnosis,
                                     const struct stack *stack)
{
    struct strv *texts = &diagnosis->texts;
    int state = stack->state < STACK_STATE_COUNT ? stack->state : STACK_UNKNOWN;
    char *key = xasprintf("%d %s\n%s", state, stack->place ? stack->place : "",
                          stack->frames ? stack->frames : "");
    struct stack_group *group;

    HASH_FIND_STR(diagnosis->groups, key, group);
    if (group) {
        free(key);
        return group;
    }
    group = xcalloc(1, sizeof(*group));
    group->key = strv_take(texts, key);
    group->stack = (struct stack){
        .state = state,
        .place = stack->place ? strv_push(texts, stack->place) : NULL,
        .frames = stack->frames ? strv_push(texts, stack->frames) : NULL};
    HASH_ADD_STR(diagnosis->groups, key, group);
    return group;
}

static void assign_group(struct diagnosis *diagnosis, int rank,
                         const struct stack *stack, struct stack_group **group)
{
    if (rank >= diagnosis->world_size || diagnosis->group_of[rank])
        return;
    if (!*group)
        *group = group_for(diagnosis, stack);
    diagnosis->group_of[rank] = *group;
    (*group)->stack.spins |= stack->spins;
}

void diagnosis_add(struct diagnosis *diagnosis, const struct stack *stack)
{
    struct stack_group *group = NULL;

    for (size_t i = 0; i < stack->ranks.count; i++)
        assign_group(diagnosis, stack->ranks.items[i], stack, &group);
}

/*
 * A kind of evidence is a test that some ranks meet. We blame those ranks only
 * if they are at most half, since what most ranks do is not one rank's fault.
 */
typedef bool (*evidence_f)(const struct diagnosis *diagnosis, int rank,
                           int64_t fewest_steps);

static int state_of(const struct diagnosis *diagnosis, int rank)
{
    return diagnosis->group_of[rank]->stack.state;
}

static bool is_frozen(const struct diagnosis *diagnosis, int rank,
                      int64_t unused)
{
    return state_of(diagnosis, rank) == STACK_STOPPED ||
           state_of(diagnosis, rank) == STACK_UNINTERRUPTIBLE;
}

/*
 * A rank whose stack we could not read may be the culprit, or may be waiting.
 */
static bool is_unread(int state)
{
    return state == STACK_LOCKED || state == STACK_NO_MONITOR;
}

/*
 * Whether others may be waiting for this rank. A GPU collective returns at
 * once, so a rank that waits for one spins later, where it reads the result.
 */
static bool is_awaited(const struct diagnosis *diagnosis, int rank,
                       int64_t unused)
{
    return state_of(diagnosis, rank) != STACK_WAITING &&
           !diagnosis->group_of[rank]->stack.spins;
}

static bool is_running(const struct diagnosis *diagnosis, int rank,
                       int64_t unused)
{
    return state_of(diagnosis, rank) != STACK_WAITING &&
           state_of(diagnosis, rank) != STACK_EXITED;
}

static bool is_running_and_awaited(const struct diagnosis *diagnosis, int rank,
                                   int64_t unused)
{
    return is_awaited(diagnosis, rank, 0) && is_running(diagnosis, rank, 0) &&
           !is_unread(state_of(diagnosis, rank));
}

static bool is_behind(const struct diagnosis *diagnosis, int rank,
                      int64_t fewest_steps)
{
    return diagnosis->facts[rank].steps == fewest_steps;
}

static bool is_in_minority(const struct diagnosis *diagnosis, int rank,
                           int64_t unused)
{
    return 2 * diagnosis->group_of[rank]->set.size < diagnosis->world_size;
}

/* Whether some ranks meet the test, and at most half with the doubtful ones. */
static bool names_ranks(const struct diagnosis *diagnosis, evidence_f evidence,
                        int64_t fewest_steps, int doubtful)
{
    int marked = 0;

    for (int rank = 0; rank < diagnosis->world_size; rank++)
        marked += evidence(diagnosis, rank, fewest_steps);
    return marked > 0 && (2 * (marked + doubtful) <= diagnosis->world_size ||
                          diagnosis->world_size == 1);
}

struct rank_counts {
    int unread, locked, waiting; /* ranks */
    bool has_stacks;
};

static struct rank_counts count_ranks(const struct diagnosis *diagnosis)
{
    struct rank_counts counts = {0};

    for (const struct stack_group *group = diagnosis->groups; group;
         group = group->hh.next) {
        const struct stack *stack = &group->stack;

        counts.unread += is_unread(stack->state) ? group->set.size : 0;
        counts.locked += stack->state == STACK_LOCKED ? group->set.size : 0;
        counts.waiting += is_awaited(diagnosis, group->set.first_rank, 0)
                              ? 0
                              : group->set.size;
        counts.has_stacks |= stack->frames != NULL;
    }
    return counts;
}

/* A missing stack is no evidence, so only what holds without it may count. */
static evidence_f choose_despite_unread(const struct diagnosis *diagnosis,
                                        const struct rank_counts *counts,
                                        int64_t fewest_steps)
{
    /* A rank that seems to work may be waiting for one that holds the lock. */
    if (!counts->locked &&
        names_ranks(diagnosis, is_running_and_awaited, 0, counts->unread))
        return is_running_and_awaited;
    /*
     * All ranks but one are waiting. If that one holds the interpreter lock, it
     * is not in a collective, since those release the lock. If there are no
     * stacks at all, the others wait in a call to rankrun, and the launcher
     * would know if this one did too.
     */
    if (counts->waiting == diagnosis->world_size - 1 &&
        (counts->locked || !counts->has_stacks))
        return is_awaited;
    /* A rank without a step may be one that never reports any. */
    if (!counts->has_stacks && !counts->locked && fewest_steps > 0 &&
        names_ranks(diagnosis, is_behind, fewest_steps, 0))
        return is_behind;
    return NULL;
}

static evidence_f choose_evidence(const struct diagnosis *diagnosis,
                                  int64_t fewest_steps)
{
    struct rank_counts counts = count_ranks(diagnosis);

    if (names_ranks(diagnosis, is_frozen, 0, 0))
        return is_frozen;
    if (counts.unread > 0)
        return choose_despite_unread(diagnosis, &counts, fewest_steps);

    /* The probe reports steps with a delay, so stacks say more than steps. */
    const evidence_f kinds[] = {is_running_and_awaited,
                                is_running,
                                is_awaited,
                                is_in_minority,
                                counts.has_stacks ? NULL : is_behind,
                                NULL};
    for (const evidence_f *kind = kinds; *kind; kind++)
        if (names_ranks(diagnosis, *kind, fewest_steps, 0))
            return *kind;
    return NULL;
}

static const char *keep_folded(struct diagnosis *diagnosis, struct strv *names)
{
    const char *list = strv_take(&diagnosis->texts, hostlist_fold(names));

    strv_clear(names);
    return strlen(list) <= LIST_MAX_BYTES
               ? list
               : strv_pushf(&diagnosis->texts, "%.*s...", LIST_MAX_BYTES, list);
}

static void print_subject(FILE *out, const struct stack_group *group,
                          bool with_nodes)
{
    char *subject = ranks_describe(group->set.size, group->stack.rank_ranges,
                                   with_nodes ? group->stack.nodes : "");

    fputs(subject, out);
    free(subject);
}

static void print_predicate(FILE *out, const struct stack_group *group)
{
    static const char *const verbs[STACK_STATE_COUNT][3] = {
        [STACK_UNKNOWN] = {"shows", "show", " no Python stack"},
        [STACK_WORKING] = {"is", "are", ""},
        [STACK_WAITING] = {"waits", "wait", ""},
        [STACK_STOPPED] = {"is", "are", " stopped, by a signal or a debugger"},
        [STACK_UNINTERRUPTIBLE] = {"is", "are", " in uninterruptible sleep"},
        [STACK_EXITED] = {"has", "have", " exited"},
        [STACK_LOCKED] = {"shows", "show", " no Python stack"},
        [STACK_NO_MONITOR] = {"shows", "show", " no Python stack"},
    };
    const struct stack *stack = &group->stack;

    fprintf(out, " %s%s", verbs[stack->state][group->set.size > 1],
            verbs[stack->state][2]);
    if (stack->place)
        fprintf(out, "%s %.1000s",
                stack->state == STACK_UNKNOWN || is_unread(stack->state)
                    ? ":"
                    : " in",
                stack->place);
}

static const char *keep_line(struct diagnosis *diagnosis, struct strbuf *line)
{
    char *safe = str_printable(strbuf_close(line));

    free(line->bytes);
    return strv_take(&diagnosis->texts, safe);
}

static void fold(struct diagnosis *diagnosis, struct stack_group *group)
{
    group->stack.rank_ranges = keep_folded(diagnosis, &group->set.ranks);
    group->stack.nodes = keep_folded(diagnosis, &group->set.nodes);
}

static void summarize(struct diagnosis *diagnosis, struct stack_group *group)
{
    struct strbuf line;

    fold(diagnosis, group);
    strbuf_open(&line);
    print_subject(line.stream, group,
                  group->stack.suspect || group->set.size == 1);
    print_predicate(line.stream, group);
    group->stack.summary = keep_line(diagnosis, &line);
}

static int compare_groups(const struct stack_group *a,
                          const struct stack_group *b)
{
    if (a->stack.suspect != b->stack.suspect)
        return b->stack.suspect - a->stack.suspect;
    return a->set.size != b->set.size ? a->set.size - b->set.size
                                      : a->set.first_rank - b->set.first_rank;
}

static const char *describe_ranks_behind(struct diagnosis *diagnosis,
                                         int64_t fewest_steps)
{
    struct stack_group behind = {0};
    struct strbuf line;

    for (int rank = 0; rank < diagnosis->world_size; rank++)
        if (is_behind(diagnosis, rank, fewest_steps))
            rank_set_add(&behind.set, rank, diagnosis->facts[rank].node);
    diagnosis->culprit = behind.set.first_rank;
    fold(diagnosis, &behind);
    strbuf_open(&line);
    print_subject(line.stream, &behind, true);
    fprintf(line.stream, " %s behind, at step %lld",
            behind.set.size > 1 ? "are" : "is", (long long)fewest_steps);
    return keep_line(diagnosis, &line);
}

void diagnosis_conclude(struct diagnosis *diagnosis)
{
    struct stack_group *silent = NULL;
    int64_t fewest_steps = INT64_MAX;
    size_t count = 0;

    for (int rank = 0; rank < diagnosis->world_size; rank++) {
        assign_group(diagnosis, rank,
                     &(struct stack){.place = "no answer from the node"},
                     &silent);
        rank_set_add(&diagnosis->group_of[rank]->set, rank,
                     diagnosis->facts[rank].node);
        fewest_steps = MIN(fewest_steps, diagnosis->facts[rank].steps);
    }

    evidence_f evidence = choose_evidence(diagnosis, fewest_steps);
    for (struct stack_group *group = diagnosis->groups; group;
         group = group->hh.next) {
        group->stack.suspect = evidence && evidence != is_behind &&
                               evidence(diagnosis, group->set.first_rank, 0);
        summarize(diagnosis, group);
    }
    HASH_SORT(diagnosis->groups, compare_groups);
    diagnosis->sorted = xcalloc(HASH_COUNT(diagnosis->groups) + 1,
                                sizeof(struct stack_group *));
    for (struct stack_group *group = diagnosis->groups; group;
         group = group->hh.next)
        diagnosis->sorted[count++] = group;
    diagnosis->finding = "the evidence names no rank";
    if (evidence == is_behind) {
        diagnosis->finding = describe_ranks_behind(diagnosis, fewest_steps);
    } else if (evidence && diagnosis->groups) {
        diagnosis->culprit = diagnosis->groups->set.first_rank;
        diagnosis->finding = diagnosis->groups->stack.summary;
    }
}

int diagnosis_culprit(const struct diagnosis *diagnosis)
{
    return diagnosis->culprit;
}

bool diagnosis_is_at_work(const struct diagnosis *diagnosis, int rank)
{
    return is_awaited(diagnosis, rank, 0) && is_running(diagnosis, rank, 0);
}

bool diagnosis_has_culprit_at_work(const struct diagnosis *diagnosis)
{
    return diagnosis->culprit != NO_RANK &&
           diagnosis_is_at_work(diagnosis, diagnosis->culprit);
}

bool diagnosis_none_is_at_work(const struct diagnosis *diagnosis)
{
    for (int rank = 0; rank < diagnosis->world_size; rank++)
        if (diagnosis_is_at_work(diagnosis, rank))
            return false;
    return true;
}

const struct stack *diagnosis_group_of(const struct diagnosis *diagnosis,
                                       int rank)
{
    return &diagnosis->group_of[rank]->stack;
}

const char *diagnosis_finding(const struct diagnosis *diagnosis)
{
    return diagnosis->finding;
}

const struct stack *diagnosis_group(const struct diagnosis *diagnosis,
                                    size_t index)
{
    return index < HASH_COUNT(diagnosis->groups)
               ? &diagnosis->sorted[index]->stack
               : NULL;
}

/* Prints the innermost frame, and the frames of the user's own code. */
static void print_frames(FILE *out, const char *frames)
{
    for (int shown = 0; frames && *frames && shown < DETAILED_FRAMES;) {
        const char *library = str_skip_prefix(frames, LIBRARY_FRAME_MARK);
        const char *frame = library ? library : frames;
        int length = (int)strcspn(frame, "\n");

        if (!library || shown == 0) {
            fprintf(out, "    %.*s\n", MIN(length, 800), frame);
            shown++;
        }
        frames = frame + length + (frame[length] == '\n');
    }
}

char *diagnosis_details(const struct diagnosis *diagnosis)
{
    size_t count = HASH_COUNT(diagnosis->groups), shown = 0;
    struct strbuf lines;

    strbuf_open(&lines);
    for (; shown < MIN(count, DETAILED_GROUPS) &&
           ftell(lines.stream) < DETAILS_MAX_BYTES;
         shown++) {
        const struct stack *group = diagnosis_group(diagnosis, shown);

        fprintf(lines.stream, "%s\n", group->summary);
        print_frames(lines.stream, group->frames);
    }
    if (shown < count)
        fprintf(lines.stream, "and %zu more groups; see rankctl stacks\n",
                count - shown);
    if (count_ranks(diagnosis).unread > 0)
        fputs("rankctl stacks reads the missing stacks, with a signal that can "
              "end a C sleep or poll early\n",
              lines.stream);
    return strbuf_close(&lines);
}
