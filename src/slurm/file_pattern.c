#include "src/slurm/file_pattern.h"

#include <stdlib.h>
#include <string.h>

#include "src/util/str.h"
#include "src/util/strv.h"

/* Slurm has this for %a in a job that is no array. */
#define NO_ARRAY_INDEX "4294967294"
#define MAX_WIDTH 10

static const char *variable_or(char *const *env, const char *name,
                               const char *fallback)
{
    const char *value = env_get(env, name);

    return value ? value : fallback;
}

static const char *value_of(char letter, char *const *env, const char *node)
{
    const char *job = env_get(env, "SLURM_JOB_ID");

    switch (letter) {
    case 'j':
        return job;
    case 'A':
        return variable_or(env, "SLURM_ARRAY_JOB_ID", job);
    case 'a':
        return variable_or(env, "SLURM_ARRAY_TASK_ID", NO_ARRAY_INDEX);
    case 'x':
        return env_get(env, "SLURM_JOB_NAME");
    case 'N':
        return node;
    case '%':
        return "%";
    default:
        return NULL;
    }
}

char *file_pattern_expand(const char *pattern, char *const *env,
                          const char *node)
{
    struct strbuf result;

    strbuf_open(&result);
    for (const char *at = pattern; *at; at++) {
        const char *letter = at + 1 + strspn(at + 1, "0123456789");
        const char *value = *at == '%' ? value_of(*letter, env, node) : NULL;

        if (!value) {
            fputc(*at, result.stream);
            continue;
        }
        /* As in %4a, a number may be padded with zeros. */
        long width = strchr("jAa", *letter) ? strtol(at + 1, NULL, 10) : 0;
        for (long i = (long)strlen(value); i < MIN(width, MAX_WIDTH); i++)
            fputc('0', result.stream);
        /* A job's name must not lead into another folder. */
        for (; *value; value++)
            fputc(*value == '/' ? '_' : *value, result.stream);
        at = letter;
    }
    return strbuf_close(&result);
}
