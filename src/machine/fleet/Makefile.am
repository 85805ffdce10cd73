dist_businterface_DATA += dbus/org.croft.Machine1.Fleet.xml

libcroft_machine_a_SOURCES += \
	src/machine/fleet/budget.c src/machine/fleet/budget.h \
	src/machine/fleet/bus.c \
	src/machine/fleet/claim.c src/machine/fleet/claim.h \
	src/machine/fleet/digest.c src/machine/fleet/digest.h \
	src/machine/fleet/events.c src/machine/fleet/events.h \
	src/machine/fleet/fields.c src/machine/fleet/fields.h \
	src/machine/fleet/journal.c src/machine/fleet/journal.h \
	src/machine/fleet/listing.c src/machine/fleet/listing.h \
	src/machine/fleet/metrics.c src/machine/fleet/metrics.h \
	src/machine/fleet/once.c src/machine/fleet/once.h \
	src/machine/fleet/owners.c src/machine/fleet/owners.h \
	src/machine/fleet/quota.c src/machine/fleet/quota.h \
	src/machine/fleet/replay.c src/machine/fleet/replay.h \
	src/machine/fleet/usage.c src/machine/fleet/usage.h
