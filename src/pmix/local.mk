noinst_LIBRARIES += libpmixhelper.a
libpmixhelper_a_SOURCES = src/pmix/helper_message.c src/pmix/helper_message.h
