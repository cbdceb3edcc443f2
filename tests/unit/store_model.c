/*
 * Several clients send random requests in random pieces. After each, every
 * client must have got exactly the bytes that a naive model predicts.
 */
#include "tests/unit/store_fixture.h"

#include <stdio.h>
#include <stdlib.h>

#include "src/util/macros.h"

#define SEEDS 20
#define STEPS 2000
#define CLIENTS 4
#define KEYS 5

static const char *const names[KEYS] = {"", "a", "b", "ab", "/init"};

/* All are numbers, since ADD on anything else ends the connection. */
static const char *const words[] = {"0", "1", "-3", "42"};

static struct key {
    char value[32]; /* empty if missing */
    const char *queue[STEPS];
    int pushed, popped;
} keys[KEYS];

static struct peer {
    int fd;
    unsigned awaited; /* a bit for each key */
    int waiting_since;
    struct blob *due;
} peers[CLIENTS];

static unsigned seed;
static int step;

static int draw(int limit)
{
    return rand_r(&seed) % limit;
}

static const char *draw_word(void)
{
    return words[draw(COUNT_OF(words))];
}

static void send_in_pieces(struct peer *peer, struct blob *request)
{
    for (size_t sent = 0, length; sent < request->length; sent += length) {
        length = 1 + draw((int)(request->length - sent));
        offer(peer->fd, (struct span){request->bytes + sent, length});
    }
    blob_unref(request);
}

#define ask(peer, ...) send_in_pieces(peer, encode(__VA_ARGS__))
#define owe(peer, ...) ((peer)->due = concat((peer)->due, encode(__VA_ARGS__)))

static bool is_present(int key)
{
    return keys[key].value[0] || keys[key].pushed > keys[key].popped;
}

static bool awaits(const struct peer *peer, int key)
{
    return peer->awaited & 1U << key;
}

static void notify(struct peer *peer, int key)
{
    if (peer->awaited == 1U << key)
        owe(peer, "b", 0);
    peer->awaited &= ~(1U << key);
}

static void write_value(int key, const char *value)
{
    snprintf(keys[key].value, sizeof(keys[key].value), "%s", value);
    for (int i = 0; i < CLIENTS; i++)
        notify(&peers[i], key);
}

static void try_set(struct peer *peer, int key)
{
    const char *word = draw_word();

    ask(peer, "bss", OP_SET, names[key], word);
    write_value(key, word);
}

static void try_multi_set(struct peer *peer, int unused)
{
    int count = draw(3);

    ask(peer, "bn", OP_MULTI_SET, N(count));
    while (count-- > 0) {
        const char *word = draw_word();
        int key = draw(KEYS);

        ask(peer, "ss", names[key], word);
        write_value(key, word);
    }
}

static void try_append(struct peer *peer, int key)
{
    char longer[sizeof(keys->value) + 1];

    /* If a value were any longer, ADD would overflow. */
    if (snprintf(longer, sizeof(longer), "%s5", keys[key].value) > 15)
        return;
    ask(peer, "bss", OP_APPEND, names[key], "5");
    write_value(key, longer);
}

static void try_compare_set(struct peer *peer, int key)
{
    const char *expected = draw(3) ? draw_word() : "", *desired = draw_word();

    ask(peer, "bsss", OP_COMPARE_SET, names[key], expected, desired);
    if (strcmp(keys[key].value, expected) == 0)
        write_value(key, desired);
    owe(peer, "s", keys[key].value[0] ? keys[key].value : expected);
}

static void try_add(struct peer *peer, int key)
{
    int delta = draw(5) - 2;
    long long sum = strtoll(keys[key].value, NULL, 10) + delta;
    char text[sizeof(keys->value)];

    ask(peer, "bsn", OP_ADD, names[key], N(delta));
    snprintf(text, sizeof(text), "%lld", sum);
    write_value(key, text);
    owe(peer, "n", N(sum));
}

static void try_get(struct peer *peer, int key)
{
    ask(peer, "bs", OP_GET, names[key]);
    owe(peer, "s", keys[key].value);
}

