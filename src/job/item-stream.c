/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "job/item-stream.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n.h>
#include <nettle/sha2.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/json.h"
#include "common/sizes.h"
#include "job/message.h"

#define MAGIC "CROFTIT1"
#define MAGIC_BYTES (sizeof MAGIC - 1)
/* An image's facts have its configuration. */
#define RECORD_BYTES_MAX (16 << 20)
#define FACT_VALUES_MAX 4096
/* A qcow2 file is somewhat larger than its disk. */
#define FILE_BYTES_MAX (2 * CROFT_DISK_MAX)
/* For reading alone: a writer waits while the reader fetches the item's ancestors. */
#define SILENCE_MAX (300 * G_TIME_SPAN_SECOND)
#define POLL_MS 200

enum {
    FACTS = 1,
    FILE_START,
    EXTENT,
    END
};

/* Big-endian in the stream. */
typedef struct {
    guint32 type;
    guint32 length;
    guint64 number;
} Head;

struct CroftItemStream {
    int fd;
    GCancellable *cancellable;
    struct sha256_ctx hash;
    Head head; /* of the last record read */
    GString *bytes;
};

CroftItemStream *croft_item_stream_new(int fd, GCancellable *cancellable)
{
    CroftItemStream *stream = g_new0(CroftItemStream, 1);

    stream->fd = fd;
    stream->cancellable = cancellable;
    stream->bytes = g_string_new(NULL);
    sha256_init(&stream->hash);
    return stream;
}

void croft_item_stream_free(CroftItemStream *stream)
{
    g_string_free(stream->bytes, TRUE);
    g_free(stream);
}

static gboolean fail_cut(GError **error)
{
    return croft_fail(error, CROFT_ERROR_UNAVAILABLE, _("A copy was cut short: try again"));
}

static gboolean fail_damaged(GError **error)
{
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("A copy arrived damaged"));
}

static gboolean await(CroftItemStream *stream, short event, GError **error)
{
    gint64 deadline = event == POLLIN ? g_get_monotonic_time() + SILENCE_MAX : G_MAXINT64;

    while (!g_cancellable_is_cancelled(stream->cancellable) && g_get_monotonic_time() < deadline) {
        if (poll(&(struct pollfd){stream->fd, event}, 1, POLL_MS) > 0)
            return TRUE;
    }
    return fail_cut(error);
}

static gboolean put(CroftItemStream *stream, const void *bytes, gsize length, GError **error)
{
    sha256_update(&stream->hash, length, bytes);
    for (gsize done = 0; done < length;) {
        const char *rest = (const char *)bytes + done;

        if (!await(stream, POLLOUT, error))
            return FALSE;

        gssize sent = send(stream->fd, rest, length - done, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0 && errno == ENOTSOCK)
            sent = write(stream->fd, rest, length - done);
        if (sent < 0 && (errno == EPIPE || errno == ECONNRESET))
            return fail_cut(error);
        if (sent < 0 && errno != EAGAIN && errno != EINTR)
            return croft_fail_errno(error, "Cannot write a copy");
        done += MAX(sent, 0);
    }
    return TRUE;
}

static gboolean get(CroftItemStream *stream, void *bytes, gsize length, GError **error)
{
    for (gsize done = 0; done < length;) {
        if (!await(stream, POLLIN, error))
            return FALSE;

        gssize got = read(stream->fd, (char *)bytes + done, length - done);
        if (got == 0 || (got < 0 && errno == ECONNRESET))
            return fail_cut(error);
        if (got < 0 && errno != EAGAIN && errno != EINTR)
            return croft_fail_errno(error, "Cannot read a copy");
        done += MAX(got, 0);
    }
    sha256_update(&stream->hash, length, bytes);
    return TRUE;
}

static gboolean put_record(CroftItemStream *stream, guint32 type, gint64 number, const void *bytes,
                           gsize length, GError **error)
{
    Head head = {GUINT32_TO_BE(type), GUINT32_TO_BE(length), GUINT64_TO_BE(number)};

    if (length > RECORD_BYTES_MAX)
        return croft_fail(error, CROFT_ERROR_INTERNAL, "An item's facts are too large to copy");
    return put(stream, &head, sizeof head, error) && put(stream, bytes, length, error);
}

