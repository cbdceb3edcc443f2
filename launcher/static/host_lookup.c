/*
 * Limits a static program to /etc/hosts and DNS. Any other source of host names
 * would load a library of the machine's own glibc, which may not fit ours.
 */
#include <nss.h>

__attribute__((constructor)) static void limit_host_lookup(void)
{
    __nss_configure_lookup("hosts", "files dns");
}
