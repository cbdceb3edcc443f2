#include "src/util/random.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "src/util/exit_codes.h"

static void require(bool got_entropy)
{
    if (!got_entropy) {
        perror("getentropy");
        _exit(EXIT_NO_RUN);
    }
}

uint32_t random_u32(void)
{
    uint32_t value = 0;

    require(getentropy(&value, sizeof(value)) == 0);
    return value;
}

bool random_try_hex(char *text, size_t size)
{
    if (getentropy(text, size - 1) < 0)
        return false;
    for (size_t i = 0; i < size - 1; i++)
        text[i] = "0123456789abcdef"[text[i] & 0xf];
    text[size - 1] = '\0';
    return true;
}

void random_hex(char *text, size_t size)
{
    require(random_try_hex(text, size));
}