static gboolean get_record(CroftItemStream *stream, GError **error)
{
    Head head;

    if (!get(stream, &head, sizeof head, error))
        return FALSE;
    stream->head = (Head){GUINT32_FROM_BE(head.type), GUINT32_FROM_BE(head.length),
                          GUINT64_FROM_BE(head.number)};
    if (stream->head.length > RECORD_BYTES_MAX || stream->head.number > FILE_BYTES_MAX)
        return fail_damaged(error);
    g_string_set_size(stream->bytes, stream->head.length);
    return get(stream, stream->bytes->str, stream->bytes->len, error);
}

gboolean croft_item_stream_write_facts(CroftItemStream *stream, GVariant *facts, GError **error)
{
    g_autofree char *json = croft_json_format(facts);

    return put(stream, MAGIC, MAGIC_BYTES, error) &&
           put_record(stream, FACTS, 0, json, strlen(json), error);
}

static gboolean put_extent(gint64 offset, const guint8 *bytes, gsize length, gpointer stream,
                           GError **error)
{
    return put_record(stream, EXTENT, offset, bytes, length, error);
}

gboolean croft_item_stream_write_file(CroftItemStream *stream, const char *name, int fd,
                                      GError **error)
{
    gint64 size = lseek(fd, 0, SEEK_END);

    if (size < 0)
        return croft_fail_errno(error, "Cannot measure %s", name);
    return put_record(stream, FILE_START, size, name, strlen(name), error) &&
           croft_sparse_foreach(fd, size, put_extent, stream, error);
}

gboolean croft_item_stream_write_end(CroftItemStream *stream, GError **error)
{
    guint8 digest[SHA256_DIGEST_SIZE];

    if (!put_record(stream, END, 0, "", 0, error))
        return FALSE;
    sha256_digest(&stream->hash, sizeof digest, digest);
    return put(stream, digest, sizeof digest, error);
}

GVariant *croft_item_stream_read_facts(CroftItemStream *stream, GError **error)
{
    char magic[MAGIC_BYTES];

    if (!get(stream, magic, sizeof magic, error))
        return NULL;
    if (memcmp(magic, MAGIC, sizeof magic) != 0) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("A copy is damaged, or from a later version of Croft"));
        return NULL;
    }
    if (!get_record(stream, error))
        return NULL;

    g_autoptr(GVariant) facts =
        croft_json_parse(stream->bytes->str, stream->bytes->len, FACT_VALUES_MAX, NULL);
    if (stream->head.type == FACTS && facts != NULL &&
        g_variant_is_of_type(facts, G_VARIANT_TYPE_VARDICT))
        return g_steal_pointer(&facts);
    fail_damaged(error);
    return NULL;
}

/* From the record that starts it, up to the one after it. */
static gboolean read_file(CroftItemStream *stream, const char *folder, gint64 reserve,
                          GError **error)
{
    const Head *head = &stream->head;
    guint64 size = head->number;

    if (!croft_memory_file_name_is_valid(stream->bytes->str))
        return fail_damaged(error);

    g_autofree char *path = g_build_filename(folder, stream->bytes->str, NULL);
    if (access(path, F_OK) == 0)
        return fail_damaged(error);

    croft_autofd int fd = croft_file_open(path, O_WRONLY | O_CREAT | O_EXCL, 0600, error);
    CroftOutput output = {fd, reserve};
    while (fd >= 0 && get_record(stream, error)) {
        if (head->type != EXTENT)
            return croft_output_finish(&output, (gint64)size, error);
        if (head->number + head->length > size)
            return fail_damaged(error);
        if (!croft_output_write(&output, stream->bytes->str, head->length, (gint64)head->number,
                                error))
            return FALSE;
    }
    return FALSE;
}

gboolean croft_item_stream_read_files(CroftItemStream *stream, const char *folder, gint64 reserve,
                                      GError **error)
{
    guint8 ours[SHA256_DIGEST_SIZE], theirs[SHA256_DIGEST_SIZE];

    if (!get_record(stream, error))
        return FALSE;
    for (guint i = 0; stream->head.type == FILE_START && i < CROFT_ITEM_FILES_MAX; i++) {
        if (!read_file(stream, folder, reserve, error))
            return FALSE;
    }
    if (stream->head.type != END)
        return fail_damaged(error);
    sha256_digest(&stream->hash, sizeof ours, ours);
    return get(stream, theirs, sizeof theirs, error) &&
           (memcmp(ours, theirs, sizeof ours) == 0 || fail_damaged(error));
}
