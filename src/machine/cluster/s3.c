/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/s3.h"

#include <glib/gi18n.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/file.h"
#include "common/json.h"
#include "common/paths.h"
#include "common/socket.h"
#include "machine/cluster/cluster.h"

#define CREDENTIALS "/etc/croft/s3-credentials"
#define LAYOUT_VERSION "1"
/* S3 takes 10,000 parts. Each is held in memory, so they are no larger than need be. */
#define PARTS_MAX 8000
#define PART_BYTES_MIN (8 * CROFT_MIB)
#define OK_LINE "ok\n"

typedef struct {
    int fd;
    GCancellable *cancellable;
    gulong handler;
} Request;

static void request_clear(Request *request)
{
    g_cancellable_disconnect(request->cancellable, request->handler);
    croft_fd_clear(&request->fd);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)

gboolean croft_s3_is_configured(CroftHost *host)
{
    return host->settings.s3_bucket[0] != '\0' && croft_cluster_is_member(host);
}

static gboolean check_credentials(GError **error)
{
    g_autofree char *path = croft_path(CREDENTIALS);
    struct stat file;

    return (stat(path, &file) == 0 && (file.st_mode & (S_IRWXG | S_IRWXO)) == 0) ||
           croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                      _("The S3 store needs its keys in %s, with the mode 0600"), CREDENTIALS);
}

static void on_cancelled(GCancellable *cancellable, gpointer fd)
{
    shutdown(GPOINTER_TO_INT(fd), SHUT_RDWR);
}

/* Clusters may share a bucket. */
static char *make_path(CroftHost *host, const char *name)
{
    const char *secret = croft_cluster_get_secret(host);
    g_autofree char *hmac = g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)secret,
                                                      strlen(secret), "s3 prefix", -1);
    g_autofree char *prefix = g_strdup_printf("croft-" LAYOUT_VERSION "-%.16s", hmac);

    return g_build_path("/", host->settings.s3_bucket, prefix, name, NULL);
}

static gboolean begin(const CroftS3 *s3, Request *request, const char *operation, const char *name,
                      gint64 number, GError **error)
{
    const CroftSettings *settings = &s3->host->settings;
    g_autofree char *socket_path = croft_path(CROFT_RUN_DIR "/s3.sock");
    g_autofree char *path = make_path(s3->host, name);
    g_autofree char *head =
        g_strdup_printf("%s\n%s\n%s\n%s\n%" G_GINT64_FORMAT "\n", operation, settings->s3_endpoint,
                        settings->s3_region, path, number);
    struct sockaddr_un address = {AF_UNIX};

    if (g_cancellable_set_error_if_cancelled(s3->cancellable, error) || !check_credentials(error))
        return FALSE;
    g_strlcpy(address.sun_path, socket_path, sizeof address.sun_path);
    request->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (request->fd < 0 || connect(request->fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        !croft_socket_send_all(request->fd, head, strlen(head), -1))
        return croft_fail(error, CROFT_ERROR_UNAVAILABLE, _("croft-s3.socket does not answer: %s"),
                          g_strerror(errno));
    request->cancellable = s3->cancellable;
    request->handler = g_cancellable_connect(s3->cancellable, G_CALLBACK(on_cancelled),
                                             GINT_TO_POINTER(request->fd), NULL);
    return TRUE;
}

/* Returns the output. */
static GString *finish(Request *request, GError **error)
{
    g_autoptr(GString) answer = g_string_new(NULL);
    char bytes[CROFT_PAGE_BYTES];
    gssize count;

    shutdown(request->fd, SHUT_WR);
    /* A request that fails with input unread ends in a reset, after its cause. */
    while (
        ((count = read(request->fd, bytes, sizeof bytes)) > 0 || (count < 0 && errno == EINTR)) &&
        answer->len <= CROFT_JSON_BYTES_MAX)
        g_string_append_len(answer, bytes, MAX(count, 0));
    if (g_cancellable_set_error_if_cancelled(request->cancellable, error))
        return NULL;
    if (count == 0 && g_str_has_prefix(answer->str, OK_LINE))
        return g_string_erase(g_steal_pointer(&answer), 0, strlen(OK_LINE));

    g_autofree char *cause = g_utf8_make_valid(answer->str, (gssize)strcspn(answer->str, "\n"));
    croft_fail(error, CROFT_ERROR_UNAVAILABLE, _("The S3 store cannot be used: %s"),
               cause[0] != '\0' && !g_str_equal(cause, "ok") ? g_strchomp(cause)
                                                             : _("its answer was cut short"));
    return NULL;
}

static GString *ask(const CroftS3 *s3, const char *operation, const char *name, const char *input,
                    GError **error)
{
    g_auto(Request) request = {-1};

    if (!begin(s3, &request, operation, name, (gint64)strlen(input), error))
        return NULL;
    /* The answer tells of a failure. */
    croft_socket_send_all(request.fd, input, strlen(input), -1);
    return finish(&request, error);
}

GHashTable *croft_s3_list(const CroftS3 *s3, const char *prefix, GError **error)
{
    g_autoptr(GString) output = ask(s3, "list", prefix, "", error);

    if (output == NULL)
        return NULL;

    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const char *line = output->str, *end; (end = strchr(line, '\n')) != NULL; line = end + 1)
        g_hash_table_add(names, g_strndup(line, end - line));
    return names;
}

gboolean croft_s3_check(CroftHost *host, GError **error)
{
    g_autoptr(GHashTable) none = croft_s3_list(&(CroftS3){host, host->exiting}, ".check/", error);

    return none != NULL;
}

gboolean croft_s3_delete(const CroftS3 *s3, const char *name, GError **error)
{
    g_autoptr(GString) output = ask(s3, "delete", name, "", error);

    return output != NULL;
}

gboolean croft_s3_put(const CroftS3 *s3, const char *name, GVariant *object, GError **error)
{
    g_autofree char *json = croft_json_format(object);
    g_autoptr(GString) output = ask(s3, "put", name, json, error);

    return output != NULL;
}

GVariant *croft_s3_get(const CroftS3 *s3, const char *name, GError **error)
{
    g_autoptr(GString) output = ask(s3, "get", name, "", error);
    g_autoptr(GVariant) object =
        output != NULL ? croft_json_parse(output->str, output->len, G_MAXINT, NULL) : NULL;

    if (object != NULL && g_variant_is_of_type(object, G_VARIANT_TYPE_VARDICT))
        return g_steal_pointer(&object);
    if (output != NULL)
        croft_fail(error, CROFT_ERROR_UNAVAILABLE, _("%s in the S3 store is missing or damaged"),
                   name);
    return NULL;
}

gboolean croft_s3_upload(const CroftS3 *s3, const char *name, gint64 bytes, CroftS3StreamFunc write,
                         gpointer data, GError **error)
{
    g_auto(Request) request = {-1};
    g_autoptr(GError) failure = NULL;

    if (!begin(s3, &request, "upload", name, MAX(bytes / PARTS_MAX, PART_BYTES_MIN), error))
        return FALSE;

    /* If the store failed, that is the cause of the writer's failure too. */
    gboolean is_written = write(request.fd, data, &failure);
    g_autoptr(GString) output = finish(&request, error);
    if (output != NULL && !is_written)
        g_propagate_error(error, g_steal_pointer(&failure));
    return output != NULL && is_written;
}

gboolean croft_s3_download(const CroftS3 *s3, const char *name, CroftS3StreamFunc read,
                           gpointer data, GError **error)
{
    g_auto(Request) request = {-1};

    return begin(s3, &request, "stream", name, 0, error) && read(request.fd, data, error);
}
