/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <sys/stat.h>

#include "client/local.h"
#include "client/tar.h"
#include "client/transfer.h"
#include "croft/output.h"
#include "croft/progress.h"
#include "croft/verbs.h"

/* From this many bytes that may be holes, a file goes as a tar, which leaves them out. */
#define SPARSE_BYTES_MIN (16 * 1024 * 1024)
#define STAT_BLOCK_BYTES 512

typedef enum {
    KIND_MISSING,
    KIND_FILE,
    KIND_FOLDER,
} Kind;

typedef struct {
    Kind kind;
    gint64 size;
    mode_t mode;
} Remote;

/* A sandbox or a volume. */
typedef struct {
    const char *collection;
    const char *name;
} Side;

static char *user;
static gboolean recursive;

static const GOptionEntry flags[] = {
    {"user", 'u', 0, G_OPTION_ARG_FILENAME, &user, N_("Act as this user in the sandbox"), "USER"},
    /* Accepts scp's -r. Folders are copied anyway. */
    {"recursive", 'r', G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &recursive},
    {NULL},
};

static GString *query_for(const char *path)
{
    GString *query = g_string_new(NULL);

    croft_query_add(query, "path", path);
    croft_query_add(query, "user", user);
    return query;
}

static gboolean stat_remote(const Side *side, const char *path, Remote *remote, GError **error)
{
    g_autoptr(GString) query = query_for(path);
    g_autoptr(GVariant) status = croft_http_call(
        &(CroftTarget){"GET", side->collection, side->name, "files/stat", query}, NULL, error);

    *remote = (Remote){KIND_MISSING};
    if (status == NULL)
        return FALSE;
    remote->kind =
        g_str_equal(croft_output_text(status, "type"), "directory") ? KIND_FOLDER : KIND_FILE;
    remote->mode = g_ascii_strtoull(croft_output_text(status, "mode"), NULL, 8);
    g_variant_lookup(status, "size", "x", &remote->size);
    return TRUE;
}

/* If it is the sandbox or the volume that is missing, the next request says so. */
static gboolean stat_remote_if_exists(const Side *side, const char *path, Remote *remote,
                                      GError **error)
{
    g_autoptr(GError) cause = NULL;

    if (stat_remote(side, path, remote, &cause) ||
        g_error_matches(cause, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&cause));
    return FALSE;
}

/* As cp does: into a folder under the source's own name, or else to the name given. */
static char *choose_destination(const char *source, const char *destination, gboolean is_folder)
{
    g_autofree char *name = g_path_get_basename(source);

    if ((!is_folder && !g_str_has_suffix(destination, "/")) ||
        g_strv_contains((const char *[]){".", "..", "/", NULL}, name))
        return g_strdup(destination);
    return g_build_filename(destination, name, NULL);
}

static gboolean send_as_tar(const Side *side, const char *source, const char *folder,
                            const char *name, GError **error)
{
    g_autoptr(GString) query = query_for(folder);

    return croft_tar_upload(&(CroftTarget){"PUT", side->collection, side->name, "archive", query},
                            source, name, error);
}

static gboolean send_file(const Side *side, const char *source, const struct stat *local,
                          const char *path, const Remote *old, GError **error)
{
    g_autoptr(GString) query = query_for(path);

    /* Only a new file: a tar would replace an old one's mode, or a link to it. */
    if (old->kind == KIND_MISSING && S_ISREG(local->st_mode) &&
        local->st_size - local->st_blocks * STAT_BLOCK_BYTES >= SPARSE_BYTES_MIN) {
        g_autofree char *folder = g_path_get_dirname(path);
        g_autofree char *name = g_path_get_basename(path);
        return send_as_tar(side, source, folder, name, error);
    }
    if (old->kind == KIND_MISSING && S_ISREG(local->st_mode))
        g_string_append_printf(query, "&mode=%o", local->st_mode & ACCESSPERMS);

    g_autoptr(GVariant) answer = croft_upload_file(
        &(CroftTarget){"PUT", side->collection, side->name, "files", query}, source, error);
    return answer != NULL;
}

