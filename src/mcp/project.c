/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "mcp/project.h"

#include <glib/gi18n.h>
#include <glib/gstdio.h>
#include <stdio.h>

#include "client/input.h"
#include "client/local.h"
#include "client/tar.h"

#define LEFT_OUT_MAX 50
#define CONFIG_BYTES_MAX (1 << 20)
#define CONFIG_PATH "(^|/)\\.git/(modules/.+/)?config$"
/* The user and password of an HTTP remote, and the header in which a CI system leaves its token. */
#define CREDENTIALS "(?<=://)(?<!ssh://)[^/@\\s]+@|^[ \\t]*extraheader[ \\t]*=.*$"

struct CroftProject {
    char *folder;
    GHashTable *ignored; /* these three hold paths below the folder */
    GPtrArray *left_out;
    GPtrArray *configs;
};

void croft_project_free(CroftProject *project)
{
    g_free(project->folder);
    g_hash_table_unref(project->ignored);
    g_ptr_array_unref(project->left_out);
    g_ptr_array_unref(project->configs);
    g_free(project);
}

static gboolean has_repository(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, ".git", NULL);

    return g_file_test(path, G_FILE_TEST_EXISTS);
}

static gboolean is_in_repository(const char *folder)
{
    g_autofree char *path = g_strdup(folder);

    for (char *slash; !has_repository(path); *slash = '\0') {
        if ((slash = strrchr(path, '/')) == NULL || slash == path)
            return FALSE;
    }
    return TRUE;
}

/* @repository is NULL for the one that git finds. Returns the paths, one to a line. */
static char *run_git(const char *folder, const char *repository, GError **error)
{
    /* A repository's settings may name a monitor for git to run. */
    const char *argv[] = {"git",
                          "-c",
                          "core.fsmonitor=",
                          "-c",
                          "core.quotePath=false",
                          "ls-files",
                          "--others",
                          "--ignored",
                          "--directory",
                          "--exclude-standard",
                          "--exclude=.env",
                          "--exclude=.env.*",
                          NULL};
    g_auto(GStrv) env = g_environ_unsetenv(g_get_environ(), "GIT_INDEX_FILE");
    g_autofree char *out = NULL, *err = NULL;
    g_autoptr(GError) cause = NULL;
    int status;

    env = g_environ_unsetenv(g_environ_unsetenv(env, "GIT_DIR"), "GIT_WORK_TREE");
    if (repository != NULL)
        env = g_environ_setenv(g_environ_setenv(env, "GIT_DIR", repository, TRUE), "GIT_WORK_TREE",
                               folder, TRUE);
    if (g_spawn_sync(folder, (char **)argv, env, G_SPAWN_SEARCH_PATH, NULL, NULL, &out, &err,
                     &status, &cause) &&
        status == 0)
        return g_steal_pointer(&out);
    croft_fail(error, CROFT_ERROR_INTERNAL,
               _("git must be installed, and say what it ignores, before anything is copied: %s"),
               cause != NULL ? cause->message : g_strchomp(err));
    return NULL;
}

/* git reads .gitignore files only in a repository, so it is given a minimal temporary one. */
static char *run_git_without_repository(const char *folder, GError **error)
{
    g_autofree char *empty = g_dir_make_tmp("croft-XXXXXX", error);

    if (empty == NULL)
        return NULL;

    g_autofree char *head = g_build_filename(empty, "HEAD", NULL);
    g_autofree char *objects = g_build_filename(empty, "objects", NULL);
    g_autofree char *refs = g_build_filename(empty, "refs", NULL);
    char *out = NULL;

    if (g_mkdir(objects, S_IRWXU) < 0 || g_mkdir(refs, S_IRWXU) < 0)
        croft_local_fail(error, _("Cannot write"), empty);
    else if (croft_local_write_private(head, "ref: refs/heads/main\n", error))
        out = run_git(folder, empty, error);
    for (char **path = (char *[]){head, objects, refs, empty, NULL}; *path != NULL; path++)
        (void)g_remove(*path);
    return out;
}

