/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The switch is QEMU's own command. libvirt's disk snapshot would open the file and switch in one
 * call, and the records must change between the two.
 */
#include "machine/node/drive.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/vardict.h"
#include "machine/node/files.h"

/* croft-apparmor lets QEMU write to files of these names alone. */
#define FIRST_FILE "disk-0.qcow2"
#define LAYER_PREFIX "layer-"
#define DEVICE "/machine/peripheral/virtio-disk0"

static GStrv link_chain(CroftMachine *machine, const char **chain, GError **error)
{
    g_auto(GStrv) paths = g_new0(char *, g_strv_length((char **)chain) + 1);

    for (guint i = 0; chain[i] != NULL; i++) {
        g_autofree char *name =
            g_strdup_printf("disk-%u.%s", i, chain[i + 1] != NULL ? "qcow2" : "raw");

        if ((paths[i] = croft_machine_files_add(machine->id, chain[i], name, error)) == NULL) {
            while (i-- > 0)
                unlink(paths[i]);
            return NULL;
        }
    }
    return g_steal_pointer(&paths);
}

GStrv croft_drive_link(CroftMachine *machine, GError **error)
{
    g_autoptr(CroftStoreItem) disk = croft_item_ref(machine->disk);

    for (;;) {
        g_autoptr(GError) failure = NULL;
        GStrv paths = link_chain(machine, disk->chain, &failure);

        if (paths != NULL)
            return paths;

        /* A merge may have shortened the chain since it was described. */
        g_autoptr(CroftStoreItem) earlier = g_steal_pointer(&disk);
        if ((disk = croft_store_get(earlier->store, earlier->id, error)) == NULL)
            return NULL;
        if (g_strv_equal(disk->chain, earlier->chain)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
    }
}

gboolean croft_drive_may_switch(CroftMachine *machine)
{
    g_autofree char *path = croft_machine_files_folder(machine->id);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    gint64 files = 0, bytes = 0;

    for (const char *name; folder != NULL && (name = g_dir_read_name(folder)) != NULL;) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        struct stat info;

        if ((g_str_equal(name, FIRST_FILE) || g_str_has_prefix(name, LAYER_PREFIX)) &&
            stat(file, &info) == 0) {
            files++;
            bytes += info.st_blocks * S_BLKSIZE;
        }
    }
    return files <= CROFT_DRIVE_SWITCHES_MAX && bytes <= machine->size.disk;
}

static GVariant *command(CroftMachine *machine, const char *name, GVariant *arguments,
                         GError **error)
{
    return croft_hypervisor_monitor(machine->host->hypervisor, machine->id, name, arguments, -1,
                                    error);
}

gboolean croft_drive_open(CroftMachine *machine, CroftStoreItem *overlay, GError **error)
{
    g_autofree char *node = g_strconcat(LAYER_PREFIX, overlay->id, NULL);
    g_autofree char *name = g_strconcat(node, ".qcow2", NULL);
    g_autofree char *path = croft_machine_files_add(machine->id, overlay->chain[0], name, error);

    if (path == NULL)
        return FALSE;

    g_autoptr(GVariant) reply = command(
        machine, "blockdev-add",
        g_variant_new_parsed("{'driver': <'qcow2'>, 'node-name': <%s>, 'discard': <'unmap'>,"
                             " 'backing': <@mv nothing>,"
                             " 'file': <{'driver': <'file'>, 'filename': <%s>,"
                             "  'auto-read-only': <true>, 'discard': <'unmap'>}>}",
                             node, path),
        error);
    if (reply == NULL)
        unlink(path);
    return reply != NULL;
}

static char *get_written_node(CroftMachine *machine, GError **error)
{
    g_autoptr(GVariant) reply =
        command(machine, "qom-get",
                g_variant_new_parsed("{'path': <%s>, 'property': <'drive'>}", DEVICE), error);
    const char *node = reply != NULL ? croft_vardict_text(reply, "return") : NULL;

    if (reply != NULL && node == NULL)
        croft_fail(error, CROFT_ERROR_INTERNAL, "QEMU does not name its disk");
    return g_strdup(node);
}

gboolean croft_drive_switch(CroftMachine *machine, CroftStoreItem *overlay, GError **error)
{
    g_autofree char *wanted = g_strconcat(LAYER_PREFIX, overlay->id, NULL);
    g_autofree char *before = get_written_node(machine, error);
    g_autoptr(GError) failure = NULL;

    if (before == NULL || g_str_equal(before, wanted))
        return before != NULL;

    g_autoptr(GVariant) reply =
        command(machine, "blockdev-snapshot",
                g_variant_new_parsed("{'node': <%s>, 'overlay': <%s>}", before, wanted), &failure);
    /* A command is sent again if libvirt's daemon dies before it replies, and then it fails. */
    g_autofree char *after = reply == NULL ? get_written_node(machine, NULL) : NULL;
    if (reply != NULL || g_strcmp0(after, wanted) == 0)
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}
