/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "channel/stream.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define MESSAGE_MAX_BYTES 1024

struct CroftDecoder {
    GByteArray *bytes;
    gsize used;
};

void croft_record_free(CroftRecord *record)
{
    g_bytes_unref(record->payload);
    g_free(record);
}

static gboolean fail_malformed(GError **error, const char *problem)
{
    return croft_fail(error, CROFT_ERROR_INTERNAL, _("The stream carried %s"), problem);
}

/* Takes @payload. */
static CroftRecord *record_new(CroftRecordType type, guint8 *payload, gsize size, GError **error)
{
    const char *problem = croft_record_check_payload(type, payload, size);

    if (problem != NULL) {
        g_free(payload);
        fail_malformed(error, problem);
        return NULL;
    }
    CroftRecord *record = g_new(CroftRecord, 1);
    *record = (CroftRecord){type, g_bytes_new_take(payload, size), {payload, size}};
    return record;
}

void croft_fields_add_bytes(GByteArray *fields, const char *name, const void *value, gsize size)
{
    guint start = fields->len;

    g_byte_array_set_size(fields, start + croft_field_size(name, size));
    croft_field_write(fields->data + start, name, value, size);
}

void croft_fields_add(GByteArray *fields, const char *name, const char *value)
{
    croft_fields_add_bytes(fields, name, value, strlen(value));
}

void croft_fields_add_number(GByteArray *fields, const char *name, gint64 value)
{
    char text[24];

    g_snprintf(text, sizeof text, "%" G_GINT64_FORMAT, value);
    croft_fields_add(fields, name, text);
}

void croft_fields_add_flag(GByteArray *fields, const char *name, gboolean value)
{
    if (value)
        croft_fields_add(fields, name, "1");
}

GByteArray *croft_request_new(const char *operation)
{
    GByteArray *fields = g_byte_array_new();

    croft_fields_add(fields, "op", operation);
    return fields;
}

static gboolean is_splittable(CroftRecordType type)
{
    return type == CROFT_RECORD_DATA || type == CROFT_RECORD_STDERR;
}

void croft_record_append(GByteArray *out, CroftRecordType type, const void *payload, gsize size)
{
    gsize done = 0;

    do {
        gsize part = is_splittable(type) ? MIN(size - done, CROFT_RECORD_PAYLOAD_MAX) : size;
        guint8 header[CROFT_RECORD_HEADER_SIZE];

        croft_record_header_write(header, type, part);
        g_byte_array_append(out, header, sizeof header);
        if (part > 0)
            g_byte_array_append(out, (const guint8 *)payload + done, part);
        done += part;
    } while (done < size);
}

static CroftError error_from_end(const char *code)
{
    if (g_strcmp0(code, "detached") == 0)
        return CROFT_ERROR_UNAVAILABLE;

    CroftError known = croft_error_from_code(code);
    switch (known) {
    case CROFT_ERROR_INVALID_REQUEST:
    case CROFT_ERROR_FORBIDDEN:
    case CROFT_ERROR_NOT_FOUND:
    case CROFT_ERROR_WRONG_STATE:
    case CROFT_ERROR_TOO_LARGE:
    case CROFT_ERROR_LIMIT_REACHED:
    case CROFT_ERROR_INTERRUPTED:
    case CROFT_ERROR_UNAVAILABLE:
    case CROFT_ERROR_DISK_FULL:
    case CROFT_ERROR_NOT_LISTENING:
        return known;
    default:
        return CROFT_ERROR_INTERNAL;
    }
}

gboolean croft_record_check_end(const CroftRecord *record, GError **error)
{
    CroftFields rest = record->fields;
    CroftField code;

    if (record->type != CROFT_RECORD_END || !croft_fields_next_named(&rest, "error", &code))
        return TRUE;

    const char *message = croft_fields_get(record->fields, "message");
    if (message == NULL)
        message = _("The operation failed in the sandbox");
    g_autofree char *valid = g_utf8_make_valid(message, strnlen(message, MESSAGE_MAX_BYTES));
    g_autoptr(GString) shown = g_string_new(NULL);
    for (const char *p = valid; *p != '\0'; p = g_utf8_next_char(p)) {
        gunichar c = g_utf8_get_char(p);
        if (g_unichar_iscntrl(c))
            g_string_append_printf(shown, "\\x%02x", c);
        else
            g_string_append_unichar(shown, c);
    }
    return croft_fail(error, error_from_end(code.value), "%s", shown->str);
}

