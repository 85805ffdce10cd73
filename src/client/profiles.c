/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/profiles.h"

#include <fcntl.h>
#include <glib/gi18n.h>
#include <sys/file.h>
#include <unistd.h>

#include "client/input.h"
#include "client/local.h"
#include "common/file.h"

#define FORMAT_VERSION 1
#define FILE_BYTES_MAX (16 * 1024 * 1024)
#define HEAD "Croft"
#define GROUP_PREFIX "Profile "

struct CroftProfiles {
    GKeyFile *file;
    char *default_name;
    int lock;
};

char *croft_profiles_path(const char *name)
{
    return g_build_filename(g_get_user_config_dir(), "croft", name, NULL);
}

int croft_profiles_lock_folder(GError **error)
{
    g_autofree char *folder = croft_profiles_path(NULL);
    croft_autofd int fd = g_mkdir_with_parents(folder, 0700) == 0
                              ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                              : -1;

    if (fd < 0) {
        croft_local_fail(error, _("Cannot write"), folder);
        return -1;
    }
    /* NFS cannot lock a folder; each file is still replaced whole. */
    flock(fd, LOCK_EX);
    return g_steal_fd(&fd);
}

static gboolean read_file(CroftProfiles *profiles, const char *path, GError **error)
{
    g_autofree char *text = croft_input_read_file(path, FILE_BYTES_MAX, error);

    if (text == NULL)
        return FALSE;

    /* GLib's own message would quote the line, which may be a key. */
    int version =
        g_key_file_load_from_data(profiles->file, text, -1, G_KEY_FILE_KEEP_COMMENTS, NULL)
            ? g_key_file_get_integer(profiles->file, HEAD, "Version", NULL)
            : 0;
    if (version > FORMAT_VERSION)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("%s was written by a newer croft: upgrade this one"), path);
    if (version < 1)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("%s is damaged: remove it, and log in again"), path);
    profiles->default_name = g_key_file_get_string(profiles->file, HEAD, "Default", NULL);
    return TRUE;
}

CroftProfiles *croft_profiles_load(GError **error)
{
    g_autoptr(CroftProfiles) profiles = g_new0(CroftProfiles, 1);
    g_autofree char *path = croft_profiles_path("profiles");

    profiles->file = g_key_file_new();
    profiles->lock = -1;
    /* A home that cannot be entered, as after setpriv, counts as having no profiles. */
    if (access(path, F_OK) < 0)
        g_key_file_set_integer(profiles->file, HEAD, "Version", FORMAT_VERSION);
    else if (!read_file(profiles, path, error))
        return NULL;
    return g_steal_pointer(&profiles);
}

CroftProfiles *croft_profiles_edit(GError **error)
{
    croft_autofd int lock = croft_profiles_lock_folder(error);
    CroftProfiles *profiles = lock >= 0 ? croft_profiles_load(error) : NULL;

    if (profiles != NULL)
        profiles->lock = g_steal_fd(&lock);
    return profiles;
}

gboolean croft_profiles_save(CroftProfiles *profiles, GError **error)
{
    g_autofree char *path = croft_profiles_path("profiles");

    g_key_file_set_string(profiles->file, HEAD, "Default", croft_profiles_default(profiles));

    g_autofree char *text = g_key_file_to_data(profiles->file, NULL, NULL);
    return croft_local_write_private(path, text, error);
}

void croft_profiles_free(CroftProfiles *profiles)
{
    g_key_file_unref(profiles->file);
    g_free(profiles->default_name);
    croft_fd_clear(&profiles->lock);
    g_free(profiles);
}

gboolean croft_profiles_check_name(const char *name, GError **error)
{
    g_autofree char *quoted = croft_quote(name);

    return (g_ascii_isalnum(*name) && strlen(name) <= CROFT_PROFILE_NAME_MAX &&
            name[strspn(name, G_CSET_a_2_z G_CSET_DIGITS ".-_")] == '\0') ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("%s cannot name a profile: use up to %d lower-case letters, digits, dots, "
                        "dashes and underscores"),
                      quoted, CROFT_PROFILE_NAME_MAX);
}

