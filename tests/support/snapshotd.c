/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "support/snapshotd.h"

#include <fcntl.h>

#include "common/file.h"
#include "common/names.h"

#define BUS_NAME "org.croft.Snapshot1"
#define POLL_INTERVAL (10 * G_TIME_SPAN_MILLISECOND)

CroftTestBus croft_test_bus;
GSubprocess *croft_test_snapshotd;

void snapshotd_start(void)
{
    croft_test_snapshotd = croft_test_bus_start(&croft_test_bus, "croft-snapshotd", BUS_NAME);
}

void snapshotd_up(void)
{
    croft_test_bus_up(&croft_test_bus);

    g_autofree char *agent = g_build_filename(ROOT, "agent", NULL);
    g_setenv("CROFT_AGENT", agent, TRUE);
    croft_test_do(ROOT, "printf first-agent >agent; echo DiskReserve=0 >etc/croft/croft.conf;"
                        "mkdir image; cd image; printf '[Image]\\nVersion=1\\n' >manifest;"
                        "seq 1000 >kernel; printf module >modules.cpio;"
                        "seq 30000 >disk.raw; truncate -s 5M disk.raw; seq 3000 >>disk.raw;"
                        "truncate -s 8M disk.raw;"
                        "tar cSf ../image.tar manifest kernel modules.cpio disk.raw");
    snapshotd_start();
}

void snapshotd_down(void)
{
    croft_test_bus_stop(&croft_test_snapshotd);
    croft_test_bus_down(&croft_test_bus);
}

static GVariant *call(GError **error, int fd, const char *method, const char *format, va_list *args)
{
    g_autoptr(GUnixFDList) fds = g_unix_fd_list_new();

    if (fd >= 0)
        g_unix_fd_list_append(fds, fd, NULL);

    g_autoptr(GVariant) reply = g_dbus_connection_call_with_unix_fd_list_sync(
        croft_test_bus.connection, BUS_NAME, "/org/croft/Snapshot1", BUS_NAME ".Manager", method,
        g_variant_new_parsed_va(format, args), NULL, G_DBUS_CALL_FLAGS_NONE, G_MAXINT, fds, NULL,
        NULL, error);
    if (reply == NULL || g_variant_n_children(reply) != 1)
        return g_steal_pointer(&reply);
    return g_variant_get_child_value(reply, 0);
}

GVariant *snapshotd_try(GError **error, int fd, const char *method, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    GVariant *reply = call(error, fd, method, format, &args);
    va_end(args);
    return reply;
}

GVariant *snapshotd_call(const char *method, const char *format, ...)
{
    g_autoptr(GError) error = NULL;
    va_list args;

    va_start(args, format);
    GVariant *reply = call(&error, -1, method, format, &args);
    va_end(args);
    ck_assert_msg(reply != NULL, "%s: %s", method, error != NULL ? error->message : "");
    return reply;
}

static const char *take_text(GVariant *taken, const char *field)
{
    g_autoptr(GVariant) item = taken;

    return g_intern_string(croft_vardict_text(item, field));
}

const char *snapshotd_import_image(const char *name, const char *file)
{
    g_autoptr(GError) error = NULL;
    croft_autofd int archive = croft_test_open(ROOT, file, O_RDONLY);
    GVariant *image = snapshotd_try(&error, archive, "ImportImage", "(%s, @h 0, @a{sv} {})", name);

    croft_assert_ok(image, error);
    return take_text(image, "id");
}

const char *snapshotd_create_disk(const char *holder, const char *parent, gint64 size)
{
    return take_text(snapshotd_call("CreateDisk", "(%s, %s, %x)", holder, parent, size), "id");
}

const char *snapshotd_create_memory(const char *holder, const char *parent)
{
    return take_text(snapshotd_call("CreateMemory", "(%s, %s)", holder, parent), "id");
}

const char *snapshotd_text(const char *id, const char *field)
{
    return take_text(snapshotd_call("Describe", "(%s,)", id), field);
}

const char *snapshotd_chain(const char *id)
{
    g_autoptr(GVariant) item = snapshotd_call("Describe", "(%s,)", id);
    g_autofree const char **chain = NULL;

    ck_assert(g_variant_lookup(item, "chain", "^a&s", &chain));

    g_autofree char *name = croft_test_chain_name(chain);
    return g_intern_string(name);
}

guint snapshotd_chain_length(const char *id)
{
    g_autoptr(GVariant) item = snapshotd_call("Describe", "(%s,)", id);
    g_autoptr(GVariant) chain = g_variant_lookup_value(item, "chain", NULL);

    return g_variant_n_children(chain);
}

void snapshotd_seal(const char *id)
{
    snapshotd_do("Seal", "(%s, @a{ss} {})", id);
}

guint snapshotd_count_items(void)
{
    g_autofree char *path = g_build_filename(ROOT, STORE, NULL);
    g_autoptr(GDir) store = g_dir_open(path, 0, NULL);
    const char *name;
    guint count = 0;

    while ((name = g_dir_read_name(store)) != NULL)
        count += croft_id_is_valid(name);
    return count;
}

void snapshotd_wait_for_items(guint count)
{
    while (snapshotd_count_items() > count)
        g_usleep(POLL_INTERVAL);
    ck_assert_uint_eq(snapshotd_count_items(), count);
}
