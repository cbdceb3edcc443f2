/*
 * An error message for the user. Libraries fill it in, and programs print it.
 */
#ifndef RANKRUN_UTIL_ERROR_H
#define RANKRUN_UTIL_ERROR_H

#include "src/util/macros.h"

struct error {
    char text[768];
};

/* Returns -1. The arguments may include error->text itself. */
int error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2);

#endif
