/*
 * PyTorch's client cannot authenticate, so the store asks the launcher of the
 * node from which a connection comes who owns it. The question and the answer
 * both pass through the coordinator.
 */
#ifndef RANKRUN_WIRE_STORE_MESSAGE_H
#define RANKRUN_WIRE_STORE_MESSAGE_H

#include "src/wire/lists.h"

/* Where several launchers answer for one address, the highest value counts. */
enum connection_owner {
    OWNER_NOT_HERE, /* the node has no such connection */
    OWNER_UNKNOWN,  /* it may have, but NAT or a proxy has changed the port */
    OWNER_OTHER_USER,
    OWNER_OWN_USER,
};

/* MESSAGE_STORE_QUESTION, which comes back as MESSAGE_STORE_ANSWER. */
struct store_check {
    int id;
    /* The connections, as the store sees them. */
    const char *store_address;
    const char *client_address;
    int store_port;
    struct int_list client_ports;
    /* The coordinator asks parts launchers, and numbers them from 0. */
    int part, parts;
    struct int_list owners; /* in an answer: one for each port */
};

#endif
