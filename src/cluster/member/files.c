/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "cluster/member/files.h"

#include <glib/gi18n.h>
#include <glib/gstdio.h>

#include "cluster/member/certificate.h"
#include "common/file.h"
#include "common/json.h"
#include "common/names.h"

#define ID_FILE "id"

static char *find(const char *file)
{
    return croft_path(CROFT_CLUSTER_DIR "/%s", file);
}

static gboolean sync_parent(const char *path, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);

    return croft_file_sync(parent, error);
}

char *croft_cluster_file_read(const char *file, GError **error)
{
    g_autofree char *path = find(file);
    char *text = NULL;

    return g_file_get_contents(path, &text, NULL, error) ? text : NULL;
}

gboolean croft_cluster_file_exists(const char *file)
{
    g_autofree char *path = find(file);

    return g_file_test(path, G_FILE_TEST_EXISTS);
}

gboolean croft_cluster_file_write(const char *file, const char *text, GError **error)
{
    g_autofree char *path = find(file), *parent = g_path_get_dirname(path);

    if (g_mkdir_with_parents(parent, 0700) < 0)
        return croft_fail_errno(error, _("Cannot make %s"), parent);
    return g_file_set_contents_full(
        path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600, error);
}

gboolean croft_cluster_file_rename(const char *file, const char *to, GError **error)
{
    g_autofree char *old = find(file), *new = find(to);

    if (g_rename(old, new) < 0)
        return croft_fail_errno(error, _("Cannot write %s"), new);
    return sync_parent(new, error);
}

gboolean croft_cluster_file_remove(const char *file, GError **error)
{
    g_autofree char *path = find(file);

    return !croft_cluster_file_exists(file) ||
           (croft_file_remove_tree(path, error) && sync_parent(path, error));
}

gboolean croft_cluster_files_save(const CroftMembership *membership, GError **error)
{
    g_autofree char *json = croft_json_format(croft_membership_describe(membership));

    return croft_cluster_file_write(CROFT_MEMBERSHIP_FILE, json, error);
}

gboolean croft_cluster_files_renew(const CroftMembership *membership, gboolean *is_renewed,
                                   GError **error)
{
    g_autofree char *old = croft_cluster_file_read(CROFT_IDENTITY_FILE, NULL);

    if (old != NULL && croft_certificate_lasts(old, CROFT_IDENTITY_RENEWAL))
        return TRUE;

    g_autofree char *authority = croft_cluster_file_read(CROFT_AUTHORITY_FILE, error);
    g_autofree char *key =
        authority != NULL ? croft_cluster_file_read(CROFT_AUTHORITY_KEY_FILE, error) : NULL;
    g_autofree char *new = key != NULL ? croft_identity_make(authority, key, membership->name,
                                                             membership->address, error)
                                       : NULL;
    if (new == NULL || !croft_cluster_file_write(CROFT_IDENTITY_FILE, new, error))
        return FALSE;
    if (old != NULL)
        g_message("This host's certificate was renewed");
    if (is_renewed != NULL)
        *is_renewed = TRUE;
    return TRUE;
}

char *croft_cluster_files_obtain_id(GError **error)
{
    g_autofree char *id = croft_id_new();

    if (!croft_cluster_file_exists(ID_FILE) && !croft_cluster_file_write(ID_FILE, id, error))
        return NULL;
    return croft_cluster_file_read(ID_FILE, error);
}

gboolean croft_cluster_files_remove_id(GError **error)
{
    return croft_cluster_file_remove(ID_FILE, error);
}

gboolean croft_cluster_files_remove_keys(GError **error)
{
    return croft_cluster_file_remove(CROFT_IDENTITY_FILE, error) &&
           croft_cluster_file_remove(CROFT_AUTHORITY_KEY_FILE, error) &&
           croft_cluster_file_remove(CROFT_AUTHORITY_FILE, error) &&
           croft_cluster_file_remove(CROFT_ETCD_IDENTITY_FILE, error) &&
           croft_cluster_file_remove(CROFT_ETCD_AUTHORITY_FILE, error);
}
