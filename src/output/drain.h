/* Keeps a pipe's reader alive for writers that outlive the launcher. */
#ifndef OUTPUT_DRAIN_H
#define OUTPUT_DRAIN_H

/*
 * Forks a process that copies the pipe to the file, which may be -1, until the
 * last writer has gone. The caller still closes both. Fails with errno.
 */
int drain_start(int pipe_fd, int file_fd);

#endif
