#include "plugins/spank/site.h"

#include <stdlib.h>

#include "src/config/spank_handoff.h"
#include "src/slurm/ports.h"
#include "src/util/str.h"

static int parse_argument(struct site_config *site, const char *argument,
                          FILE *flags, struct error *error)
{
    const char *value;

    if ((value = str_skip_prefix(argument, "launcher=")) && *value) {
        site->launcher = value;
    } else if ((value = str_skip_prefix(argument, "ports=")) && *value) {
        site->ports = value;
    } else if ((value = str_skip_prefix(argument, "interface=")) && *value) {
        site->interface = value;
        fprintf(flags, " --interface=%s", value);
    } else if ((value = str_skip_prefix(argument, "flags="))) {
        fprintf(flags, " %s", value);
    } else {
        return error_set(error,
                         "plugstack.conf: bad argument '%.200s': expected "
                         "launcher=PATH, ports=LOW-HIGH, interface=NAME or "
                         "flags=FLAG, each without blanks",
                         argument);
    }
    return 0;
}

static int check(const struct site_config *site, struct error *error)
{
    struct setting settings[OPT_COUNT];
    int low, high;

    if (step_ports_range(site->ports, "ports", &low, &high, error) < 0)
        return error_set(error, "plugstack.conf: %s", error->text);
    settings_init(settings);

    int result = spank_handoff_apply_site_flags(settings, site->flags, error);
    settings_clear(settings);
    return result;
}

int site_read(struct site_config *site, const struct hook_context *ctx,
              struct error *error)
{
    struct strbuf flags;
    int result = 0;

    *site = (struct site_config){.launcher = DEFAULT_LAUNCHER};
    strbuf_open(&flags);
    for (int i = 0; result == 0 && i < ctx->site_count; i++)
        result =
            parse_argument(site, ctx->site_arguments[i], flags.stream, error);
    site->flags = strbuf_close(&flags);
    return result < 0 ? -1 : check(site, error);
}

void site_clear(struct site_config *site)
{
    free(site->flags);
}
