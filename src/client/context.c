/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The Dockerfile goes under a name of our own, with an ignore file that lists only those two. So
 * the builder does not apply the user's rules a second time in its own way, and "COPY . ." gets
 * just what Docker's would.
 */
#include "client/context.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n.h>
#include <unistd.h>

#include "client/dockerignore.h"
#include "client/input.h"
#include "client/local.h"
#include "client/tar.h"
#include "common/file.h"

#define IGNORE_SUFFIX ".dockerignore"
#define OWN_IGNORE_FILE CROFT_CONTEXT_DOCKERFILE IGNORE_SUFFIX
#define OWN_RULES CROFT_CONTEXT_DOCKERFILE "\n" OWN_IGNORE_FILE "\n"

struct CroftContext {
    char *folder;
    GString *dockerfile;
    CroftDockerignore *rules;
};

typedef struct Entry Entry;

struct Entry {
    Entry *parent;
    const char *path; /* here */
    const char *name; /* in the archive */
    struct stat status;
    gboolean is_sent;
};

static char *find_dockerfile(const char *folder, GError **error)
{
    static const char *const names[] = {"Dockerfile", "dockerfile", "Containerfile"};

    for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = g_build_filename(folder, names[i], NULL);

        if (access(path, F_OK) == 0 || errno != ENOENT)
            return g_steal_pointer(&path);
    }

    g_autofree char *quoted = croft_quote(folder);
    croft_fail(error, CROFT_ERROR_NOT_FOUND, _("There is no Dockerfile in %s: name one with -f"),
               quoted);
    return NULL;
}

static GString *read_dockerfile(const char *path, GError **error)
{
    g_autofree char *quoted = croft_quote(path);
    GString *text = g_str_equal(path, "-")
                        ? croft_fd_read(STDIN_FILENO, CROFT_DOCKERFILE_BYTES_MAX, FALSE)
                        : croft_file_read(path, 0, CROFT_DOCKERFILE_BYTES_MAX);

    if (text == NULL && errno == EFBIG)
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("%s holds more than %zu bytes"), quoted,
                   (size_t)CROFT_DOCKERFILE_BYTES_MAX);
    else if (text == NULL)
        croft_local_fail(error, _("Cannot read"), path);
    return text;
}

/* One that is there but cannot be read, even a broken link, must not pass for none. */
static gboolean is_missing(const char *path)
{
    return lstat(path, &(struct stat){0}) < 0 && errno == ENOENT;
}

static CroftDockerignore *read_rules(const char *folder, const char *dockerfile, GError **error)
{
    g_autofree char *own = g_strconcat(dockerfile, IGNORE_SUFFIX, NULL);
    g_autofree char *shared = g_build_filename(folder, IGNORE_SUFFIX, NULL);
    const char *path = g_str_equal(dockerfile, "-") || is_missing(own) ? shared : own;
    g_autofree char *text = is_missing(path)
                                ? g_strdup("")
                                : croft_input_read_file(path, CROFT_DOCKERIGNORE_BYTES_MAX, error);

    if (text == NULL)
        return NULL;

    g_autofree char *quoted = croft_quote(path);
    CroftDockerignore *rules = croft_dockerignore_parse(text, error);
    if (rules == NULL)
        g_prefix_error(error, "%s, ", quoted);
    return rules;
}

CroftContext *croft_context_open(const char *folder, const char *dockerfile, GError **error)
{
    croft_autofd int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0) {
        croft_local_fail(error, _("Cannot read"), folder);
        return NULL;
    }

    g_autofree char *path =
        dockerfile != NULL ? g_strdup(dockerfile) : find_dockerfile(folder, error);
    g_autoptr(GString) text = path != NULL ? read_dockerfile(path, error) : NULL;
    CroftDockerignore *rules = text != NULL ? read_rules(folder, path, error) : NULL;
    if (rules == NULL)
        return NULL;
    return g_memdup2(&(CroftContext){g_strdup(folder), g_steal_pointer(&text), rules},
                     sizeof(CroftContext));
}

void croft_context_free(CroftContext *context)
{
    g_free(context->folder);
    g_string_free(context->dockerfile, TRUE);
    croft_dockerignore_free(context->rules);
    g_free(context);
}

/* An ignored folder is sent only once something in it is. */
static gboolean send_entry(CroftTarWriter *tar, Entry *entry, GError **error)
{
    if (entry->is_sent)
        return TRUE;
    entry->is_sent = TRUE;
    return send_entry(tar, entry->parent, error) &&
           croft_tar_writer_add_path(tar, entry->name, entry->path, &entry->status, error);
}

static int compare_names(gconstpointer a, gconstpointer b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* NULL with errno. */
static GPtrArray *list_names(const char *path)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    DIR *folder = opendir(path);

    if (folder == NULL)
        return NULL;
    for (const struct dirent *each; (errno = 0, each = readdir(folder)) != NULL;) {
        if (!g_str_equal(each->d_name, ".") && !g_str_equal(each->d_name, ".."))
            g_ptr_array_add(names, g_strdup(each->d_name));
    }

    int cause = errno;
    closedir(folder);
    g_ptr_array_sort(names, compare_names);
    errno = cause;
    return cause == 0 ? g_steal_pointer(&names) : NULL;
}

/* PATH_MAX bounds the depth. */
static gboolean send_contents(CroftTarWriter *tar, Entry *folder,
                              const CroftDockerignoreFolder *rules, GError **error)
{
    g_autoptr(GPtrArray) names = list_names(folder->path);

    /* As in Docker, an ignored folder is no error just because a "!" might match in it. */
    if (names == NULL)
        return (errno == EACCES && !folder->is_sent) ||
               croft_local_fail(error, _("Cannot read"), folder->path);
    for (guint i = 0; i < names->len; i++) {
        g_autoptr(CroftDockerignoreFolder) below = NULL;
        gboolean is_excluded = croft_dockerignore_excludes(rules, names->pdata[i], &below);
        g_autofree char *path = g_build_filename(folder->path, names->pdata[i], NULL);
        g_autofree char *name = g_build_filename(folder->name, names->pdata[i], NULL);
        Entry entry = {folder, path, name};

        if (below == NULL || g_str_equal(name, CROFT_CONTEXT_DOCKERFILE) ||
            g_str_equal(name, OWN_IGNORE_FILE))
            continue;
        if (lstat(path, &entry.status) < 0 && !is_excluded)
            return croft_local_fail(error, _("Cannot read"), path);
        if ((!is_excluded && !send_entry(tar, &entry, error)) ||
            (S_ISDIR(entry.status.st_mode) && !send_contents(tar, &entry, below, error)))
            return FALSE;
    }
    return TRUE;
}

gboolean croft_context_send(const CroftContext *context, CroftHttp *http, GError **error)
{
    g_autoptr(CroftDockerignoreFolder) rules = croft_dockerignore_top(context->rules);
    g_autoptr(CroftTarWriter) tar = croft_tar_writer_new(http, error);
    Entry top = {NULL, context->folder, "", .is_sent = TRUE};

    /* The Dockerfile is last, so that nothing can be built from a part of the context. */
    return tar != NULL && send_contents(tar, &top, rules, error) &&
           croft_tar_writer_add_bytes(tar, OWN_IGNORE_FILE, OWN_RULES, strlen(OWN_RULES), error) &&
           croft_tar_writer_add_bytes(tar, CROFT_CONTEXT_DOCKERFILE, context->dockerfile->str,
                                      context->dockerfile->len, error) &&
           croft_tar_writer_close(tar, error);
}
