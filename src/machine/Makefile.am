noinst_LIBRARIES += libcroft-machine.a
libcroft_machine_a_SOURCES = \
	src/machine/account/budget.c src/machine/account/budget.h \
	src/machine/account/claim.c src/machine/account/claim.h \
	src/machine/account/digest.c src/machine/account/digest.h \
	src/machine/account/env.c src/machine/account/env.h \
	src/machine/account/events.c src/machine/account/events.h \
	src/machine/account/history.c src/machine/account/history.h \
	src/machine/account/hmac.c src/machine/account/hmac.h \
	src/machine/account/idempotency.c src/machine/account/idempotency.h \
	src/machine/account/keys.c src/machine/account/keys.h \
	src/machine/account/membership.c src/machine/account/membership.h \
	src/machine/account/mounts.c src/machine/account/mounts.h \
	src/machine/account/owner.c src/machine/account/owner.h \
	src/machine/account/owner-admin.c src/machine/account/owner-admin.h \
	src/machine/account/ports.c src/machine/account/ports.h \
	src/machine/account/quota.c src/machine/account/quota.h \
	src/machine/account/reach.c src/machine/account/reach.h \
	src/machine/account/redact.c src/machine/account/redact.h \
	src/machine/account/registries.c src/machine/account/registries.h \
	src/machine/account/rights.c src/machine/account/rights.h \
	src/machine/account/secrets.c src/machine/account/secrets.h \
	src/machine/account/signatures.c src/machine/account/signatures.h \
	src/machine/account/snapshot-admission.c src/machine/account/snapshot-admission.h \
	src/machine/account/ssh-key.c src/machine/account/ssh-key.h \
	src/machine/account/tokens.c src/machine/account/tokens.h \
	src/machine/account/usage.c src/machine/account/usage.h \
	src/machine/admin/admin.c src/machine/admin/admin.h \
	src/machine/admin/doctor.c \
	src/machine/admin/drain.c \
	src/machine/admin/metrics.c src/machine/admin/metrics.h \
	src/machine/admin/recovery.c \
	src/machine/admin/samples.c src/machine/admin/samples.h \
	src/machine/base/cache.c src/machine/base/cache.h \
	src/machine/base/egress.c src/machine/base/egress.h \
	src/machine/base/host.c src/machine/base/host.h \
	src/machine/base/journal.c src/machine/base/journal.h \
	src/machine/base/operation.c src/machine/base/operation.h \
	src/machine/base/parallel.c src/machine/base/parallel.h \
	src/machine/base/peer.c src/machine/base/peer.h \
	src/machine/base/queue.c src/machine/base/queue.h \
	src/machine/base/service-urls.h \
	src/machine/base/signals.c src/machine/base/signals.h \
	src/machine/base/size-request.c src/machine/base/size-request.h \
	src/machine/bus/accounts.c \
	src/machine/bus/authorize.c src/machine/bus/authorize.h \
	src/machine/bus/caller.c src/machine/bus/caller.h \
	src/machine/bus/dispatch.c \
	src/machine/bus/env.c \
	src/machine/bus/features.c \
	src/machine/bus/filter.c src/machine/bus/filter.h \
	src/machine/bus/images.c src/machine/bus/images.h \
	src/machine/bus/keys.c \
	src/machine/bus/manager.c \
	src/machine/bus/measure.c src/machine/bus/measure.h \
	src/machine/bus/methods.c src/machine/bus/methods.h \
	src/machine/bus/network.c \
	src/machine/bus/ports.c \
	src/machine/bus/replay.c src/machine/bus/replay.h \
	src/machine/bus/sandbox.c \
	src/machine/bus/signatures.c \
	src/machine/bus/snapshots.c \
	src/machine/bus/steps.c \
	src/machine/bus/streams.c \
	src/machine/bus/volumes.c \
	src/machine/image/build.c src/machine/image/build.h \
	src/machine/image/builder.c src/machine/image/builder.h \
	src/machine/image/cache.c src/machine/image/cache.h \
	src/machine/image/dockerfile.c src/machine/image/dockerfile.h \
	src/machine/image/exec.c src/machine/image/exec.h \
	src/machine/image/follow.c src/machine/image/follow.h \
	src/machine/image/import.c src/machine/image/import.h \
	src/machine/image/lines.c src/machine/image/lines.h \
	src/machine/image/pull.c src/machine/image/pull.h \
	src/machine/image/schedule.c src/machine/image/schedule.h \
	src/machine/image/script.c src/machine/image/script.h \
	src/machine/image/spool.c src/machine/image/spool.h \
	src/machine/image/steps.c src/machine/image/steps.h \
	src/machine/image/steps-guest.c src/machine/image/steps-guest.h \
	src/machine/image/steps-parse.c src/machine/image/steps-parse.h \
	src/machine/image/steps-upload.c src/machine/image/steps-upload.h \
	src/machine/node/address.c src/machine/node/address.h \
	src/machine/node/apparmor.c src/machine/node/apparmor.h \
	src/machine/node/capacity.c src/machine/node/capacity.h \
	src/machine/node/console.c src/machine/node/console.h \
	src/machine/node/devices.c src/machine/node/devices.h \
	src/machine/node/domain-xml.c src/machine/node/domain-xml.h \
	src/machine/node/drive.c src/machine/node/drive.h \
	src/machine/node/files.c src/machine/node/files.h \
	src/machine/node/guest.c src/machine/node/guest.h \
	src/machine/node/hardware.c src/machine/node/hardware.h \
	src/machine/node/headroom.c src/machine/node/headroom.h \
	src/machine/node/hypervisor.c src/machine/node/hypervisor.h \
	src/machine/node/identity.c src/machine/node/identity.h \
	src/machine/node/link.c src/machine/node/link.h \
	src/machine/node/machine.c src/machine/node/machine.h \
	src/machine/node/nic.c src/machine/node/nic.h \
	src/machine/node/pages.c src/machine/node/pages.h \
	src/machine/node/pool/pool.c src/machine/node/pool/pool.h \
	src/machine/node/pool/pool-limits.c src/machine/node/pool/pool-limits.h \
	src/machine/node/pool/pool-private.h \
	src/machine/node/pool/provision.c src/machine/node/pool/provision.h \
	src/machine/node/pool/refill.c \
	src/machine/node/pool/template.c src/machine/node/pool/template.h \
	src/machine/node/pressure.c src/machine/node/pressure.h \
	src/machine/node/processor.c src/machine/node/processor.h \
	src/machine/node/saved-memory.c src/machine/node/saved-memory.h \
	src/machine/node/shares.c src/machine/node/shares.h \
	src/machine/node/start.c src/machine/node/start.h \
	src/machine/node/store.c src/machine/node/store.h \
	src/machine/node/systemd.c src/machine/node/systemd.h \
	src/machine/node/volume-server.c src/machine/node/volume-server.h \
	src/machine/records/access-tokens.c src/machine/records/access-tokens.h \
	src/machine/records/build-caches.c src/machine/records/build-caches.h \
	src/machine/records/builds.c src/machine/records/builds.h \
	src/machine/records/events.c src/machine/records/events.h \
	src/machine/records/history.c src/machine/records/history.h \
	src/machine/records/idempotency.c src/machine/records/idempotency.h \
	src/machine/records/identity.h \
	src/machine/records/images.c src/machine/records/images.h \
	src/machine/records/instance.c src/machine/records/instance.h \
	src/machine/records/keys.c src/machine/records/keys.h \
	src/machine/records/lineage.c src/machine/records/lineage.h \
	src/machine/records/listing.c src/machine/records/listing.h \
	src/machine/records/owners.c src/machine/records/owners.h \
	src/machine/records/pairs.c src/machine/records/pairs.h \
	src/machine/records/ports.c src/machine/records/ports.h \
	src/machine/records/quotas.c src/machine/records/quotas.h \
	src/machine/records/records.c src/machine/records/records.h \
	src/machine/records/registries.c src/machine/records/registries.h \
	src/machine/records/resources.c src/machine/records/resources.h \
	src/machine/records/row.c src/machine/records/row.h \
	src/machine/records/sandbox-spec.c src/machine/records/sandbox-spec.h \
	src/machine/records/sandbox-status.c src/machine/records/sandbox-status.h \
	src/machine/records/sandboxes.c src/machine/records/sandboxes.h \
	src/machine/records/sandboxes-private.h \
	src/machine/records/schema.c src/machine/records/schema.h \
	src/machine/records/secrets.c src/machine/records/secrets.h \
	src/machine/records/selection.c src/machine/records/selection.h \
	src/machine/records/snapshots.c src/machine/records/snapshots.h \
	src/machine/records/snapshots-private.h \
	src/machine/records/templates.c src/machine/records/templates.h \
	src/machine/records/usage.c src/machine/records/usage.h \
	src/machine/records/volumes.c src/machine/records/volumes.h \
	src/machine/sandbox/attach.c src/machine/sandbox/attach.h \
	src/machine/sandbox/batch.c src/machine/sandbox/batch.h \
	src/machine/sandbox/capture.c src/machine/sandbox/capture.h \
	src/machine/sandbox/clocks.c src/machine/sandbox/clocks.h \
	src/machine/sandbox/create.c src/machine/sandbox/create.h \
	src/machine/sandbox/deadlines.c src/machine/sandbox/deadlines.h \
	src/machine/sandbox/delete.c src/machine/sandbox/delete.h \
	src/machine/sandbox/describe.c src/machine/sandbox/describe.h \
	src/machine/sandbox/fork.c src/machine/sandbox/fork.h \
	src/machine/sandbox/grants.c src/machine/sandbox/grants.h \
	src/machine/sandbox/idle.c src/machine/sandbox/idle.h \
	src/machine/sandbox/images.c src/machine/sandbox/images.h \
	src/machine/sandbox/launch.c src/machine/sandbox/launch.h \
	src/machine/sandbox/layers.c src/machine/sandbox/layers.h \
	src/machine/sandbox/policy.c src/machine/sandbox/policy.h \
	src/machine/sandbox/pressure/evict.c src/machine/sandbox/pressure/evict.h \
	src/machine/sandbox/pressure/monitor.c src/machine/sandbox/pressure/monitor.h \
	src/machine/sandbox/pressure/plan.c src/machine/sandbox/pressure/plan.h \
	src/machine/sandbox/pressure/throttle.c src/machine/sandbox/pressure/throttle.h \
	src/machine/sandbox/reconcile.c src/machine/sandbox/reconcile.h \
	src/machine/sandbox/resume.c src/machine/sandbox/resume.h \
	src/machine/sandbox/services.c src/machine/sandbox/services.h \
	src/machine/sandbox/shutdown.c src/machine/sandbox/shutdown.h \
	src/machine/sandbox/snapshot.c src/machine/sandbox/snapshot.h \
	src/machine/sandbox/snapshot-transfer.c src/machine/sandbox/snapshot-transfer.h \
	src/machine/sandbox/stop.c src/machine/sandbox/stop.h \
	src/machine/sandbox/streams.c src/machine/sandbox/streams.h \
	src/machine/sandbox/timers.c src/machine/sandbox/timers.h \
	src/machine/sandbox/tunnels.c src/machine/sandbox/tunnels.h \
	src/machine/sandbox/unit-sync.c src/machine/sandbox/unit-sync.h \
	src/machine/sandbox/update.c src/machine/sandbox/update.h \
	src/machine/sandbox/variables.c src/machine/sandbox/variables.h \
	src/machine/sandbox/volumes.c src/machine/sandbox/volumes.h \
	src/machine/sandbox/wake.c src/machine/sandbox/wake.h
