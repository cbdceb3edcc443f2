/* The limit on this process's file descriptors, and how many are in use. */
#ifndef RANKRUN_UTIL_FD_H
#define RANKRUN_UTIL_FD_H

#include <stdbool.h>
#include <stddef.h>

/* Reads the limit each time, since prlimit(1) can change it at any moment. */
int fd_limit(void);

/*
 * Raises the limit to the hard limit, since each launcher and each rank that
 * connects takes a descriptor.
 */
void fd_raise_limit(void);

/* Returns how many more can be opened, but counts no further than enough. */
int fd_count_free(int enough);

/* Whether an errno says that no descriptor is left. */
bool fd_ran_out(int reason);

/* Closes every descriptor from 3 up, but for those listed. */
void fd_close_except(const int *keep, size_t count);

#endif
