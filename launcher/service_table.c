/*
 * Lists the launcher's services. launcher/services/service.h says how to add
 * one. No service depends on its position here: that only decides whose error
 * the user sees if several refuse the same command line.
 */
#include "launcher/services/service.h"

extern const struct service shards_service, unwatched_service, stalls_service,
    collective_service, pmi_service, xgboost_service, shared_values_service,
    safeguards_service, debug_service, check_service;

const struct service *const service_table[] = {
    &shards_service,
    &unwatched_service,
    &stalls_service,
    &collective_service,
    &pmi_service,
    &xgboost_service,
    &shared_values_service,
    &safeguards_service,
    &debug_service,
    &check_service,
    NULL,
};
