/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/e2b/multipart.h"

#include <glib/gi18n.h>

#define DISPOSITION "Content-Disposition:"

typedef enum {
    PREAMBLE,
    HEAD,
    BODY,
    EPILOGUE
} State;

struct CroftMultipart {
    char *delimiter; /* CR LF - - boundary */
    GByteArray *input;
    gsize taken; /* of the input */
    State state;
    guint parts;
    char *name, *filename;
};

CroftMultipart *croft_multipart_new(const char *boundary, GError **error)
{
    if (boundary == NULL || *boundary == '\0' || strlen(boundary) > CROFT_MULTIPART_BOUNDARY_MAX) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("Content-Type must give a boundary of 1 to %d characters"),
                   CROFT_MULTIPART_BOUNDARY_MAX);
        return NULL;
    }

    CroftMultipart *multipart = g_new0(CroftMultipart, 1);
    multipart->delimiter = g_strconcat("\r\n--", boundary, NULL);
    multipart->input = g_byte_array_new();
    /* The first boundary needs no line before it. */
    croft_multipart_feed(multipart, "\r\n", 2);
    return multipart;
}

void croft_multipart_free(CroftMultipart *multipart)
{
    g_byte_array_unref(multipart->input);
    g_free(multipart->delimiter);
    g_free(multipart->name);
    g_free(multipart->filename);
    g_free(multipart);
}

void croft_multipart_feed(CroftMultipart *multipart, const void *data, gsize size)
{
    g_byte_array_remove_range(multipart->input, 0, multipart->taken);
    multipart->taken = 0;
    if (multipart->state != EPILOGUE)
        g_byte_array_append(multipart->input, data, size);
}

/* Forms write a quote and the line ends as %22, %0D and %0A. httpx also doubles a backslash. */
static char *unescape(const char *text, gsize length)
{
    GString *value = g_string_new_len(text, (gssize)length);

    g_string_replace(value, "\\\\", "\\", 0);
    g_string_replace(value, "%22", "\"", 0);
    g_string_replace(value, "%0D", "\r", 0);
    g_string_replace(value, "%0A", "\n", 0);
    return g_string_free(value, FALSE);
}

static void read_disposition(CroftMultipart *multipart, const char *line)
{
    for (const char *at = strchr(line, ';'); at != NULL; at = strchr(at, ';')) {
        const char *key = at + 1 + strspn(at + 1, " \t");

        at = key + strcspn(key, "=;");
        if (*at != '=')
            continue;

        gboolean quoted = at[1] == '"';
        const char *value = at + 1 + quoted;
        char **kept = NULL;

        at = strchrnul(value, quoted ? '"' : ';');
        if (g_ascii_strncasecmp(key, "name=", strlen("name=")) == 0)
            kept = &multipart->name;
        else if (g_ascii_strncasecmp(key, "filename=", strlen("filename=")) == 0)
            kept = &multipart->filename;
        if (kept != NULL && *kept == NULL)
            *kept = unescape(value, at - value);
    }
}

/* What follows a boundary: two dashes, or the rest of its line and the headers. */
static gboolean read_head(CroftMultipart *multipart, const guint8 *data, gsize size,
                          CroftMultipartEvent *event, GError **error)
{
    if (size >= 2 && memcmp(data, "--", 2) == 0) {
        multipart->state = EPILOGUE;
        return TRUE;
    }

    const guint8 *end = memmem(data, MIN(size, CROFT_MULTIPART_HEAD_MAX), "\r\n\r\n", 4);
    if (end == NULL)
        return size < CROFT_MULTIPART_HEAD_MAX ||
               croft_fail(error, CROFT_ERROR_TOO_LARGE, _("A part's headers may have %d KiB"),
                          CROFT_MULTIPART_HEAD_MAX / 1024);
    if (++multipart->parts > CROFT_MULTIPART_PARTS_MAX)
        return croft_fail(error, CROFT_ERROR_TOO_LARGE,
                          _("A form may have %d parts: send the rest in another"),
                          CROFT_MULTIPART_PARTS_MAX);

    g_autofree char *head = g_strndup((const char *)data, end - data + 2);
    if (memchr(data, '\0', end - data) != NULL ||
        !g_str_has_prefix(head + strspn(head, " \t"), "\r\n"))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("A part's headers are not valid, or the data holds the boundary"));

    g_auto(GStrv) lines = g_strsplit(head, "\r\n", -1);
    g_clear_pointer(&multipart->name, g_free);
    g_clear_pointer(&multipart->filename, g_free);
    for (char **line = lines; *line != NULL; line++) {
        if (g_ascii_strncasecmp(*line, DISPOSITION, strlen(DISPOSITION)) == 0)
            read_disposition(multipart, *line);
    }
    multipart->taken += end - data + 4;
    multipart->state = BODY;
    *event = (CroftMultipartEvent){CROFT_MULTIPART_BEGIN, multipart->name, multipart->filename};
    return TRUE;
}

gboolean croft_multipart_next(CroftMultipart *multipart, CroftMultipartEvent *event, GError **error)
{
    gsize length = strlen(multipart->delimiter);

    *event = (CroftMultipartEvent){CROFT_MULTIPART_NONE};
    while (multipart->state != EPILOGUE && multipart->taken < multipart->input->len) {
        const guint8 *data = multipart->input->data + multipart->taken;
        gsize size = multipart->input->len - multipart->taken;
        gboolean in_body = multipart->state == BODY;

        if (multipart->state == HEAD)
            return read_head(multipart, data, size, event, error);

        /* The last bytes may be the start of a delimiter. */
        const guint8 *found = memmem(data, size, multipart->delimiter, length);
        gsize plain = found != NULL ? (gsize)(found - data) : size - MIN(size, length - 1);

        if (plain == 0 && found == NULL)
            break;
        multipart->taken += plain > 0 ? plain : length;
        if (plain == 0)
            multipart->state = HEAD;
        if (in_body) {
            *event = (CroftMultipartEvent){plain > 0 ? CROFT_MULTIPART_DATA : CROFT_MULTIPART_END,
                                           .data = data, .size = plain};
            break;
        }
    }
    return TRUE;
}

gboolean croft_multipart_finish(CroftMultipart *multipart, GError **error)
{
    return multipart->state == EPILOGUE ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("The form ends before its closing boundary"));
}
