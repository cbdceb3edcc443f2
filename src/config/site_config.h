/*
 * Reads the site config, in which an admin sets defaults for all users. It has
 * the launch section of a user's config, but only the options that are marked
 * site_default, since the others describe one job.
 */
#ifndef RANKRUN_CONFIG_SITE_CONFIG_H
#define RANKRUN_CONFIG_SITE_CONFIG_H

#include "src/config/settings.h"
#include "src/util/strv.h"

/* This names another file, or is "off". */
#define SITE_CONFIG_VARIABLE "RANKRUN_SITE_CONFIG"

struct site_config {
    struct setting settings[OPT_COUNT];
    struct strv env;
    struct strv env_sources; /* such as NCCL_DEBUG=/etc/rankrun.yaml:4 */
};

/*
 * Reads the file that the variable names, or else default_path, which may be
 * missing or NULL. env and step_env are as in struct expansion. Whether it
 * fails or not, the result needs site_config_clear.
 */
int site_config_read(struct site_config *site, const char *default_path,
                     char *const *env, char *const *step_env,
                     struct error *error);
void site_config_clear(struct site_config *site);

#endif
