/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/http/head.h"

#include <errno.h>
#include <http_parser.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#define READ_SIZE (16 * 1024)

static void header_free(gpointer data)
{
    CroftHeader *header = data;

    g_free(header->name);
    g_free(header->value);
    g_free(header);
}

CroftHead *croft_head_new(void)
{
    CroftHead *head = g_new0(CroftHead, 1);

    head->headers = g_ptr_array_new_with_free_func(header_free);
    return head;
}

void croft_head_free(CroftHead *head)
{
    g_free(head->method);
    g_free(head->target);
    g_free(head->reason);
    g_ptr_array_unref(head->headers);
    g_free(head);
}

void croft_head_add(CroftHead *head, const char *name, const char *value)
{
    CroftHeader header = {g_strdup(name), g_strdup(value)};

    g_ptr_array_add(head->headers, g_memdup2(&header, sizeof header));
}

CroftHead *croft_head_receive(int socket, GByteArray *rest, gint64 deadline)
{
    gsize length = 0;

    while (length == 0) {
        guint8 bytes[READ_SIZE];
        gssize got = recv(socket, bytes, sizeof bytes, MSG_DONTWAIT);
        gboolean later = got < 0 && (errno == EAGAIN || errno == EINTR);
        gint64 left = deadline - g_get_monotonic_time();

        if ((got <= 0 && !later) || left <= 0 || rest->len > CROFT_HEAD_BYTES_MAX)
            return NULL;
        if (later) {
            (void)poll(&(struct pollfd){socket, POLLIN}, 1, (int)(left / 1000 + 1));
            continue;
        }
        g_byte_array_append(rest, bytes, got);
        length = croft_head_measure(rest->data, rest->len, rest->len - got);
    }

    CroftHead *head = croft_head_parse(CROFT_HEAD_REQUEST, rest->data, length);
    g_byte_array_remove_range(rest, 0, length);
    return head;
}

gboolean croft_head_status_is_bodiless(const CroftHead *head)
{
    return head->status == HTTP_STATUS_NO_CONTENT || head->status == HTTP_STATUS_NOT_MODIFIED;
}

gboolean croft_header_is(const CroftHeader *header, const char *name)
{
    return g_ascii_strcasecmp(header->name, name) == 0;
}

const char *croft_head_get(const CroftHead *head, const char *name)
{
    for (guint i = 0; i < head->headers->len; i++) {
        const CroftHeader *header = head->headers->pdata[i];

        if (croft_header_is(header, name))
            return header->value;
    }
    return NULL;
}

gboolean croft_head_lists(const CroftHead *head, const char *name, const char *word)
{
    for (guint i = 0; i < head->headers->len; i++) {
        const CroftHeader *header = head->headers->pdata[i];
        g_auto(GStrv) words =
            croft_header_is(header, name) ? g_strsplit(header->value, ",", -1) : NULL;

        for (char **each = words; each != NULL && *each != NULL; each++) {
            if (g_ascii_strcasecmp(g_strstrip(*each), word) == 0)
                return TRUE;
        }
    }
    return FALSE;
}

void croft_head_edit(CroftHead *head, const char *name, CroftHeaderEdit edit, gpointer data)
{
    for (guint i = 0; i < head->headers->len;) {
        CroftHeader *header = head->headers->pdata[i];

        if (croft_header_is(header, name)) {
            g_autofree char *old = header->value;

            header->value = edit != NULL ? edit(old, data) : NULL;
            /* A value has no blanks at its ends, and an edit may have left some there. */
            if (header->value != NULL)
                g_strstrip(header->value);
        }
        if (header->value == NULL)
            g_ptr_array_remove_index(head->headers, i);
        else
            i++;
    }
}

void croft_head_remove(CroftHead *head, const char *name)
{
    croft_head_edit(head, name, NULL, NULL);
}

static void put(GByteArray *out, const char *text, const char *after)
{
    g_byte_array_append(out, (const guint8 *)text, strlen(text));
    g_byte_array_append(out, (const guint8 *)after, strlen(after));
}

char *croft_head_format_start(const CroftHead *head)
{
    const char *version = head->is_http_1_1 ? "HTTP/1.1" : "HTTP/1.0";

    if (head->method != NULL)
        return g_strconcat(head->method, " ", head->target, " ", version, NULL);
    return g_strdup_printf("%s %u", version, head->status);
}

void croft_head_write(const CroftHead *head, GByteArray *out)
{
    g_autofree char *start = croft_head_format_start(head);

    put(out, start, head->method != NULL ? "" : " ");
    put(out, head->reason != NULL ? head->reason : "", "\r\n");
    for (guint i = 0; i < head->headers->len; i++) {
        const CroftHeader *header = head->headers->pdata[i];

        put(out, header->name, ": ");
        put(out, header->value, "\r\n");
    }
    put(out, "", "\r\n");
}
