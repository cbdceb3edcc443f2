/* The exit codes that rankrun chooses itself. Users' scripts rely on them. */
#ifndef RANKRUN_UTIL_EXIT_CODES_H
#define RANKRUN_UTIL_EXIT_CODES_H

enum {
    EXIT_USAGE = 2,
    EXIT_HANG = 124,
    EXIT_NO_RUN = 125, /* the run could not form or go on */
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
};

#endif
