/*
 * Decides who may use the store. The kernel says who owns a connection from
 * this host. One from another node of the run waits, unread, until that node's
 * launcher has vouched for it. Any other is refused.
 */
#ifndef RANKRUN_LAUNCHER_RENDEZVOUS_STORE_ACCESS_H
#define RANKRUN_LAUNCHER_RENDEZVOUS_STORE_ACCESS_H

#include "src/store/store.h"
#include "src/wire/message.h"

struct store_access;

/* Sends to the coordinator. A question that is lost is sent again later. */
typedef void (*store_question_f)(const struct message *question, void *arg);

struct store_access *store_access_create(struct event_base *base,
                                         store_question_f send, void *arg);
void store_access_destroy(struct store_access *access);

/* Adds addresses of the run's other nodes. */
void store_access_allow(struct store_access *access, struct str_list addresses);

/* Clients go to this store from now on. Those that still wait are closed. */
void store_access_use(struct store_access *access, struct store *store);

/* Whether a caller that has sent nothing yet could turn out to be a client. */
bool store_access_is_possible(const struct store_access *access, int fd);

/* Takes over a socket from which a client's greeting has been read. */
void store_access_check(struct store_access *access, int fd,
                        const unsigned char greeting[STORE_GREETING_BYTES]);

void store_access_handle_answer(struct store_access *access,
                                const struct store_check *answer);

#endif
