/*
 * Warns of nodes whose driver or InfiniBand ports differ from those of most
 * others. That needs no list of what the site should have. A job may mix nodes
 * on purpose, so a difference is no finding, and changes nothing.
 */
#include <stdlib.h>

#include "src/coordinator/service.h"
#include "src/slurm/hostlist.h"
#include "src/util/clock.h"
#include "src/util/xalloc.h"

/* The nodes answer at about the same time, so one line can name them all. */
#define COMPARISON_DELAY_MS 500
#define MAX_WARNINGS 16

enum fact {
    FACT_DRIVER,
    FACT_PORTS,
    FACT_COUNT,
};

struct odd_nodes {
    struct coordinator *coord;
    int64_t compare_ms; /* or NEVER */
    struct strv printed;
};

static const char *fact_of(const struct roster_node *node, enum fact fact)
{
    const struct member_record *member = node->members_by_task[0];

    if (!member)
        return NULL;
    return fact == FACT_DRIVER ? member->health.driver : member->health.ports;
}

/* A node that has not answered counts too, so early answers cannot mislead. */
static const char *find_usual(const struct roster *roster, enum fact fact)
{
    const char **values =
        xcalloc(HASH_COUNT(roster->nodes) + 1, sizeof(char *));
    size_t count = 0;

    for (EACH_NODE(node, roster))
        values[count++] = fact_of(node, fact);

    const char *usual = str_majority(values, count);
    free(values);
    return usual;
}

static void warn_once(struct odd_nodes *state, char *text)
{
    if (state->printed.count < MAX_WARNINGS &&
        !strv_contains(&state->printed, text))
        coordinator_notify(state->coord, true, "%s",
                           strv_push(&state->printed, text));
    free(text);
}

static void compare(struct odd_nodes *state, enum fact fact)
{
    const struct roster *roster = coordinator_roster(state->coord);
    const char *usual = find_usual(roster, fact), *first_value = NULL;
    struct strv names = {0};

    for (EACH_NODE(node, roster)) {
        const char *value = fact_of(node, fact);

        if (!usual || !value || streq(value, usual) || node_finding(node))
            continue;
        first_value = first_value ? first_value : value;
        strv_push(&names, node->name);
    }
    if (!first_value)
        return;

    char *nodes = hostlist_fold(&names);
    warn_once(state,
              xasprintf("%.300s %s from most nodes in %s: %s has %.100s, and "
                        "most have %.100s",
                        nodes, names.count == 1 ? "differs" : "differ",
                        fact == FACT_DRIVER ? "the NVIDIA driver"
                                            : "the active InfiniBand ports",
                        names.items[0], first_value, usual));
    free(nodes);
    strv_clear(&names);
}

static void on_tick(void *arg)
{
    struct odd_nodes *state = arg;

    if (!coordinator_is_due(state->coord, state->compare_ms))
        return;
    state->compare_ms = NEVER;
    for (enum fact fact = 0; fact < FACT_COUNT; fact++)
        compare(state, fact);
}

static void on_health(void *arg)
{
    struct odd_nodes *state = arg;

    state->compare_ms =
        MIN(state->compare_ms,
            coordinator_now_ms(state->coord) + COMPARISON_DELAY_MS);
    coordinator_wake_at(state->coord, state->compare_ms);
}

static void *create(struct coordinator *coord)
{
    struct odd_nodes *state = xcalloc(1, sizeof(*state));

    *state = (struct odd_nodes){.coord = coord, .compare_ms = NEVER};
    return state;
}

static void destroy(void *state)
{
    strv_clear(&((struct odd_nodes *)state)->printed);
    free(state);
}

const struct coordinator_service odd_nodes_coordinator_service = {
    .create = create,
    .destroy = destroy,
    .on_tick = on_tick,
    .on_health = on_health,
};
