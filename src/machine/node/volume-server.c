/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/volume-server.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "channel/volume.h"
#include "common/file.h"
#include "common/names.h"
#include "common/paths.h"
#include "machine/node/capacity.h"
#include "machine/node/systemd.h"
#include "machine/records/volumes.h"

#define USER "croft-volume"
#define PASSWD_BYTES 4096
#define START_TIMEOUT (20 * G_TIME_SPAN_SECOND)
/* After a crash the server counts the volume's files before it answers. */
#define ANSWER_TIMEOUT (300 * G_TIME_SPAN_SECOND)
#define START_POLL (2 * G_TIME_SPAN_MILLISECOND)
/* A server that was leaving when it was told to start takes its socket with it. */
#define START_AGAIN_AFTER (250 * G_TIME_SPAN_MILLISECOND)
#define STOP_POLL (10 * G_TIME_SPAN_MILLISECOND)

/* So that a start that saw no move comes before the stop of that move. */
static GRWLock starting;

char *croft_volume_folder_get_path(const char *id)
{
    return croft_path(CROFT_STATE_DIR "/volumes/%s", id);
}

static char *unit_of(const char *id)
{
    return g_strdup_printf("croft-volume@%s.service", id);
}

gboolean croft_volume_folder_create(const char *id, GError **error)
{
    g_autofree char *folder = croft_volume_folder_get_path(id),
                    *parent = croft_volume_folder_get_path("");
    struct passwd user, *found = NULL;
    char strings[PASSWD_BYTES];

    getpwnam_r(USER, &user, strings, sizeof strings, &found);
    if (found == NULL)
        return croft_fail(error, CROFT_ERROR_INTERNAL, "There is no user " USER);
    /* A backup from before volumes lacks the parent. */
    if (g_mkdir_with_parents(folder, 0700) < 0 || chown(folder, user.pw_uid, user.pw_gid) < 0)
        return croft_fail_errno(error, "Cannot make %s", folder);
    return croft_file_sync(folder, error) && croft_file_sync(parent, error);
}

gboolean croft_volume_mark_saved(const char *id, const char *sandbox, gboolean is_saved,
                                 GError **error)
{
    g_autofree char *folder = croft_volume_folder_get_path(id);
    g_autofree char *mark = g_strconcat(folder, "/", sandbox, CROFT_VOLUME_SAVED_SUFFIX, NULL);

    /* The folder is the server's, so nothing in it is opened. */
    if (is_saved)
        return mknod(mark, S_IFREG | 0600, 0) == 0 || errno == EEXIST ||
               croft_fail_errno(error, "Cannot make %s", mark);
    if (unlink(mark) == 0)
        return croft_file_sync(folder, error);
    return errno == ENOENT || croft_fail_errno(error, "Cannot remove %s", mark);
}

GStrv croft_volume_list_saved(const char *id)
{
    g_autofree char *path = croft_volume_folder_get_path(id);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    g_autoptr(GStrvBuilder) ids = g_strv_builder_new();

    for (const char *name; folder != NULL && (name = g_dir_read_name(folder)) != NULL;) {
        g_autofree char *sandbox = g_strndup(name, CROFT_ID_LENGTH);

        if (croft_id_is_valid(sandbox) &&
            g_str_equal(name + CROFT_ID_LENGTH, CROFT_VOLUME_SAVED_SUFFIX))
            g_strv_builder_add(ids, sandbox);
    }
    return g_strv_builder_end(ids);
}

gboolean croft_volume_server_stop(CroftHost *host, const char *id, GError **error)
{
    g_autofree char *unit = unit_of(id);
    CroftUnitState state = CROFT_UNIT_CHANGING;

    g_rw_lock_writer_lock(&starting);
    g_rw_lock_writer_unlock(&starting);
    if (!croft_unit_stop(host, unit, error))
        return FALSE;
    while (croft_unit_get_state(host, unit, &state, error)) {
        if (state != CROFT_UNIT_CHANGING)
            return TRUE;
        g_usleep(STOP_POLL);
    }
    return FALSE;
}

gboolean croft_volume_servers_stop(CroftHost *host, GError **error)
{
    g_autofree char *sockets = croft_path(CROFT_RUN_DIR "/volumes");
    g_autoptr(GDir) folder = g_dir_open(sockets, 0, NULL);

    for (const char *name; folder != NULL && (name = g_dir_read_name(folder)) != NULL;) {
        g_autofree char *id = g_strndup(name, strcspn(name, "."));

        if (!croft_volume_server_stop(host, id, error))
            return FALSE;
    }
    return TRUE;
}

gboolean croft_volume_folder_remove(CroftHost *host, const char *id, GError **error)
{
    g_autofree char *folder = croft_volume_folder_get_path(id),
                    *parent = croft_volume_folder_get_path("");

    return croft_volume_server_stop(host, id, error) && croft_file_remove_tree(folder, error) &&
           croft_file_sync(parent, error);
}

gboolean croft_volume_check_settled(CroftHost *host, const char *id, GError **error)
{
    return croft_records_volume_is_here(host, id) ||
           croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                      _("The volume is moving to another host: try again"));
}

static gboolean start(CroftHost *host, const char *id, GError **error)
{
    g_autofree char *folder = croft_volume_folder_get_path(id), *unit = unit_of(id);
    G_GNUC_UNUSED g_autoptr(GRWLockReaderLocker) locker = g_rw_lock_reader_locker_new(&starting);

    if (!croft_volume_check_settled(host, id, error))
        return FALSE;
    if (!g_file_test(folder, G_FILE_TEST_IS_DIR))
        return croft_fail(error, CROFT_ERROR_INTERNAL,
                          _("The volume's files are missing from %s: restore them from a backup"),
                          folder);
    /* Its unit is ordered as a link's is, so it cannot start while sandboxes are being saved. */
    return croft_capacity_check_no_shutdown(host, error) && croft_unit_start(host, unit, error);
}

int croft_volume_server_open(CroftHost *host, const char *id, const GByteArray *request,
                             int passed_fd, GError **error)
{
    g_autofree char *socket = croft_path(CROFT_RUN_DIR "/volumes/%s.sock", id);
    gint64 began = g_get_monotonic_time(), start_at = began;

    for (;;) {
        g_autoptr(GError) failure = NULL;
        int stream =
            croft_stream_open(socket, request, passed_fd, began + ANSWER_TIMEOUT, &failure);
        gint64 now = g_get_monotonic_time();

        if (stream >= 0)
            return stream;
        if (failure->code != CROFT_ERROR_UNAVAILABLE && failure->code != CROFT_ERROR_INTERRUPTED) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return -1;
        }
        if (now - began >= START_TIMEOUT) {
            croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                       _("The volume does not answer: see \"journalctl -u croft-volume@%s\""), id);
            return -1;
        }
        if (now >= start_at) {
            if (!start(host, id, error))
                return -1;
            start_at = now + START_AGAIN_AFTER;
        }
        g_usleep(START_POLL);
    }
}