nodist_libcroft_machine_a_SOURCES = api/methods.c api/methods.h api/rights.c \
	$(machine_scripts)
machine_scripts = src/machine/image/builder-script.c src/machine/image/steps-script.c
embed_script = $(AM_V_GEN)$(MKDIR_P) $(@D) && { echo "const char croft_$$(basename $< .sh)_script[] ="; \
	$(SED) 's/[\\"?]/\\&/g; s/.*/"&\\n"/' $<; echo ';'; } >$@
src/machine/image/builder-script.c: src/machine/image/builder.sh
	$(embed_script)
src/machine/image/steps-script.c: src/machine/image/steps.sh
	$(embed_script)
CLEANFILES += $(machine_scripts)
EXTRA_DIST += src/machine/image/builder.sh src/machine/image/steps.sh

TESTS += tests/unit/test-builder.py
EXTRA_DIST += tests/unit/test-builder.py
MACHINE_LIBS = libcroft-machine.a libcroft-edge.a libcroft-channel.a libcroft-cluster.a \
	libcroft-etcd.a libcroft-storage.a $(SERVICE_LIBS) $(LIBVIRT_LIBS) $(XML_LIBS) $(NETTLE_LIBS)

pkglibexec_PROGRAMS += croft-machined
croft_machined_SOURCES = src/machine/main.c
croft_machined_LDADD = $(MACHINE_LIBS)

