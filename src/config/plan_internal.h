/* The parts of plan_resolve that have files of their own. */
#ifndef RANKRUN_CONFIG_PLAN_INTERNAL_H
#define RANKRUN_CONFIG_PLAN_INTERNAL_H

#include "src/config/plan.h"
#include "src/net/endpoint.h"

/* Call this if the config is a file of Accelerate's. */
int plan_apply_accelerate(struct plan *plan, struct error *error);
/* Call this after every other source of settings, since they all win. */
void plan_apply_site_config(struct plan *plan);
/* These two are for --check. Call the second after the site's config. */
int plan_choose_check_command(struct plan *plan, struct error *error);
void plan_apply_check(struct plan *plan);

/* Call this once the size is known. */
void plan_drop_unfit_site_defaults(struct plan *plan);
/* Reads the coordinator's host and port, as far as the user gave them. */
int plan_read_address(const struct plan *plan, struct endpoint *address,
                      struct error *error);
int plan_size(struct plan *plan, const struct endpoint *address,
              struct error *error);
/* plan_size calls this last. */
int plan_workers(struct plan *plan, struct error *error);
int plan_rendezvous(struct plan *plan, const struct endpoint *address,
                    struct error *error);

static inline void plan_derive_count(struct plan *plan, enum option_id id,
                                     int count, const char *source)
{
    setting_derive(&plan->settings[id], count, source, "%d", count);
}

#endif
