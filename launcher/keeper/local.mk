rankrun_SOURCES += \
	launcher/keeper/apptainer_signal.c launcher/keeper/apptainer_signal.h \
	launcher/keeper/group_guard.c launcher/keeper/group_guard.h \
	launcher/keeper/keeper.c launcher/keeper/keeper.h \
	launcher/keeper/spawn_workers.c launcher/keeper/spawn_workers.h \
	launcher/keeper/start.c