# Loaded into QEMU, so it has flags of its own: no sanitizer, and open64 under its own name.
pkglibexec_PROGRAMS += croft-qemu-preload.so
croft_qemu_preload_so_SOURCES = src/machine/node/preload/no-counters.c \
	src/machine/node/preload/read-only-ram.c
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
	tests/unit/test-queue tests/unit/test-egress tests/unit/test-ssh-key tests/bus/test-access \
	tests/bus/test-machined
tests_unit_test_devices_LDADD = $(MACHINE_LIBS) $(TEST_LIBS)
tests_unit_test_domain_LDADD = $(MACHINE_LIBS) $(TEST_LIBS)
tests_unit_test_egress_LDADD = $(MACHINE_LIBS) $(TEST_LIBS)
tests_unit_test_hardware_LDADD = $(MACHINE_LIBS) $(TEST_LIBS)
tests_unit_test_pages_LDADD = $(MACHINE_LIBS) $(TEST_LIBS)
tests_unit_test_queue_LDADD = $(MACHINE_LIBS) $(TEST_LIBS)
tests_unit_test_ssh_key_LDADD = $(MACHINE_LIBS) $(TEST_LIBS)
tests_bus_test_access_LDADD = $(MACHINED_TEST_LIBS)
tests_bus_test_machined_LDADD = $(MACHINED_TEST_LIBS)

