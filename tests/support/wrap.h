/*
 * Replaces single functions of the product, or of libc, in a test program. The
 * program must be linked with -Wl,--wrap=NAME for each. The linker redirects
 * only the calls that come from other files than the one that defines NAME.
 */
#ifndef RANKRUN_TESTS_SUPPORT_WRAP_H
#define RANKRUN_TESTS_SUPPORT_WRAP_H

/* Declares fake_NAME, which the test defines, and real_NAME, the original. */
#define WRAP(name)                                         \
    __typeof__(name) fake_##name __asm__("__wrap_" #name); \
    __typeof__(name) real_##name __asm__("__real_" #name)

#endif
