#include "launcher/rendezvous/store_access.h"

#include <event2/event.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uthash.h>

#include "src/net/peer_uid.h"
#include "src/util/clock.h"
#include "src/util/log.h"
#include "src/util/strv.h"
#include "src/util/xalloc.h"

/*
 * A missing answer never counts as a refusal, since that would end a healthy
 * job whose coordinator is away for a moment. We ask again after this long.
 */
#define ASK_AGAIN_MS 1000
#define LOG_WAIT_AFTER_ROUNDS 5
#define MAX_CLIENTS_PER_QUESTION 64
#define MAX_ID (1 << 30)

struct waiting_client {
    int fd; /* -1 once it has been let in */
    int port;
    enum connection_owner owner; /* the highest answer so far */
    unsigned char greeting[STORE_GREETING_BYTES];
};

/* The clients that came from one address in one turn of the loop. */
struct question {
    int id;
    union address store_address, client_address;
    struct waiting_client *clients;
    int count;
    bool *has_answered; /* by part */
    int parts;
    int64_t sent_ms;
    int repeats;
    struct question *next_unsent;
    UT_hash_handle hh;
};

struct store_access {
    store_question_f send;
    void *arg;
    struct store *store;
    void *allowed;              /* a tsearch tree of union address */
    struct question *questions; /* by id */
    struct question *unsent;    /* of those; newest first */
    struct event *send_new, *send_again;
    int last_id;
    bool has_warned, has_logged_wait;
};

static int compare_hosts(const void *a, const void *b)
{
    size_t length, other_length;
    const unsigned char *bytes = address_bytes(a, &length);
    const unsigned char *other_bytes = address_bytes(b, &other_length);

    return length == other_length ? memcmp(bytes, other_bytes, length)
                                  : (int)length - (int)other_length;
}

void store_access_allow(struct store_access *access, struct str_list addresses)
{
    for (size_t i = 0; i < addresses.count; i++) {
        union address *address = xcalloc(1, sizeof(*address));

        if (!address_parse(addresses.items[i], address) ||
            *(void **)xcheck(
                tsearch(address, &access->allowed, compare_hosts)) != address)
            free(address);
    }
}

static bool is_other_node(const struct store_access *access,
                          const union address *own, const union address *peer)
{
    return !address_is_loopback(peer) && !address_same_host(own, peer) &&
           tfind(peer, &access->allowed, compare_hosts);
}

bool store_access_is_possible(const struct store_access *access, int fd)
{
    if (!access->store)
        return false;

    union address own = address_of_socket(fd), peer = address_of_peer(fd);
    return is_other_node(access, &own, &peer) || peer_is_own_user(fd);
}

static void refuse(struct store_access *access, int fd,
                   const union address *peer)
{
    if (!access->has_warned)
        log_warning("the store turned away a client at %s, which is another "
                    "user's or on no node of this run; if it is yours, give "
                    "--no-store, with which rank 0 serves anyone",
                    address_label(peer).text);
    access->has_warned = true;
    close(fd);
}

/*
 * What a client wrote before it reset its connection can still be read, and by
 * then its port may belong to the connection that was vouched for.
 */
static void admit(struct store_access *access, struct waiting_client *client)
{
    if (address_of_peer(client->fd).any.sa_family == AF_UNSPEC)
        close(client->fd);
    else
        store_adopt(access->store, client->fd, client->greeting);
    client->fd = -1;
}

static void question_destroy(struct store_access *access,
                             struct question *question)
{
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misreads HASH_DEL. */
    HASH_DEL(access->questions, question);
    free(question->has_answered);
    free(question->clients);
    free(question);
}

static void question_send(struct store_access *access,
                          struct question *question)
{
    struct address_label store = address_label(&question->store_address);
    struct address_label client = address_label(&question->client_address);
    int ports[MAX_CLIENTS_PER_QUESTION];

    for (int i = 0; i < question->count; i++)
        ports[i] = question->clients[i].port;
    question->sent_ms = clock_now_ms();
    access->send(
        &(struct message){
            .type = MESSAGE_STORE_QUESTION,
            .store_check = {question->id, store.text, client.text,
                            address_port(&question->store_address),
                            .client_ports = {ports, question->count}}},
        access->arg);
}

static void send_new_cb(evutil_socket_t fd, short events, void *arg)
{
    struct store_access *access = arg;

    for (; access->unsent; access->unsent = access->unsent->next_unsent)
        question_send(access, access->unsent);
    if (!evtimer_pending(access->send_again, NULL))
        timer_start(access->send_again, ASK_AGAIN_MS);
}

