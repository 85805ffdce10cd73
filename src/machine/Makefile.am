noinst_LIBRARIES += libcroft-machine.a
libcroft_machine_a_SOURCES = \
	src/machine/access/env.c src/machine/access/env.h \
	src/machine/access/keys.c src/machine/access/keys.h \
	src/machine/access/ports.c src/machine/access/ports.h \
	src/machine/access/proof.c src/machine/access/proof.h \
	src/machine/access/reach.c src/machine/access/reach.h \
	src/machine/access/revoked.c src/machine/access/revoked.h \
	src/machine/access/rights.c src/machine/access/rights.h \
	src/machine/access/secrets.c src/machine/access/secrets.h \
	src/machine/access/services.c src/machine/access/services.h \
	src/machine/access/ssh-key.c src/machine/access/ssh-key.h \
	src/machine/admin/admin.c src/machine/admin/admin.h \
	src/machine/admin/closing.c \
	src/machine/admin/doctor.c \
	src/machine/bus/caller.c src/machine/bus/caller.h \
	src/machine/bus/dispatch.c \
	src/machine/bus/env.c \
	src/machine/bus/gate.c src/machine/bus/gate.h \
	src/machine/bus/keys.c \
	src/machine/bus/manager.c \
	src/machine/bus/measure.c src/machine/bus/measure.h \
	src/machine/bus/methods.h \
	src/machine/bus/network.c \
	src/machine/bus/ports.c \
	src/machine/bus/sandbox.c \
	src/machine/bus/screen.c src/machine/bus/screen.h \
	src/machine/bus/snapshots.c \
	src/machine/bus/streams.c \
	src/machine/capacity.c src/machine/capacity.h \
	src/machine/fields.c src/machine/fields.h \
	src/machine/headroom.c src/machine/headroom.h \
	src/machine/host.c src/machine/host.h \
	src/machine/network/card.c src/machine/network/card.h \
	src/machine/network/egress.c src/machine/network/egress.h \
	src/machine/network/policy.c src/machine/network/policy.h \
	src/machine/network/wake.c src/machine/network/wake.h \
	src/machine/operation.c src/machine/operation.h \
	src/machine/owner/history.c src/machine/owner/history.h \
	src/machine/owner/lineage.c src/machine/owner/lineage.h \
	src/machine/owner/membership.c src/machine/owner/membership.h \
	src/machine/owner/owner.c src/machine/owner/owner.h \
	src/machine/owner/pairs.c src/machine/owner/pairs.h \
	src/machine/owner/redact.c src/machine/owner/redact.h \
	src/machine/parallel.c src/machine/parallel.h \
	src/machine/peer.c src/machine/peer.h \
	src/machine/pressure/evict.c src/machine/pressure/evict.h \
	src/machine/pressure/monitor.c src/machine/pressure/monitor.h \
	src/machine/pressure/plan.c src/machine/pressure/plan.h \
	src/machine/pressure/throttle.c src/machine/pressure/throttle.h \
	src/machine/sandbox/capture.c src/machine/sandbox/capture.h \
	src/machine/sandbox/clocks.c src/machine/sandbox/clocks.h \
	src/machine/sandbox/create.c src/machine/sandbox/create.h \
	src/machine/sandbox/describe.c src/machine/sandbox/describe.h \
	src/machine/sandbox/draft.c src/machine/sandbox/draft.h \
	src/machine/sandbox/due.c src/machine/sandbox/due.h \
	src/machine/sandbox/fork.c src/machine/sandbox/fork.h \
	src/machine/sandbox/idle.c src/machine/sandbox/idle.h \
	src/machine/sandbox/launch.c src/machine/sandbox/launch.h \
	src/machine/sandbox/layers.c src/machine/sandbox/layers.h \
	src/machine/sandbox/mirror.c src/machine/sandbox/mirror.h \
	src/machine/sandbox/record.c src/machine/sandbox/record.h \
	src/machine/sandbox/resume.c src/machine/sandbox/resume.h \
	src/machine/sandbox/settle.c src/machine/sandbox/settle.h \
	src/machine/sandbox/size-request.c src/machine/sandbox/size-request.h \
	src/machine/sandbox/stop.c src/machine/sandbox/stop.h \
	src/machine/sandbox/streams.c src/machine/sandbox/streams.h \
	src/machine/sandbox/timers.c src/machine/sandbox/timers.h \
	src/machine/sandbox/tunnels.c src/machine/sandbox/tunnels.h \
	src/machine/sandbox/variables.c src/machine/sandbox/variables.h \
	src/machine/schema.c src/machine/schema.h \
	src/machine/snapshot/admission.c src/machine/snapshot/admission.h \
	src/machine/snapshot/snapshot.c src/machine/snapshot/snapshot.h \
	src/machine/snapshot/transfer.c src/machine/snapshot/transfer.h \
	src/machine/store.c src/machine/store.h \
	src/machine/systemd.c src/machine/systemd.h \
	src/machine/turns.c src/machine/turns.h \
	src/machine/vm/apparmor.c src/machine/vm/apparmor.h \
	src/machine/vm/console.c src/machine/vm/console.h \
	src/machine/vm/devices.c src/machine/vm/devices.h \
	src/machine/vm/domain-xml.c src/machine/vm/domain-xml.h \
	src/machine/vm/drive.c src/machine/vm/drive.h \
	src/machine/vm/footprint.c src/machine/vm/footprint.h \
	src/machine/vm/guest.c src/machine/vm/guest.h \
	src/machine/vm/hardware.c src/machine/vm/hardware.h \
	src/machine/vm/hypervisor.c src/machine/vm/hypervisor.h \
	src/machine/vm/identity.c src/machine/vm/identity.h \
	src/machine/vm/machine.c src/machine/vm/machine.h \
	src/machine/vm/pages.c src/machine/vm/pages.h \
	src/machine/vm/pool.c src/machine/vm/pool.h \
	src/machine/vm/pool-limits.c src/machine/vm/pool-limits.h \
	src/machine/vm/pool-private.h \
	src/machine/vm/processor.c src/machine/vm/processor.h \
	src/machine/vm/refill.c \
	src/machine/vm/saved-memory.c src/machine/vm/saved-memory.h \
	src/machine/vm/shares.c src/machine/vm/shares.h \
	src/machine/vm/start.c src/machine/vm/start.h \
	src/machine/vm/supply.c src/machine/vm/supply.h \
	src/machine/vm/template.c src/machine/vm/template.h
