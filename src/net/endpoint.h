/* A host and port as users write them: host, host:port, [v6] or [v6]:port. */
#ifndef RANKRUN_NET_ENDPOINT_H
#define RANKRUN_NET_ENDPOINT_H

#include <stdbool.h>

#include "src/util/limits.h"
#include "src/util/strv.h"

#define NO_PORT (-1)

struct endpoint {
    char host[256]; /* without brackets; may be empty */
    int port;
};

bool endpoint_parse(const char *text, struct endpoint *endpoint);

/*
 * Reads HOST,HOST,...[:PORT] into the first endpoint, and adds the later hosts
 * to others, which may be NULL. Any host may carry the port, but all ports must
 * be equal.
 */
bool endpoint_parse_list(const char *text, struct endpoint *first,
                         struct strv *others);

/* Reads a host that has no port, and may be in brackets. */
struct endpoint endpoint_of_host(const char *text);

/* Whether the text could be a host's name or address. */
bool host_is_valid(const char *host);

/* Whether the text is localhost, 127.0.0.1 or ::1. No name is looked up. */
bool host_is_localhost(const char *host);

/* Whether a numeric address is in 127.0.0.0/8 or is ::1. */
bool host_is_loopback(const char *address);

/*
 * Whether every host takes it to mean itself: localhost, a loopback address, or
 * a wildcard such as 0.0.0.0. Other names are not looked up.
 */
bool host_stays_local(const char *host);

bool host_is_numeric(const char *host);

struct endpoint_label {
    char text[272];
};

struct endpoint_label endpoint_label(const char *host, int port);

#endif