static gboolean upload(const char *source, const Side *side, const char *destination,
                       GError **error)
{
    gboolean is_stdin = g_str_equal(source, "-");
    struct stat local = {0};
    Remote remote;

    if (!is_stdin && stat(source, &local) < 0)
        return croft_local_fail(error, _("Cannot read"), source);
    if (!stat_remote_if_exists(side, destination, &remote, error))
        return FALSE;

    g_autofree char *path =
        is_stdin ? g_strdup(destination)
                 : choose_destination(source, destination, remote.kind == KIND_FOLDER);
    if (S_ISDIR(local.st_mode))
        return send_as_tar(side, source, path, NULL, error);
    if (remote.kind == KIND_FOLDER && !stat_remote_if_exists(side, path, &remote, error))
        return FALSE;
    return send_file(side, source, &local, path, &remote, error);
}

static gboolean download(const Side *side, const char *source, const char *destination,
                         GError **error)
{
    g_autoptr(GString) query = query_for(source);
    CroftTarget as_file = {"GET", side->collection, side->name, "files", query};
    CroftTarget as_tar = {"GET", side->collection, side->name, "archive", query};
    g_autoptr(CroftHttp) http = NULL;
    Remote remote;

    if (croft_local_is_stdout(destination))
        return croft_download_file(&as_file, destination, 0, error);
    if (!stat_remote(side, source, &remote, error))
        return FALSE;

    g_autofree char *path =
        choose_destination(source, destination, g_file_test(destination, G_FILE_TEST_IS_DIR));
    if (remote.kind == KIND_FOLDER)
        return (http = croft_http_open(&as_tar, error)) != NULL &&
               croft_tar_download(http, path, error);

    g_autofree char *folder = g_path_get_dirname(path);
    if (g_mkdir_with_parents(folder, ACCESSPERMS) < 0)
        return croft_local_fail(error, _("Cannot write"), folder);
    if (remote.size >= SPARSE_BYTES_MIN && (http = croft_http_open(&as_tar, NULL)) != NULL)
        return croft_tar_download_file(http, path, remote.mode, error);
    return croft_download_file(&as_file, path, remote.mode, error);
}

/* The colon of SANDBOX:PATH, or NULL. As for scp, one that follows a slash is part of a name. */
static const char *find_colon(const char *operand)
{
    const char *end = operand + strcspn(operand, ":/");

    return *end == ':' && end > operand ? end : NULL;
}

/* With the dot, a copy of the home is not named "~". */
static const char *remote_path(const Side *side, const char *colon)
{
    const char *path = colon + 1;

    if (g_str_equal(side->collection, "sandboxes") && path[0] == '~' &&
        path[1 + strspn(path + 1, "/")] == '\0')
        return "~/.";
    return *path != '\0' ? path : ".";
}

gboolean croft_verb_cp(CroftCli *cli, GError **error)
{
    if (!croft_cli_parse(cli, CROFT_FLAGS(flags), 2, 2, error))
        return FALSE;

    const char *source = croft_cli_operand(cli, 0), *destination = croft_cli_operand(cli, 1);
    const char *from = find_colon(source), *to = find_colon(destination);
    if (from != NULL && to != NULL && g_file_test(source, G_FILE_TEST_EXISTS))
        from = NULL;
    if ((from == NULL) == (to == NULL))
        return croft_cli_fail_usage(cli, error,
                                    _("One side must be SANDBOX:PATH or @VOLUME:PATH, and the "
                                      "other local: put ./ before a local name that has a colon"));

    gboolean prints_file = croft_local_is_stdout(destination);
    g_autoptr(CroftProgress) progress =
        prints_file ? NULL : croft_progress_start(cli, _("Copying"));
    g_autofree char *name =
        from != NULL ? g_strndup(source, from - source) : g_strndup(destination, to - destination);
    Side side = name[0] == '@' ? (Side){"volumes", name + 1} : (Side){"sandboxes", name};
    if (from != NULL ? !download(&side, remote_path(&side, from), destination, error)
                     : !upload(source, &side, remote_path(&side, to), error))
        return FALSE;
    if (cli->json && !prints_file)
        croft_output_json("copied",
                          g_variant_new_parsed("{'bytes': <%x>}", croft_transferred_bytes()));
    return TRUE;
}