static void ask_again(struct store_access *access, struct question *question)
{
    if (++question->repeats == LOG_WAIT_AFTER_ROUNDS &&
        !access->has_logged_wait) {
        access->has_logged_wait = true;
        log_info("a client of the store at %s is waiting, because the "
                 "coordinator or that node's launcher does not answer",
                 address_label(&question->client_address).text);
    }
    question_send(access, question);
}

static void send_again_cb(evutil_socket_t fd, short events, void *arg)
{
    struct store_access *access = arg;
    int64_t stale_ms = clock_now_ms() - ASK_AGAIN_MS / 2;

    for (struct question *question = access->questions; question;
         question = question->hh.next)
        if (question->sent_ms <= stale_ms)
            ask_again(access, question);
    if (access->questions)
        timer_start(access->send_again, ASK_AGAIN_MS);
}

static struct question *unsent_question_for(struct store_access *access,
                                            const union address *own,
                                            const union address *peer)
{
    struct question *question = access->unsent;

    for (; question; question = question->next_unsent)
        if (question->count < MAX_CLIENTS_PER_QUESTION &&
            address_same_host(&question->client_address, peer) &&
            address_same_host(&question->store_address, own))
            return question;
    if (!access->unsent)
        timer_start(access->send_new, 0);
    access->last_id = access->last_id % MAX_ID + 1;
    question = xcalloc(1, sizeof(*question));
    *question =
        (struct question){access->last_id, *own, *peer, .sent_ms = NEVER,
                          .next_unsent = access->unsent};
    HASH_ADD_INT(access->questions, id, question);
    access->unsent = question;
    return question;
}

void store_access_check(struct store_access *access, int fd,
                        const unsigned char greeting[STORE_GREETING_BYTES])
{
    union address own = address_of_socket(fd), peer = address_of_peer(fd);

    if (!access->store) {
        close(fd);
    } else if (is_other_node(access, &own, &peer)) {
        struct question *question = unsent_question_for(access, &own, &peer);

        question->clients =
            xreallocarray(question->clients, question->count + 1,
                          sizeof(struct waiting_client));

        struct waiting_client *client = &question->clients[question->count++];
        *client =
            (struct waiting_client){.fd = fd, .port = address_port(&peer)};
        memcpy(client->greeting, greeting, STORE_GREETING_BYTES);
    } else if (peer_is_own_user(fd)) {
        store_adopt(access->store, fd, greeting);
    } else {
        refuse(access, fd, &peer);
    }
}

/* Returns whether every launcher that was asked has now answered. */
static bool note_answer(struct question *question,
                        const struct store_check *answer)
{
    if (question->parts != answer->parts) {
        free(question->has_answered);
        question->has_answered = xcalloc(answer->parts, sizeof(bool));
        question->parts = answer->parts;
    }
    question->has_answered[answer->part] = true;
    return !memchr(question->has_answered, false, question->parts);
}

void store_access_handle_answer(struct store_access *access,
                                const struct store_check *answer)
{
    struct question *question;
    bool all_are_decided = true;

    HASH_FIND_INT(access->questions, &answer->id, question);
    if (!question || question->sent_ms == NEVER ||
        answer->part >= answer->parts)
        return;

    bool all_have_answered = note_answer(question, answer);
    for (int i = 0; i < question->count; i++) {
        struct waiting_client *client = &question->clients[i];

        if (client->fd < 0)
            continue;
        if ((size_t)i < answer->owners.count)
            client->owner = MAX((int)client->owner, answer->owners.items[i]);
        if (client->owner == OWNER_OWN_USER ||
            (all_have_answered && client->owner == OWNER_UNKNOWN))
            admit(access, client);
        else if (all_have_answered)
            refuse(access, client->fd, &question->client_address);
        else
            all_are_decided = false;
    }
    if (all_are_decided)
        question_destroy(access, question);
}

void store_access_use(struct store_access *access, struct store *store)
{
    struct question *question, *next;

    HASH_ITER (hh, access->questions, question, next) {
        for (int i = 0; i < question->count; i++)
            if (question->clients[i].fd >= 0)
                close(question->clients[i].fd);
        question_destroy(access, question);
    }
    access->unsent = NULL;
    access->store = store;
}

struct store_access *store_access_create(struct event_base *base,
                                         store_question_f send, void *arg)
{
    struct store_access *access = xcalloc(1, sizeof(*access));

    access->send = send;
    access->arg = arg;
    access->send_new = xcheck(evtimer_new(base, send_new_cb, access));
    access->send_again = xcheck(evtimer_new(base, send_again_cb, access));
    peer_uid_prepare();
    return access;
}

void store_access_destroy(struct store_access *access)
{
    store_access_use(access, NULL);
    tdestroy(access->allowed, free);
    event_free(access->send_again);
    event_free(access->send_new);
    free(access);
}
