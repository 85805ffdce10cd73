/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/image/steps-upload.h"

#include <fcntl.h>
#include <glib/gi18n.h>
#include <sys/socket.h>
#include <unistd.h>

#include "api/limits.h"
#include "common/file.h"
#include "machine/account/hmac.h"
#include "machine/cluster/cluster.h"
#include "machine/image/cache.h"
#include "machine/image/spool.h"
#include "machine/image/steps-parse.h"
#include "machine/node/fetch.h"
#include "machine/node/guest.h"
#include "machine/records/keys.h"

#define FAMILY "steps files"
#define FILE_NAME "files-1.tar"
#define PURPOSE "upload 1"

/* A token is these, and their HMAC, with dots between. */
enum {
    OWNER,
    KEY,
    EXPIRY,
    HASH,
    ISSUER /* only in a cluster */
};

CroftStoreItem *croft_upload_find(CroftHost *host, const CroftOwner *owner, const char *hash)
{
    return croft_build_cache_find(host, owner, FAMILY, hash);
}

GVariant *croft_upload_serve_find(CroftRemoteCall *call, GError **error)
{
    CroftOwner owner = {
        croft_records_find_owner(call->host, croft_vardict_text(call->arguments, "owner"), TRUE)};
    g_autoptr(CroftStoreItem) upload =
        croft_upload_find(call->host, &owner, croft_vardict_text(call->arguments, "hash"));

    return upload != NULL ? g_variant_ref(upload->description) : g_variant_new("a{sv}", NULL);
}

CroftStoreItem *croft_upload_obtain(CroftHost *host, const CroftOwner *owner, const char *hash)
{
    CroftStoreItem *upload = croft_upload_find(host, owner, hash);

    if (upload != NULL || !croft_cluster_is_member(host))
        return upload;

    g_autofree CroftOwnerRecord *record = croft_records_get_owner(host, owner->id, NULL);
    if (record == NULL)
        return NULL;

    CroftRemoteRequest request = {
        CROFT_UPLOAD_FIND,
        g_variant_new_parsed("{'owner': <%s>, 'hash': <%s>}", record->name, hash)};
    g_autoptr(GPtrArray) answers = croft_remote_call_all(host, &request);
    for (guint i = 0; upload == NULL && i < answers->len; i++) {
        const CroftRemoteAnswer *answer = answers->pdata[i];
        const char *id = answer->result != NULL ? croft_vardict_text(answer->result, "id") : NULL;
        g_autoptr(GError) error = NULL;

        if (id != NULL && (upload = croft_fetch_item(host, answer->host, id, &error)) == NULL)
            g_message("An upload was not fetched from %s: %s", answer->host, error->message);
    }
    return upload;
}

int croft_upload_open(const CroftStoreItem *upload, GError **error)
{
    g_autofree char *path = g_build_filename(upload->directory, FILE_NAME, NULL);

    return croft_file_open(path, O_RDONLY, 0, error);
}

char *croft_upload_sign(CroftHost *host, const CroftRights *rights, const char *hash,
                        GError **error)
{
    gint64 expiry = g_get_real_time() + CROFT_UPLOAD_TOKEN_LIFE;
    gboolean is_member = croft_cluster_is_member(host);

    if (!croft_files_hash_check(hash, error))
        return NULL;

    g_autofree char *subject = g_strdup_printf(
        "%" G_GINT64_FORMAT ".%s.%" G_GINT64_FORMAT ".%s%s%s", rights->owner.id, rights->key,
        rights->expires_at != 0 ? MIN(rights->expires_at, expiry) : expiry, hash,
        is_member ? "." : "", is_member ? croft_cluster_get_name(host) : "");
    g_autofree char *hmac = croft_hmac_make(host, PURPOSE, subject);
    return g_strconcat(subject, ".", hmac, NULL);
}

