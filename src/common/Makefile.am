# Needs GLib alone, so that the client can use it.
noinst_LIBRARIES += libcroft-common.a
libcroft_common_a_SOURCES = \
	src/common/completion.c src/common/completion.h \
	src/common/confirm.c src/common/confirm.h \
	src/common/bus-names.h \
	src/common/error.c src/common/error-foreign.c src/common/error.h \
	src/common/fair-share.c src/common/fair-share.h \
	src/common/file.c src/common/file.h \
	src/common/image-name.c src/common/image-name.h \
	src/common/json-parse.c src/common/json-write.c src/common/json.h \
	src/common/key.c src/common/key.h \
	src/common/names.c src/common/names.h \
	src/common/network.c src/common/network.h \
	src/common/options.c src/common/options.h \
	src/common/paths.c src/common/paths.h \
	src/common/quantity.c src/common/quantity.h \
	src/common/range.c src/common/range.h \
	src/common/signals.c src/common/signals.h \
	src/common/sizes.c src/common/sizes.h \
	src/common/socket.c src/common/socket.h \
	src/common/text.c src/common/text.h \
	src/common/websocket.c src/common/websocket.h
COMMON_LIBS = libcroft-common.a $(GLIB_LIBS)

# What the D-Bus services share.
noinst_LIBRARIES += libcroft-service.a
libcroft_service_a_SOURCES = \
	src/common/activation.c src/common/activation.h \
	src/common/database.c src/common/database.h \
	src/common/destinations.c src/common/destinations.h \
	src/common/finding.c src/common/finding.h \
	src/common/hosted.c src/common/hosted.h \
	src/common/notice.h \
	src/common/page.c src/common/page.h \
	src/common/service.c src/common/service.h \
	src/common/settings.c src/common/settings.h \
	src/common/vardict.c src/common/vardict.h
nodist_libcroft_service_a_SOURCES = dbus/interfaces.c dbus/interfaces.h
SERVICE_LIBS = libcroft-service.a $(COMMON_LIBS) $(SQLITE_LIBS) $(SYSTEMD_LIBS)
man_MANS += man/croft.conf.5

check_PROGRAMS += tests/unit/test-database tests/unit/test-error tests/unit/test-file \
	tests/unit/test-names tests/unit/test-options tests/unit/test-quantity tests/unit/test-settings \
	tests/unit/test-image-name tests/unit/test-text
tests_unit_test_database_LDADD = $(STORE_TEST_LIBS)
tests_unit_test_file_LDADD = $(STORE_TEST_LIBS)
tests_unit_test_settings_LDADD = $(STORE_TEST_LIBS)
tests_unit_test_error_LDADD = $(TEST_LIBS)
tests_unit_test_image_name_LDADD = $(TEST_LIBS)
tests_unit_test_names_LDADD = $(TEST_LIBS)
tests_unit_test_options_LDADD = $(TEST_LIBS)
tests_unit_test_quantity_LDADD = $(TEST_LIBS)
tests_unit_test_text_LDADD = $(TEST_LIBS)
