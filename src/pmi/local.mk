rankrun_SOURCES += \
	src/pmi/keys.c src/pmi/keys.h \
	src/pmi/request.c src/pmi/request.h \
	src/pmi/service.c \
	src/pmi/session.c src/pmi/session.h
