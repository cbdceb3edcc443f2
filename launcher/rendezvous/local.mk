rankrun_SOURCES += \
	launcher/rendezvous/fd_reserve.c launcher/rendezvous/fd_reserve.h \
	launcher/rendezvous/gloo_interface.c \
	launcher/rendezvous/gloo_interface.h \
	launcher/rendezvous/join_request.c launcher/rendezvous/join_request.h \
	launcher/rendezvous/locate_coordinator.c \
	launcher/rendezvous/locate_coordinator.h \
	launcher/rendezvous/master_addr.c launcher/rendezvous/master_addr.h \
	launcher/rendezvous/member_io.c launcher/rendezvous/member_io.h \
	launcher/rendezvous/redirector.c launcher/rendezvous/redirector.h \
	launcher/rendezvous/shared_port.c launcher/rendezvous/shared_port.h \
	launcher/rendezvous/status_server.c launcher/rendezvous/status_server.h \
	launcher/rendezvous/step_addresses.c \
	launcher/rendezvous/step_addresses.h \
	launcher/rendezvous/store_access.c launcher/rendezvous/store_access.h \
	launcher/rendezvous/store_vouch.c launcher/rendezvous/store_vouch.h
