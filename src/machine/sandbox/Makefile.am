libcroft_machine_a_SOURCES += \
	src/machine/operation.c src/machine/operation.h \
	src/machine/sandbox/clocks.c src/machine/sandbox/clocks.h \
	src/machine/sandbox/due.c src/machine/sandbox/due.h \
	src/machine/sandbox/idle.c src/machine/sandbox/idle.h
