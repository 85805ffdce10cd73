dist_businterface_DATA += dbus/org.croft.Machine1.Fleet.xml

libcroft_machine_a_SOURCES += \
	src/machine/fleet/budget.c src/machine/fleet/budget.h \
	src/machine/fleet/bus.c \
	src/machine/fleet/claim.c src/machine/fleet/claim.h \
	src/machine/fleet/digest.c src/machine/fleet/digest.h \
	src/machine/fleet/events.c src/machine/fleet/events.h \
	src/machine/fleet/journal.c src/machine/fleet/journal.h \
	src/machine/fleet/listing.c src/machine/fleet/listing.h \
	src/machine/fleet/metrics.c src/machine/fleet/metrics.h \
	src/machine/fleet/once.c src/machine/fleet/once.h \
	src/machine/fleet/owners.c src/machine/fleet/owners.h \
	src/machine/fleet/quota.c src/machine/fleet/quota.h \
	src/machine/fleet/replay.c src/machine/fleet/replay.h \
	src/machine/fleet/usage.c src/machine/fleet/usage.h

check_LIBRARIES += libcroft-test-records.a
libcroft_test_records_a_SOURCES = tests/support/records.c tests/support/records.h
RECORDS_TEST_LIBS = libcroft-test-records.a $(MACHINE_LIBS) $(TEST_LIBS)

check_PROGRAMS += tests/unit/test-listing tests/unit/test-once tests/unit/test-owner \
	tests/unit/test-quota tests/unit/test-redact tests/unit/test-snapshot-admission \
	tests/unit/test-usage tests/bus/test-fleet
tests_unit_test_listing_LDADD = $(RECORDS_TEST_LIBS)
tests_unit_test_once_LDADD = $(RECORDS_TEST_LIBS)
tests_unit_test_owner_LDADD = $(RECORDS_TEST_LIBS)
tests_unit_test_quota_LDADD = $(RECORDS_TEST_LIBS)
tests_unit_test_redact_LDADD = $(RECORDS_TEST_LIBS)
tests_unit_test_snapshot_admission_LDADD = $(RECORDS_TEST_LIBS)
tests_unit_test_usage_LDADD = $(RECORDS_TEST_LIBS)
tests_bus_test_fleet_LDADD = $(MACHINED_TEST_LIBS)
