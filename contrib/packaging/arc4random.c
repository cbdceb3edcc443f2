/*
 * Debian's libevent_core.a calls these two functions, which glibc has only from
 * 2.36 on. build-wheels.sh adds them to the rankrun-pmix for glibc 2.28.
 */
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

void arc4random_buf(void *bytes, size_t size);
uint32_t arc4random(void);

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
void arc4random_buf(void *bytes, size_t size)
{
    for (size_t filled = 0; filled < size;) {
        ssize_t got = getrandom((char *)bytes + filled, size - filled, 0);

        if (got > 0)
            filled += got;
        else if (errno != EINTR)
            abort();
    }
}

uint32_t arc4random(void)
{
    uint32_t number;

    arc4random_buf(&number, sizeof(number));
    return number;
}