char **croft_profiles_names(const CroftProfiles *profiles)
{
    g_auto(GStrv) groups = g_key_file_get_groups(profiles->file, NULL);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();

    g_strv_builder_add(names, CROFT_PROFILE_LOCAL);
    for (char **group = groups; *group != NULL; group++) {
        if (g_str_has_prefix(*group, GROUP_PREFIX))
            g_strv_builder_add(names, *group + strlen(GROUP_PREFIX));
    }
    return g_strv_builder_end(names);
}

const char *croft_profiles_default(const CroftProfiles *profiles)
{
    return profiles->default_name != NULL ? profiles->default_name : CROFT_PROFILE_LOCAL;
}

static char *get_field(const CroftProfiles *profiles, const char *name, const char *field)
{
    g_autofree char *group = g_strconcat(GROUP_PREFIX, name, NULL);

    return g_key_file_get_string(profiles->file, group, field, NULL);
}

char *croft_profiles_find(const CroftProfiles *profiles, const char *url)
{
    g_auto(GStrv) names = croft_profiles_names(profiles);
    const char *found = NULL;

    for (char **name = names; *name != NULL; name++) {
        g_autofree char *its = get_field(profiles, *name, "URL");

        if (g_strcmp0(its, url) == 0 &&
            (found == NULL || g_str_equal(*name, croft_profiles_default(profiles))))
            found = *name;
    }
    return g_strdup(found);
}

static gboolean fail_unknown(const char *name, GError **error)
{
    g_autofree char *quoted = croft_quote(name);

    return croft_fail(error, CROFT_ERROR_NOT_FOUND,
                      _("There is no profile %s: croft profile list shows them"), quoted);
}

CroftEndpoint *croft_profiles_get(const CroftProfiles *profiles, const char *name, GError **error)
{
    g_autoptr(CroftEndpoint) endpoint = NULL;

    if (g_str_equal(name, CROFT_PROFILE_LOCAL)) {
        endpoint = g_new0(CroftEndpoint, 1);
        endpoint->profile = g_strdup(name);
        return g_steal_pointer(&endpoint);
    }

    g_autofree char *url = get_field(profiles, name, "URL");
    g_autofree char *key = get_field(profiles, name, "Key");
    g_autofree char *insecure = get_field(profiles, name, "InsecureHTTP");
    if (url == NULL) {
        fail_unknown(name, error);
        return NULL;
    }
    if (!croft_profiles_check_name(name, error) ||
        (endpoint = croft_endpoint_new(url, error)) == NULL ||
        !croft_endpoint_set_key(endpoint, key != NULL ? key : "", error)) {
        g_prefix_error(error, _("A profile is damaged, so log in again. "));
        return NULL;
    }
    endpoint->profile = g_strdup(name);
    endpoint->ca = get_field(profiles, name, "CA");
    endpoint->allows_cleartext = g_strcmp0(insecure, "true") == 0;
    return g_steal_pointer(&endpoint);
}

void croft_profiles_put(CroftProfiles *profiles, const CroftEndpoint *endpoint)
{
    g_autofree char *group = g_strconcat(GROUP_PREFIX, endpoint->profile, NULL);

    g_key_file_remove_group(profiles->file, group, NULL);
    g_key_file_set_string(profiles->file, group, "URL", endpoint->url);
    g_key_file_set_string(profiles->file, group, "Key", endpoint->key);
    if (endpoint->ca != NULL)
        g_key_file_set_string(profiles->file, group, "CA", endpoint->ca);
    if (endpoint->allows_cleartext)
        g_key_file_set_boolean(profiles->file, group, "InsecureHTTP", TRUE);
}

gboolean croft_profiles_set_default(CroftProfiles *profiles, const char *name, GError **error)
{
    g_autoptr(CroftEndpoint) endpoint = croft_profiles_get(profiles, name, error);

    if (endpoint == NULL)
        return FALSE;
    g_free(profiles->default_name);
    profiles->default_name = g_steal_pointer(&endpoint->profile);
    return TRUE;
}

gboolean croft_profiles_remove(CroftProfiles *profiles, const char *name, GError **error)
{
    g_autofree char *group = g_strconcat(GROUP_PREFIX, name, NULL);

    if (!g_key_file_remove_group(profiles->file, group, NULL))
        return fail_unknown(name, error);
    if (g_strcmp0(profiles->default_name, name) == 0)
        g_clear_pointer(&profiles->default_name, g_free);
    return TRUE;
}
