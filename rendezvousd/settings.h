/* The daemon's settings: flags, then its YAML file, then defaults. */
#ifndef RANKRUN_RENDEZVOUSD_SETTINGS_H
#define RANKRUN_RENDEZVOUSD_SETTINGS_H

#include "src/control/server.h"
#include "src/net/endpoint.h"

#define DEFAULT_PORT 29400

enum daemon_auth {
    DAEMON_AUTH_AUTO,
    DAEMON_AUTH_TOKEN,
    DAEMON_AUTH_MUNGE,
    DAEMON_AUTH_KEY,
    DAEMON_AUTH_NONE
};

struct daemon_settings {
    struct endpoint listen;
    struct endpoint metrics; /* has no port if they are off */
    char *token_file;        /* free it */
    enum daemon_auth auth;
    struct server_limits limits;
    bool verbose;
    bool wants_help, wants_version;
};

int daemon_settings_read(struct daemon_settings *settings, int argc,
                         char **argv, struct error *error);

#endif
