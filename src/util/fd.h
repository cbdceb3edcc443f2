/* This process's file descriptors as a whole. */
#ifndef RANKRUN_UTIL_FD_H
#define RANKRUN_UTIL_FD_H

#include <stdbool.h>
#include <stddef.h>

/* Read afresh, since prlimit(1) can change it at any time. */
int fd_limit(void);

/* To the hard limit, since each launcher and rank that calls takes one. */
void fd_raise_limit(void);

/* How many more can be opened, counting no further than enough. */
int fd_count_free(int enough);

/* Whether an errno says that there are none. */
bool fd_ran_out(int reason);

/* Closes every descriptor from 3 up, but for those listed. */
void fd_close_except(const int *keep, size_t count);

#endif
