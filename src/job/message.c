/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "job/message.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <sys/socket.h>
#include <unistd.h>

#define FILE_NAME_MAX 48

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(CROFT_MESSAGE_FDS_MAX * sizeof(int))];
} Control;

static gboolean fail_cut(GError **error)
{
    return croft_fail(error, CROFT_ERROR_INTERRUPTED,
                      _("A storage job ended early: see journalctl -u 'croft-job@*'"));
}

static gboolean send_all(int socket, const void *bytes, gsize length, GUnixFDList *fds,
                         GError **error)
{
    Control control = {0};
    struct iovec part = {(void *)bytes, length};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    int count = 0;
    const int *numbers = fds != NULL ? g_unix_fd_list_peek_fds(fds, &count) : NULL;

    if (count > CROFT_MESSAGE_FDS_MAX)
        return croft_fail(error, CROFT_ERROR_INTERNAL, "A job cannot take %d files", count);
    if (count > 0) {
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(count * sizeof(int));
        memcpy(CMSG_DATA(&control.header), numbers, count * sizeof(int));
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(count * sizeof(int));
    }
    while (part.iov_len > 0) {
        gssize sent = sendmsg(socket, &message, MSG_NOSIGNAL);
        if (sent < 0 && errno == EINTR)
            continue;
        if (sent < 0)
            return fail_cut(error);
        part.iov_base = (char *)part.iov_base + sent;
        part.iov_len -= sent;
        message.msg_controllen = 0;
    }
    return TRUE;
}

gboolean croft_message_send(int socket, GVariant *fields, GUnixFDList *fds, GError **error)
{
    g_autoptr(GVariant) held = g_variant_ref_sink(fields);
    guint32 length = MIN(g_variant_get_size(held), G_MAXUINT32);

    if (length > CROFT_MESSAGE_BYTES_MAX)
        return croft_fail(error, CROFT_ERROR_TOO_LARGE,
                          _("The notes and properties are longer than 1 MiB"));
    return send_all(socket, &length, sizeof length, fds, error) &&
           send_all(socket, g_variant_get_data(held), length, NULL, error);
}

static void take_fds(struct msghdr *message, GUnixFDList *fds)
{
    struct cmsghdr *header = CMSG_FIRSTHDR(message);

    if (header == NULL || header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
        return;
    for (gsize at = 0; CMSG_LEN(at + sizeof(int)) <= header->cmsg_len; at += sizeof(int)) {
        int fd;

        memcpy(&fd, CMSG_DATA(header) + at, sizeof fd);
        if (fds != NULL)
            g_unix_fd_list_append(fds, fd, NULL);
        close(fd);
    }
}

static gboolean receive_all(int socket, void *bytes, gsize length, GUnixFDList *fds, GError **error)
{
    for (gsize done = 0; done < length;) {
        Control control;
        struct iovec part = {(char *)bytes + done, length - done};
        struct msghdr message = {.msg_iov = &part,
                                 .msg_iovlen = 1,
                                 .msg_control = &control,
                                 .msg_controllen = sizeof control};
        gssize got = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);

        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return fail_cut(error);
        take_fds(&message, fds);
        done += got;
    }
    return TRUE;
}

GVariant *croft_message_receive(int socket, GUnixFDList *fds, GError **error)
{
    guint32 length = 0;

    if (!receive_all(socket, &length, sizeof length, fds, error))
        return NULL;
    if (length > CROFT_MESSAGE_BYTES_MAX) {
        croft_fail(error, CROFT_ERROR_INTERNAL, "A job's message is too long");
        return NULL;
    }

    g_autofree char *bytes = g_malloc(length);
    if (!receive_all(socket, bytes, length, NULL, error))
        return NULL;

    g_autoptr(GBytes) whole = g_bytes_new_take(g_steal_pointer(&bytes), length);
    g_autoptr(GVariant) raw =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE_VARDICT, whole, FALSE));
    if (!g_variant_is_normal_form(raw)) {
        croft_fail(error, CROFT_ERROR_INTERNAL, "A job's message is malformed");
        return NULL;
    }
    return g_steal_pointer(&raw);
}

gboolean croft_memory_file_name_is_valid(const char *name)
{
    gsize length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.");

    return length > 0 && length <= FILE_NAME_MAX && name[length] == '\0' && name[0] != '.';
}

gboolean croft_digest_is_valid(const char *digest)
{
    return g_regex_match_simple("^sha256:[0-9a-f]{64}\\z", digest, 0, 0);
}
