/*
 * The compiler reads this after config.h for the few files that it compiles a
 * second time for the static file. launcher/static/local.mk lists them.
 */
#ifndef RANKRUN_LAUNCHER_STATIC_OVERRIDES_H
#define RANKRUN_LAUNCHER_STATIC_OVERRIDES_H

/* Loading hwloc would bring a second glibc with it, so we read /sys instead. */
#undef HAVE_HWLOC

#ifndef HAVE_STATIC_MUNGE
#undef HAVE_MUNGE
#endif

/* The launcher keeps the name main, so rankctl's main needs another. */
#define main rankctl_main
int rankctl_main(int argc, char **argv);

#endif