check_PROGRAMS += tests/unit/test-bus-measure tests/bus/test-large-calls
tests_unit_test_bus_measure_LDADD = $(MACHINE_LIBS) $(TEST_LIBS)
tests_bus_test_large_calls_LDADD = $(MACHINED_TEST_LIBS)

check_PROGRAMS += tests/unit/test-pressure tests/unit/test-records
tests_unit_test_pressure_LDADD = $(RECORDS_TEST_LIBS)
tests_unit_test_records_LDADD = $(RECORDS_TEST_LIBS)

check_LIBRARIES += libcroft-test-machined.a
libcroft_test_machined_a_SOURCES = tests/support/machined.c tests/support/machined.h
MACHINED_TEST_LIBS = libcroft-test-machined.a $(STORE_TEST_LIBS) $(MACHINE_LIBS)

check_LIBRARIES += libcroft-test-records.a
libcroft_test_records_a_SOURCES = tests/support/records.c tests/support/records.h
RECORDS_TEST_LIBS = libcroft-test-records.a $(MACHINE_LIBS) $(TEST_LIBS)

check_PROGRAMS += tests/unit/test-listing tests/unit/test-idempotency tests/unit/test-owner \
	tests/unit/test-quota tests/unit/test-redact tests/unit/test-snapshot-admission \
	tests/unit/test-usage tests/bus/test-fleet
tests_unit_test_listing_LDADD = $(RECORDS_TEST_LIBS)
tests_unit_test_idempotency_LDADD = $(RECORDS_TEST_LIBS)
tests_unit_test_owner_LDADD = $(RECORDS_TEST_LIBS)
tests_unit_test_quota_LDADD = $(RECORDS_TEST_LIBS)
tests_unit_test_redact_LDADD = $(RECORDS_TEST_LIBS)
tests_unit_test_snapshot_admission_LDADD = $(RECORDS_TEST_LIBS)
tests_unit_test_usage_LDADD = $(RECORDS_TEST_LIBS)
tests_bus_test_fleet_LDADD = $(MACHINED_TEST_LIBS)

check_PROGRAMS += tests/unit/test-build-lines tests/unit/test-build-schedule \
	tests/unit/test-image-records
tests_unit_test_build_lines_LDADD = $(MACHINE_LIBS) $(TEST_LIBS)
tests_unit_test_build_schedule_LDADD = $(MACHINE_LIBS) $(TEST_LIBS)
tests_unit_test_image_records_LDADD = $(RECORDS_TEST_LIBS)
