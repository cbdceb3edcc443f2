/*
 * Abstract Unix sockets between processes of one user. They leave no file
 * behind, however their owner ends.
 */
#ifndef RANKRUN_NET_UNIX_SOCKET_H
#define RANKRUN_NET_UNIX_SOCKET_H

#include <sys/types.h>

#include "src/util/strv.h"

struct event_base;
struct unix_listener;

/* Takes over the socket, which is non-blocking. */
typedef void (*unix_accepted_f)(int fd, void *arg);

/* Fails with errno. */
struct unix_listener *unix_listen(struct event_base *base, const char *name,
                                  unix_accepted_f accepted, void *arg);

/*
 * The two halves of unix_listen, for a socket that one process opens and
 * another serves. The first fails with -1 and errno.
 */
int unix_open_listening_socket(const char *name);
struct unix_listener *unix_listener_create(struct event_base *base, int fd,
                                           unix_accepted_f accepted, void *arg);

/* Accepts the connections that are waiting, without a turn of the loop. */
void unix_accept_all(struct unix_listener *listener);

/* Accepts NULL. */
void unix_listener_close(struct unix_listener *listener);

/* Returns a non-blocking socket, or -1. */
int unix_connect(const char *name);

/*
 * Sends the bytes with copies of the descriptors, on any Unix socket. The flags
 * and the result are those of sendmsg.
 */
ssize_t unix_send_descriptors(int socket, const void *bytes, size_t length,
                              const int *descriptors, size_t count, int flags);

/* Adds the names on this host that start with the prefix, of any user. */
void unix_list_names(const char *prefix, struct strv *names);

#endif
