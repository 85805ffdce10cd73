/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/http/head.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#define READ_SIZE (16 * 1024)

gsize croft_head_measure(const guint8 *bytes, gsize size, gsize searched)
{
    for (gsize i = MAX(searched, 1); i < size; i++) {
        if (bytes[i] == '\n' &&
            (bytes[i - 1] == '\n' || (i >= 2 && bytes[i - 1] == '\r' && bytes[i - 2] == '\n')))
            return i + 1;
    }
    return 0;
}

static void header_free(gpointer data)
{
    CroftHeader *header = data;

    g_free(header->name);
    g_free(header->value);
    g_free(header);
}

void croft_head_free(CroftHead *head)
{
    for (gsize i = 0; i < G_N_ELEMENTS(head->words); i++)
        g_free(head->words[i]);
    g_ptr_array_unref(head->headers);
    g_free(head);
}

void croft_head_add(CroftHead *head, const char *name, const char *value)
{
    CroftHeader header = {g_strdup(name), g_strdup(value)};

    g_ptr_array_add(head->headers, g_memdup2(&header, sizeof header));
}

/* Cuts the next line off @rest. NULL if there is none, or it holds a control character. */
static char *take_line(char **rest)
{
    char *line = *rest, *end = line;

    while (*end == '\t' || !g_ascii_iscntrl(*end))
        end++;

    gsize ending = end[0] == '\r' ? 2 : 1;
    if (end[0] == '\0' || end[ending - 1] != '\n')
        return NULL;
    *end = '\0';
    *rest = end + ending;
    return line;
}

static gboolean parse_first(CroftHead *head, char *line)
{
    for (gsize i = 0; i < 2; i++) {
        gsize length = strcspn(line, " ");

        if (length == 0)
            return FALSE;
        head->words[i] = g_strndup(line, length);
        line += length + (line[length] == ' ');
    }
    head->words[2] = g_strdup(line);
    return TRUE;
}

static gboolean parse_header(CroftHead *head, char *line)
{
    char *colon = line;

    while (g_ascii_isalnum(*colon) || (*colon != '\0' && strchr("!#$%&'*+-.^_`|~", *colon) != NULL))
        colon++;
    if (colon == line || *colon != ':' || head->headers->len == CROFT_HEAD_HEADERS_MAX)
        return FALSE;
    *colon = '\0';
    croft_head_add(head, line, g_strstrip(colon + 1));
    return TRUE;
}

CroftHead *croft_head_parse(const guint8 *bytes, gsize size)
{
    if (size == 0 || size > CROFT_HEAD_BYTES_MAX)
        return NULL;

    g_autofree char *text = g_strndup((const char *)bytes, size);
    g_autoptr(CroftHead) head = g_new0(CroftHead, 1);
    char *rest = text, *line = take_line(&rest);

    head->headers = g_ptr_array_new_with_free_func(header_free);
    if (line == NULL || !parse_first(head, line))
        return NULL;
    while ((line = take_line(&rest)) != NULL && line[0] != '\0') {
        if (!parse_header(head, line))
            return NULL;
    }
    return line != NULL ? g_steal_pointer(&head) : NULL;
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

    CroftHead *head = croft_head_parse(rest->data, length);
    g_byte_array_remove_range(rest, 0, length);
    return head;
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

void croft_head_write(const CroftHead *head, GByteArray *out)
{
    put(out, head->words[0], " ");
    put(out, head->words[1], " ");
    put(out, head->words[2], "\r\n");
    for (guint i = 0; i < head->headers->len; i++) {
        const CroftHeader *header = head->headers->pdata[i];

        put(out, header->name, ": ");
        put(out, header->value, "\r\n");
    }
    put(out, "", "\r\n");
}
