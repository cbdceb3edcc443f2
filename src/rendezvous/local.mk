noinst_LIBRARIES += librendezvous.a
librendezvous_a_SOURCES = \
	src/rendezvous/addresses.c src/rendezvous/addresses.h \
	src/rendezvous/agreement.c src/rendezvous/agreement.h \
	src/rendezvous/dialer.c src/rendezvous/dialer.h \
	src/rendezvous/gathering.c \
	src/rendezvous/gpu_division.c \
	src/rendezvous/joining.c \
	src/rendezvous/liveness.c \
	src/rendezvous/member.c src/rendezvous/member.h \
	src/rendezvous/member_state.h \
	src/rendezvous/orders.c \
	src/rendezvous/quorum.c \
	src/rendezvous/ranks.c \
	src/rendezvous/regroup.c \
	src/rendezvous/roster.c src/rendezvous/roster.h \
	src/rendezvous/run.c src/rendezvous/run.h src/rendezvous/run_state.h \
	src/rendezvous/run_service.c src/rendezvous/run_service.h \
	src/rendezvous/server.c src/rendezvous/server.h \
	src/rendezvous/server_state.h src/rendezvous/session.c \
	src/rendezvous/status.c src/rendezvous/status.h \
	src/rendezvous/step_tasks.c src/rendezvous/step_tasks.h \
	src/rendezvous/stopwatch.c src/rendezvous/stopwatch.h \
	src/rendezvous/store_relay.c \
	src/rendezvous/tether.c \
	src/rendezvous/timing.h
