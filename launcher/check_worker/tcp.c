#include "launcher/check_worker/tcp.h"

#include <errno.h>
#include <poll.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/util/background.h"
#include "src/util/clock.h"
#include "src/util/xalloc.h"

/* Linux sends a lost SYN again after 1 s and after 3 s. */
#define CONNECT_TIMEOUT_MS 4000
#define MEASURE_MS 400
#define SILENCE_TIMEOUT_MS 4000
#define BACKLOG 4096

int tcp_listen(union address *address)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    address_set_port(address, 0);
    if (fd < 0)
        return -1;
    if (bind(fd, &address->any, address_size(address)) < 0 ||
        listen(fd, BACKLOG) < 0) {
        close(fd);
        return -1;
    }
    *address = address_of_socket(fd);
    return fd;
}

static void *accept_thread(void *arg)
{
    for (;;) {
        int fd = accept4((int)(intptr_t)arg, NULL, NULL, SOCK_CLOEXEC);

        if (fd >= 0)
            close(fd);
        else if (errno != ECONNABORTED)
            return NULL;
    }
}

void tcp_accept_all(int listener)
{
    pthread_t thread;

    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    thread_start(&thread, accept_thread, (void *)(intptr_t)listener);
}

static bool wait_for(int fd, short events, int64_t deadline_ms)
{
    return poll(&(struct pollfd){fd, events, 0}, 1,
                (int)MAX(deadline_ms - clock_now_ms(), 0)) > 0;
}

static int finish_connecting(int fd, int64_t deadline_ms)
{
    return wait_for(fd, POLLOUT, deadline_ms) ? connect_result(fd) : ETIMEDOUT;
}

void tcp_connect_all(const union address *peers, int count, int *results)
{
    int *fds = xcalloc(count + 1, sizeof(int));

    for (int i = 0; i < count; i++) {
        fds[i] = address_connect(&peers[i]);
        results[i] = fds[i] < 0 ? errno : 0;
    }

    int64_t deadline_ms = clock_now_ms() + CONNECT_TIMEOUT_MS;
    for (int i = 0; i < count; i++) {
        if (fds[i] < 0)
            continue;
        results[i] = finish_connecting(fds[i], deadline_ms);
        close(fds[i]);
    }
    free(fds);
}

static int connect_pair(int listener, const union address *host)
{
    int64_t deadline_ms = clock_now_ms() + CONNECT_TIMEOUT_MS;

    if (listener >= 0) {
        errno = ETIMEDOUT;
        return wait_for(listener, POLLIN, deadline_ms)
                   ? accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)
                   : -1;
    }

    int fd = address_connect(host);
    int reason = fd < 0 ? errno : finish_connecting(fd, deadline_ms);
    if (fd >= 0 && reason)
        close(fd);
    errno = reason;
    return reason ? -1 : fd;
}

/*
 * The clock starts with the first bytes, since the peer may begin later. The
 * first to be done closes the connection, which ends the other's test too.
 */
static double exchange(int fd)
{
    static char bytes[1 << 17];
    int64_t end_ms = clock_now_ms() + SILENCE_TIMEOUT_MS, first_ms = 0;
    double received = 0;

    while (clock_now_ms() < end_ms && wait_for(fd, POLLIN | POLLOUT, end_ms)) {
        send(fd, bytes, sizeof(bytes), MSG_NOSIGNAL);

        ssize_t got = recv(fd, bytes, sizeof(bytes), 0);
        if (got == 0 || (got < 0 && errno != EAGAIN))
            break;
        if (got > 0 && received == 0) {
            first_ms = clock_now_ms();
            end_ms = first_ms + MEASURE_MS;
        }
        received += (double)MAX(got, 0);
    }
    return received * 1000 / (double)MAX(clock_now_ms() - first_ms, 1);
}

double tcp_measure(int listener, const union address *host, struct error *error)
{
    int fd = connect_pair(listener, host);

    if (fd < 0)
        return error_set(error, "%m");

    double rate = exchange(fd);
    close(fd);
    return rate > 0 ? rate
                    : error_set(error, "a connection is made, but no data "
                                       "comes; the MTUs may differ");
}
