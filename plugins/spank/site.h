/* The site's defaults: the plugin's arguments in plugstack.conf. */
#ifndef RANKRUN_PLUGINS_SPANK_SITE_H
#define RANKRUN_PLUGINS_SPANK_SITE_H

#include "plugins/spank/context.h"

struct site_config {
    const char *launcher;
    const char *ports;     /* may be NULL */
    const char *interface; /* may be NULL */
    char *flags;           /* includes --interface, if one is given */
};

/* Call site_clear afterwards, even if this fails. */
int site_read(struct site_config *site, const struct hook_context *ctx,
              struct error *error);
void site_clear(struct site_config *site);

#endif