static gboolean fail_late(GError **error)
{
    return croft_fail(error, CROFT_ERROR_UNAVAILABLE, _("The sandbox did not answer in time"));
}

static gboolean fail_cut(GError **error)
{
    return croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The stream to the sandbox was cut"));
}

/* Decides, from errno, whether a call that failed may be made again, and waits until then. */
static gboolean wait_to_retry(int fd, short events, gint64 deadline, GError **error)
{
    if (errno == EPIPE || errno == ECONNRESET)
        return fail_cut(error);
    if (errno != EAGAIN && errno != EINTR)
        return croft_fail_errno(error, _("Cannot use the stream to the sandbox"));

    gint64 left = deadline - g_get_monotonic_time();
    if (left <= 0)
        return fail_late(error);
    struct pollfd wanted = {fd, events};
    (void)poll(&wanted, 1, MIN(left / 1000 + 1, G_MAXINT));
    return TRUE;
}

static gssize send_some(int fd, const guint8 *data, gsize size, int passed_fd)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int))];
    } control = {.space = {0}};
    struct iovec part = {(void *)data, size};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};

    if (passed_fd >= 0) {
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(sizeof(int));
        memcpy(CMSG_DATA(&control.header), &passed_fd, sizeof(int));
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    return sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

gboolean croft_record_send(int fd, CroftRecordType type, const void *payload, gsize size,
                           int passed_fd, gint64 deadline, GError **error)
{
    if (!is_splittable(type) && croft_record_check_size(type, size) != NULL)
        return croft_fail(error, CROFT_ERROR_TOO_LARGE,
                          _("The request is too large: arguments and variables may take %d bytes"),
                          CROFT_RECORD_REQUEST_MAX);

    g_autoptr(GByteArray) bytes = g_byte_array_sized_new(size + CROFT_RECORD_HEADER_SIZE);
    croft_record_append(bytes, type, payload, size);
    for (gsize done = 0; done < bytes->len;) {
        gssize n = send_some(fd, bytes->data + done, bytes->len - done, done == 0 ? passed_fd : -1);
        if (n >= 0)
            done += n;
        else if (!wait_to_retry(fd, POLLOUT, deadline, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean receive_exactly(int fd, guint8 *data, gsize size, gint64 deadline, GError **error)
{
    for (gsize done = 0; done < size;) {
        gssize n = recv(fd, data + done, size - done, MSG_DONTWAIT);
        if (n == 0)
            return fail_cut(error);
        if (n > 0)
            done += n;
        else if (!wait_to_retry(fd, POLLIN, deadline, error))
            return FALSE;
    }
    return TRUE;
}

CroftRecord *croft_record_receive(int fd, gint64 deadline, GError **error)
{
    guint8 header[CROFT_RECORD_HEADER_SIZE];
    CroftRecordType type;
    gsize size;

    if (!receive_exactly(fd, header, sizeof header, deadline, error))
        return NULL;
    const char *problem = croft_record_header_read(header, &type, &size);
    if (problem != NULL) {
        fail_malformed(error, problem);
        return NULL;
    }
    g_autofree guint8 *payload = g_malloc(size);
    if (!receive_exactly(fd, payload, size, deadline, error))
        return NULL;
    return record_new(type, g_steal_pointer(&payload), size, error);
}

static gboolean connect_to_link(int fd, const char *path, gint64 deadline, GError **error)
{
    struct sockaddr_un address = {AF_UNIX};
    struct timeval limit = {0};
    int result;

    if (g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path)
        return croft_fail(error, CROFT_ERROR_INTERNAL, _("The path %s is too long"), path);

    /* A Unix socket waits for room in the backlog for as long as it would wait to send. */
    if (deadline != CROFT_NO_DEADLINE) {
        gint64 left = MAX(deadline - g_get_monotonic_time(), 1000);
        limit = (struct timeval){left / G_USEC_PER_SEC, left % G_USEC_PER_SEC};
    }
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    do
        result = connect(fd, (struct sockaddr *)&address, sizeof address);
    while (result < 0 && errno == EINTR);
    if (result < 0)
        return croft_fail(error, CROFT_ERROR_UNAVAILABLE, _("Cannot reach the sandbox's link: %s"),
                          g_strerror(errno));
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){0}, sizeof limit);
    return TRUE;
}

static gboolean receive_accepted(int fd, gint64 deadline, GError **error)
{
    g_autoptr(CroftRecord) answer = croft_record_receive(fd, deadline, error);

    if (answer == NULL || !croft_record_check_end(answer, error))
        return FALSE;
    return answer->type == CROFT_RECORD_ACCEPTED || fail_malformed(error, "no ACCEPTED");
}

int croft_stream_open(const char *socket_path, const GByteArray *request, int passed_fd,
                      gint64 deadline, GError **error)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0) {
        croft_fail_errno(error, _("Cannot make a socket"));
        return -1;
    }
    if (connect_to_link(fd, socket_path, deadline, error) &&
        croft_record_send(fd, CROFT_RECORD_REQUEST, request->data, request->len, passed_fd,
                          deadline, error) &&
        receive_accepted(fd, deadline, error))
        return fd;
    close(fd);
    return -1;
}

static CroftRecord *receive_end(int fd, gint64 deadline, GError **error)
{
    for (;;) {
        g_autoptr(CroftRecord) record = croft_record_receive(fd, deadline, error);

        if (record == NULL || !croft_record_check_end(record, error))
            return NULL;
        if (record->type == CROFT_RECORD_END)
            return g_steal_pointer(&record);
        /* A guest that keeps talking never makes us wait, so the deadline is checked here too. */
        if (g_get_monotonic_time() > deadline) {
            fail_late(error);
            return NULL;
        }
    }
}

CroftRecord *croft_stream_call(const char *socket_path, const GByteArray *request, int passed_fd,
                               gint64 deadline, GError **error)
{
    int fd = croft_stream_open(socket_path, request, passed_fd, deadline, error);

    if (fd < 0)
        return NULL;
    CroftRecord *end = receive_end(fd, deadline, error);
    close(fd);
    return end;
}

CroftDecoder *croft_decoder_new(void)
{
    CroftDecoder *decoder = g_new0(CroftDecoder, 1);

    decoder->bytes = g_byte_array_new();
    return decoder;
}

void croft_decoder_free(CroftDecoder *decoder)
{
    g_byte_array_unref(decoder->bytes);
    g_free(decoder);
}

void croft_decoder_feed(CroftDecoder *decoder, const void *data, gsize size)
{
    if (decoder->used > 0)
        g_byte_array_remove_range(decoder->bytes, 0, decoder->used);
    decoder->used = 0;
    g_byte_array_append(decoder->bytes, data, size);
}

gboolean croft_decoder_next(CroftDecoder *decoder, CroftRecord **record, GError **error)
{
    gsize held = decoder->bytes->len - decoder->used;
    CroftRecordType type;
    gsize size;

    *record = NULL;
    if (held < CROFT_RECORD_HEADER_SIZE)
        return TRUE;
    const guint8 *header = decoder->bytes->data + decoder->used;
    const char *problem = croft_record_header_read(header, &type, &size);
    if (problem != NULL)
        return fail_malformed(error, problem);
    if (held - CROFT_RECORD_HEADER_SIZE < size)
        return TRUE;

    *record = record_new(type, g_memdup2(header + CROFT_RECORD_HEADER_SIZE, size), size, error);
    if (*record == NULL)
        return FALSE;
    decoder->used += CROFT_RECORD_HEADER_SIZE + size;
    return TRUE;
}
