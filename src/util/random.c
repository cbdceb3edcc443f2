#include "util/random.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/exit_codes.h"

static void random_fill(void *bytes, size_t size)
{
    if (getentropy(bytes, size) < 0) {
        perror("getentropy");
        _exit(EXIT_NO_RUN);
    }
}

uint32_t random_u32(void)
{
    uint32_t value;

    random_fill(&value, sizeof(value));
    return value;
}

void random_hex(char *text, size_t size)
{
    random_fill(text, size - 1);
    for (size_t i = 0; i < size - 1; i++)
        text[i] = "0123456789abcdef"[text[i] & 0xf];
    text[size - 1] = '\0';
}