static void try_multi_get(struct peer *peer, int unused)
{
    int count = draw(4);

    ask(peer, "bn", OP_MULTI_GET, N(count));
    while (count-- > 0) {
        int key = draw(KEYS);

        ask(peer, "s", names[key]);
        owe(peer, "s", keys[key].value);
    }
}

static void try_delete(struct peer *peer, int key)
{
    ask(peer, "bs", OP_DELETE_KEY, names[key]);
    owe(peer, "n", N(keys[key].value[0] != '\0'));
    keys[key].value[0] = '\0';
}

static void try_count(struct peer *peer, int unused)
{
    int count = 0;

    for (int key = 0; key < KEYS; key++)
        count += keys[key].value[0] != '\0';
    ask(peer, "b", OP_GET_NUM_KEYS);
    owe(peer, "n", N(count));
}

/* Returns a bit for each of the keys that is missing. */
static unsigned ask_about_keys(struct peer *peer, enum operation operation)
{
    unsigned missing = 0;
    int count = draw(4);

    ask(peer, "bn", operation, N(count));
    while (count-- > 0) {
        int key = draw(KEYS);

        ask(peer, "s", names[key]);
        missing |= (unsigned)!is_present(key) << key;
    }
    return missing;
}

static void try_check(struct peer *peer, int unused)
{
    owe(peer, "b", ask_about_keys(peer, OP_CHECK) != 0);
}

static void try_wait(struct peer *peer, int unused)
{
    peer->awaited = ask_about_keys(peer, OP_WAIT);
    peer->waiting_since = step;
    if (!peer->awaited)
        owe(peer, "b", 0);
}

static void try_cancel(struct peer *peer, int unused)
{
    ask(peer, "b", OP_CANCEL_WAIT);
    peer->awaited = 0;
    owe(peer, "b", 1);
}

static void try_push(struct peer *peer, int key)
{
    const char *word = draw_word();
    struct peer *oldest = NULL;

    ask(peer, "bss", OP_QUEUE_PUSH, names[key], word);
    keys[key].queue[keys[key].pushed++] = word;
    for (struct peer *other = peers; other < peers + CLIENTS; other++)
        if (awaits(other, key) &&
            (!oldest || other->waiting_since < oldest->waiting_since))
            oldest = other;
    if (oldest)
        notify(oldest, key);
}

static void try_pop(struct peer *peer, int key)
{
    int length = keys[key].pushed - keys[key].popped;

    ask(peer, "bsbs", OP_QUEUE_LEN, names[key], OP_QUEUE_POP, names[key]);
    owe(peer, "nn", N(length), N(length));
    if (length > 0)
        owe(peer, "s", keys[key].queue[keys[key].popped++]);
}

/* Removals and waits come often, or else no client would ever have to wait. */
static void (*const moves[])(struct peer *peer, int key) = {
    try_set,    try_multi_set, try_append, try_compare_set, try_add,
    try_get,    try_multi_get, try_count,  try_check,       try_cancel,
    try_push,   try_push,      try_pop,    try_pop,         try_pop,
    try_pop,    try_delete,    try_delete, try_delete,      try_delete,
    try_delete, try_delete,    try_wait,   try_wait,        try_wait,
    try_wait,
};

START_TEST(the_store_agrees_with_the_model)
{
    seed = _i;
    memset(keys, 0, sizeof(keys));
    for (int i = 0; i < CLIENTS; i++)
        peers[i] = (struct peer){.fd = fixture_connect(), .due = encode("")};
    for (step = 0; step < STEPS; step++) {
        struct peer *actor = &peers[draw(CLIENTS)];
        int key = draw(KEYS);

        moves[draw(COUNT_OF(moves))](actor, key);
        for (int i = 0; i < CLIENTS; i++) {
            expect_blob(peers[i].fd, peers[i].due, "step", step);
            peers[i].due = encode("");
        }
    }
}

void unit_add_tests(TCase *tests)
{
    fixture_attach(tests);
    tcase_add_loop_test(tests, the_store_agrees_with_the_model, 0, SEEDS);
}
