/*
 * The static file starts here. It is rankctl if it is called under that name,
 * and otherwise the launcher, so that a container needs only one file.
 */
#include <string.h>

#include "launcher/static/overrides.h"
#include "src/util/str.h"

/* The linker's --wrap=main gives these two symbols their meaning. */
int static_main(int argc, char **argv) __asm__("__wrap_main");
int launcher_main(int argc, char **argv) __asm__("__real_main");

int static_main(int argc, char **argv)
{
    if (argc > 0 && streq(basename(argv[0]), "rankctl"))
        return rankctl_main(argc, argv);
    return launcher_main(argc, argv);
}