gboolean croft_upload_verify(CroftHost *host, const char *token, CroftUpload *upload,
                             GError **error)
{
    const char *dot = strrchr(token, '.');
    g_autofree char *subject = g_strndup(token, dot != NULL ? dot - token : 0);
    g_autofree char *hmac = croft_hmac_make(host, PURPOSE, subject);

    if (dot == NULL || !croft_hmac_equal(dot + 1, hmac))
        return croft_fail(error, CROFT_ERROR_FORBIDDEN,
                          _("This upload's URL was not made by this host"));

    g_auto(GStrv) parts = g_strsplit(subject, ".", -1);
    g_autofree CroftKeyRecord *key = croft_records_get_key(host, parts[KEY], NULL);
    if (g_ascii_strtoll(parts[EXPIRY], NULL, 10) <= g_get_real_time() ||
        (*parts[KEY] != '\0' && key == NULL))
        return croft_fail(error, CROFT_ERROR_FORBIDDEN,
                          _("This upload's URL has expired, or its key was revoked: ask for "
                            "another"));
    *upload = (CroftUpload){{g_ascii_strtoll(parts[OWNER], NULL, 10)}};
    g_strlcpy(upload->hash, parts[HASH], sizeof upload->hash);
    return TRUE;
}

char *croft_upload_get_issuer(const char *token)
{
    g_auto(GStrv) parts = g_strsplit(token, ".", ISSUER + 2);

    return g_strv_length(parts) == ISSUER + 2 ? g_strdup(parts[ISSUER]) : NULL;
}

typedef struct {
    CroftUpload upload;
    CroftSpoolFile *spool;
    int stream;
} Transfer;

static gboolean read_archive(const Transfer *transfer, GError **error)
{
    for (;;) {
        g_autoptr(CroftRecord) record = croft_guest_receive(
            transfer->spool->host, transfer->stream,
            g_get_monotonic_time() + CROFT_CONNECTION_STALL_SECONDS * G_TIME_SPAN_SECOND, error);

        if (record == NULL || record->type == CROFT_RECORD_EOF)
            return record != NULL;
        if (record->type == CROFT_RECORD_DATA &&
            !croft_spool_file_append(transfer->spool, record->fields.data, record->fields.size,
                                     error))
            return FALSE;
    }
}

/* An item for memory is a folder of any files. */
static gboolean keep_archive(const Transfer *transfer, GError **error)
{
    CroftHost *host = transfer->spool->host;
    const CroftUpload *upload = &transfer->upload;
    g_autoptr(CroftStoreItem) item = croft_store_create_memory(host->store, NULL, error);

    if (item == NULL)
        return FALSE;

    g_autofree char *spooled = g_strdup_printf("/proc/self/fd/%d", transfer->spool->fd);
    g_autofree char *path = g_build_filename(item->directory, FILE_NAME, NULL);
    if (linkat(AT_FDCWD, spooled, AT_FDCWD, path, AT_SYMLINK_FOLLOW) < 0)
        return croft_fail_errno(error, _("Cannot keep the upload"));
    if (!croft_item_seal(&item, NULL, error) ||
        !croft_build_cache_add(host, &upload->owner, FAMILY, upload->hash, item, error))
        return FALSE;

    g_autoptr(CroftStoreItem) kept = croft_upload_find(host, &upload->owner, upload->hash);
    return kept != NULL || croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                                      _("The files do not fit in your build cache, which may take "
                                        "half of the storage that you have left"));
}

/* Its error goes to the stream. */
static gboolean receive(gpointer data, GError **error)
{
    g_autofree Transfer *transfer = data;
    g_autoptr(GByteArray) end = g_byte_array_new();
    g_autoptr(GError) failure = NULL;

    if (!read_archive(transfer, &failure) || !keep_archive(transfer, &failure)) {
        croft_fields_add(end, "error", croft_error_info(failure)->code);
        croft_fields_add(end, "message", failure->message);
    }
    croft_spool_file_free(transfer->spool);
    if (!croft_record_send(transfer->stream, CROFT_RECORD_END, end->data, end->len, -1,
                           g_get_monotonic_time() + CROFT_GUEST_SHORT_TIMEOUT, NULL))
        g_debug("An upload's client has left");
    close(transfer->stream);
    return TRUE;
}

int croft_upload_receive(CroftHost *host, const CroftUpload *upload, GError **error)
{
    g_autoptr(CroftSpoolFile) spool = croft_spool_file_new(
        host, upload->owner.id, MIN(CROFT_BUILD_CONTEXT_BYTES_MAX, host->settings.build_cache), 0,
        error);
    int ends[2];

    if (spool == NULL)
        return -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        croft_fail_errno(error, _("Cannot make a socket"));
        return -1;
    }

    croft_autofd int stream = ends[0];
    Transfer transfer = {*upload, g_steal_pointer(&spool), ends[1]};
    return croft_host_run_for(host, 0, receive, g_memdup2(&transfer, sizeof transfer), error)
               ? g_steal_fd(&stream)
               : -1;
}
