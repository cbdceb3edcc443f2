/*
 * rankrun-pmix serves PMIx to the ranks of one host, for one attempt.
 * src/pmix/helper_message.h says how launchers start it and talk to it.
 *
 * The main thread relays messages and never calls libpmix, so the program ends
 * with its launchers even if that library hangs.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "src/cmd/rankrun-pmix/relay.h"
#include "src/cmd/rankrun-pmix/server.h"
#include "src/net/peer_uid.h"
#include "src/pmix/helper_message.h"
#include "src/util/background.h"
#include "src/util/exit_codes.h"
#include "src/util/fd.h"
#include "src/util/file.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

/* On clusters, TMPDIR often names a folder that only the login host has. */
static char *make_folder(void)
{
    const char *parents[] = {getenv("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"};
    char *folder = NULL;

    for (size_t i = 0; i < COUNT_OF(parents) && !folder; i++) {
        if (!parents[i] || !*parents[i])
            continue;

        char *pattern = xasprintf("%s/" PMIX_HELPER "-XXXXXX", parents[i]);
        folder = mkdtemp(pattern) ? realpath(pattern, NULL) : NULL;
        free(pattern);
    }
    return folder;
}

static void wait_for_cleanup(pthread_t thread)
{
    struct timespec deadline;

    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += HELPER_CLEANUP_TIMEOUT_SECS;
    pthread_timedjoin_np(thread, NULL, &deadline);
}

static int serve(const char *folder)
{
    static struct server_config config;
    pthread_t thread;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    config = (struct server_config){.fd = ends[1], .folder = folder};

    struct relay *relay = relay_create(STDIN_FILENO, ends[0]);
    errno = thread_start(&thread, server_run, &config);
    if (errno)
        return -1;
    relay_run(relay);
    shutdown(ends[0], SHUT_RDWR);
    wait_for_cleanup(thread);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc != 2 || !streq(argv[1], PACKAGE_VERSION)) {
        fputs(PMIX_HELPER ": only rankrun " PACKAGE_VERSION
                          " can start this program\n",
              stderr);
        return EXIT_USAGE;
    }
    fd_close_except(NULL, 0);
    peer_uid_prepare();

    char *folder = make_folder();
    int result = folder ? serve(folder) : -1;

    if (result < 0)
        perror(folder ? PMIX_HELPER : PMIX_HELPER ": cannot write in TMPDIR");
    if (folder)
        dir_remove(folder);
    /* exit would run the destructors of a library that may still be at work. */
    _exit(result < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}
