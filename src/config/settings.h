/* Each option's checked value, and where it came from. */
#ifndef RANKRUN_CONFIG_SETTINGS_H
#define RANKRUN_CONFIG_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

#include "src/config/options.h"
#include "src/util/error.h"

/* A later origin overrides an earlier one, so the order matters. */
enum origin {
    ORIGIN_DEFAULT,
    ORIGIN_SITE,
    ORIGIN_DERIVED,
    ORIGIN_FILE,
    ORIGIN_VARIABLE,
    ORIGIN_FLAG,
};

struct setting {
    char *text;   /* NULL if there is no value; a choice as the table has it */
    char *source; /* --nnodes, NPROC or job.yaml:4 */
    enum origin origin;
    /*
     * The number is a switch's 0 or 1, a count, milliseconds, the value of a
     * choice, or the least number of nodes, as the option's type says.
     */
    int64_t number;
    int64_t upper;      /* the most nodes */
    enum device device; /* if the workers are given as "gpu" or the like */
    bool declined;      /* the config says false, so no site's value applies */
};

void settings_init(struct setting settings[OPT_COUNT]);
void settings_clear(struct setting settings[OPT_COUNT]);

/* Gives one option its default again. */
void settings_reset(struct setting settings[OPT_COUNT], enum option_id id);

/* Checks the text, and keeps it unless the value has a stronger origin. */
int settings_set(struct setting settings[OPT_COUNT], enum option_id id,
                 const char *text, enum origin origin, const char *source,
                 struct error *error);

/* Replaces a value with one that the plan worked out. The origin stays. */
void setting_derive(struct setting *setting, int64_t number, const char *source,
                    const char *format, ...) PRINTF_LIKE(4);

/* Whether the user chose the value. */
bool setting_given(const struct setting *setting);

/* Applies PET_* and torchrun's other variables, where no flag was given. */
int settings_read_variables(struct setting settings[OPT_COUNT],
                            char *const *env, struct error *error);

#endif