/* @below is a path in the project, or "". */
static gboolean add_ignored(CroftProject *project, const char *below, GError **error)
{
    g_autofree char *folder = g_build_filename(project->folder, below, NULL);
    g_autofree char *out = is_in_repository(folder) ? run_git(folder, NULL, error)
                                                    : run_git_without_repository(folder, error);

    if (out == NULL)
        return FALSE;
    for (char *rest = out, *line; (line = strsep(&rest, "\n")) != NULL && *line != '\0';) {
        /* A name with a control character, a quote or a backslash is written as in C. */
        g_autofree char *inner = *line == '"' ? g_strndup(line + 1, strlen(line) - 2) : NULL;
        g_autofree char *path = inner != NULL ? g_strcompress(inner) : g_strdup(line);

        if (g_str_has_suffix(path, "/"))
            path[strlen(path) - 1] = '\0';
        g_hash_table_add(project->ignored, g_build_filename(below, path, NULL));
    }
    return TRUE;
}

CroftProject *croft_project_open(const char *folder, GError **error)
{
    g_autoptr(CroftProject) project = g_new(CroftProject, 1);

    *project = (CroftProject){
        g_strdup(folder), g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        g_ptr_array_new_with_free_func(g_free), g_ptr_array_new_with_free_func(g_free)};
    if (!add_ignored(project, "", error))
        return NULL;
    if (!g_hash_table_contains(project->ignored, "."))
        return g_steal_pointer(&project);
    croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
               _("git ignores that whole folder: hand over another, or copy it with croft cp"));
    return NULL;
}

static gboolean filter_entry(const char *relative, gboolean is_folder, gboolean *leaves_out,
                             gpointer data, GError **error)
{
    CroftProject *project = data;
    g_autofree char *path = g_build_filename(project->folder, relative, NULL);
    g_autofree char *text = g_utf8_make_valid(relative, -1);

    *leaves_out = g_hash_table_contains(project->ignored, relative);
    if (*leaves_out) {
        if (project->left_out->len < LEFT_OUT_MAX)
            g_ptr_array_add(project->left_out, g_steal_pointer(&text));
    } else if (is_folder) {
        /* git does not look into a submodule, or any other repository inside its own. */
        return !has_repository(path) || add_ignored(project, relative, error);
    } else if (g_str_has_suffix(text, "/config") && g_regex_match_simple(CONFIG_PATH, text, 0, 0) &&
               !g_file_test(path, G_FILE_TEST_IS_SYMLINK)) {
        g_ptr_array_add(project->configs, g_strdup(relative));
        *leaves_out = TRUE;
    }
    return TRUE;
}

static gboolean upload_config(const char *from, const char *sandbox, const char *to, GError **error)
{
    g_autoptr(GRegex) credentials =
        g_regex_new(CREDENTIALS, G_REGEX_CASELESS | G_REGEX_MULTILINE, 0, NULL);
    g_autofree char *text = croft_input_read_file(from, CONFIG_BYTES_MAX, error);
    g_autofree char *clean =
        text != NULL ? g_regex_replace_literal(credentials, text, -1, 0, "", 0, error) : NULL;
    g_autoptr(GString) query = g_string_new(NULL);

    if (clean == NULL)
        return FALSE;
    croft_query_add(query, "path", to);

    g_autoptr(CroftHttp) http =
        croft_http_begin(&(CroftTarget){"PUT", "sandboxes", sandbox, "files", query},
                         (gint64)strlen(clean), NULL, error);
    return http != NULL && croft_http_write(http, clean, strlen(clean), error) &&
           croft_http_finish(http, error);
}

gboolean croft_project_upload(CroftProject *project, const char *sandbox, const char *to,
                              GError **error)
{
    g_autoptr(GString) query = g_string_new(NULL);

    croft_query_add(query, "path", to);
    if (!croft_tar_upload_filtered(&(CroftTarget){"PUT", "sandboxes", sandbox, "archive", query},
                                   project->folder, filter_entry, project, error))
        return FALSE;
    for (guint i = 0; i < project->configs->len; i++) {
        g_autofree char *here = g_build_filename(project->folder, project->configs->pdata[i], NULL);
        g_autofree char *there = g_build_filename(to, project->configs->pdata[i], NULL);

        if (!upload_config(here, sandbox, there, error))
            return FALSE;
    }
    return TRUE;
}

GVariant *croft_project_list_left_out(const CroftProject *project)
{
    return g_variant_new_strv((const char *const *)project->left_out->pdata,
                              project->left_out->len);
}