MACHINE_LIBS = libcroft-machine.a libcroft-edge.a libcroft-channel.a $(SERVICE_LIBS) \
	$(LIBVIRT_LIBS) $(XML_LIBS) $(NETTLE_LIBS)

pkglibexec_PROGRAMS += croft-machined
croft_machined_SOURCES = src/machine/main.c
croft_machined_LDADD = $(MACHINE_LIBS)

# Loaded into QEMU, so it has flags of its own: no sanitizer, and open64 under its own name.
pkglibexec_PROGRAMS += croft-qemu-preload.so
croft_qemu_preload_so_SOURCES = src/machine/vm/preload/no-counters.c \
	src/machine/vm/preload/read-only-ram.c
croft_qemu_preload_so_CFLAGS = $(WARN_CFLAGS) -fPIC
croft_qemu_preload_so_LDFLAGS = -shared -Wl,-z,relro,-z,now

apparmor/croft-apparmor: apparmor/croft-apparmor.in Makefile
	$(substitute)
pkglibexec_SCRIPTS = apparmor/croft-apparmor
EXTRA_DIST += apparmor/croft-apparmor.in
CLEANFILES += apparmor/croft-apparmor

unit_DATA += units/croft-apparmor@.service
unit_DATA += units/croft-machined.service units/croft-sandbox@.service units/croft-sandboxes.service
dist_pkglibexec_SCRIPTS = src/machine/croft-save-sandboxes
man_MANS += man/croft-machined.8

check_PROGRAMS += tests/unit/test-devices tests/unit/test-domain tests/unit/test-pages \
	tests/unit/test-hardware \
	tests/unit/test-turns tests/unit/test-egress tests/unit/test-ssh-key tests/bus/test-access \
	tests/bus/test-machined
tests_unit_test_devices_LDADD = $(MACHINE_LIBS) $(TEST_LIBS)
tests_unit_test_domain_LDADD = $(MACHINE_LIBS) $(TEST_LIBS)
tests_unit_test_egress_LDADD = $(MACHINE_LIBS) $(TEST_LIBS)
tests_unit_test_hardware_LDADD = $(MACHINE_LIBS) $(TEST_LIBS)
tests_unit_test_pages_LDADD = $(MACHINE_LIBS) $(TEST_LIBS)
tests_unit_test_turns_LDADD = $(MACHINE_LIBS) $(TEST_LIBS)
tests_unit_test_ssh_key_LDADD = $(MACHINE_LIBS) $(TEST_LIBS)
tests_bus_test_access_LDADD = $(MACHINED_TEST_LIBS)
tests_bus_test_machined_LDADD = $(MACHINED_TEST_LIBS)

check_PROGRAMS += tests/unit/test-bus-measure tests/bus/test-large-calls
tests_unit_test_bus_measure_LDADD = $(MACHINE_LIBS) $(TEST_LIBS)
tests_bus_test_large_calls_LDADD = $(MACHINED_TEST_LIBS)

check_PROGRAMS += tests/unit/test-pressure
tests_unit_test_pressure_LDADD = $(RECORDS_TEST_LIBS)

check_LIBRARIES += libcroft-test-machined.a
libcroft_test_machined_a_SOURCES = tests/support/machined.c tests/support/machined.h
MACHINED_TEST_LIBS = libcroft-test-machined.a $(STORE_TEST_LIBS) $(MACHINE_LIBS)
