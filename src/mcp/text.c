/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "mcp/text.h"

#include <glib/gi18n.h>

#define REPLACEMENT "\xef\xbf\xbd"
#define ESCAPE 0x1b
#define GAP_NOTE_MAX 64
#define UTF8_LENGTH_MAX 4

static gboolean is_continuation(char byte)
{
    return ((guchar)byte & 0xc0) == 0x80;
}

/* Of a control sequence such as a colour's, or 0. */
static gsize sequence_length(const char *at, gsize left)
{
    gsize length = 2;

    if (left <= length || at[0] != ESCAPE || at[1] != '[')
        return 0;
    while (length < left && at[length] >= ' ' && at[length] < '@')
        length++;
    return length < left && at[length] >= '@' && at[length] <= '~' ? length + 1 : 0;
}

static GString *clean(const char *bytes, gsize size)
{
    GString *text = g_string_sized_new(size);

    for (gsize at = 0, length; at < size; at += length) {
        if ((length = sequence_length(bytes + at, size - at)) > 0)
            continue;

        gunichar character = g_utf8_get_char_validated(bytes + at, (gssize)(size - at));
        gboolean valid = g_unichar_validate(character) && character != 0;

        length = valid ? (gsize)(g_utf8_next_char(bytes + at) - (bytes + at)) : 1;
        if (valid && (!g_unichar_iscntrl(character) || strchr("\t\n\r", bytes[at]) != NULL))
            g_string_append_len(text, bytes + at, (gssize)length);
        else
            g_string_append(text, REPLACEMENT);
    }
    return text;
}

char *croft_mcp_text_fit(const void *bytes, gsize size, gsize max)
{
    g_autoptr(GString) text = clean(bytes, size);

    if (text->len <= max)
        return g_string_free(g_steal_pointer(&text), FALSE);

    /* More of the end, which is where a command says what went wrong. */
    gsize room = max - GAP_NOTE_MAX, head = room / 3, tail = text->len - (room - head);
    while (is_continuation(text->str[head]))
        head--;
    while (is_continuation(text->str[tail]))
        tail++;
    return g_strdup_printf("%.*s\n[... %zu bytes left out ...]\n%s", (int)head, text->str,
                           tail - head, text->str + tail);
}

void croft_mcp_text_append_part(GString *text, const char *heading, const char *part)
{
    if (*part == '\0')
        return;
    if (heading != NULL)
        g_string_append_printf(text, "[%s]\n", heading);
    g_string_append_printf(text, "%s%s", part, g_str_has_suffix(part, "\n") ? "" : "\n");
}

gsize croft_mcp_text_whole(const void *bytes, gsize size)
{
    for (gsize tail = 1; tail < UTF8_LENGTH_MAX && tail <= size; tail++) {
        const char *start = (const char *)bytes + size - tail;

        if (!is_continuation(*start))
            return (gsize)(g_utf8_next_char(start) - start) > tail ? size - tail : size;
    }
    return size;
}

static gsize after_line(const GString *text, gsize at)
{
    const char *end = memchr(text->str + at, '\n', text->len - at);

    return end != NULL ? (gsize)(end + 1 - text->str) : text->len;
}

CroftMcpLines croft_mcp_text_lines(const GString *text, gint64 first, gint64 count, gsize max)
{
    CroftMcpLines lines = {0};

    for (; first > 1 && lines.start < text->len; first--)
        lines.start = after_line(text, lines.start);
    for (lines.end = lines.start; lines.count < count && lines.end < text->len; lines.count++) {
        gsize next = after_line(text, lines.end);

        if (next - lines.start <= max) {
            lines.end = next;
            continue;
        }
        if (lines.count == 0) {
            lines.end += croft_mcp_text_whole(text->str + lines.start, max);
            lines.count = 1;
        }
        break;
    }
    return lines;
}

static const char *find(const GString *text, gsize from, const GString *part)
{
    return memmem(text->str + from, text->len - from, part->str, part->len);
}

static void use_crlf(GString *text)
{
    g_autoptr(GString) converted = g_string_sized_new(text->len);

    for (gsize i = 0; i < text->len; i++) {
        if (text->str[i] == '\n' && (i == 0 || text->str[i - 1] != '\r'))
            g_string_append_c(converted, '\r');
        g_string_append_c(converted, text->str[i]);
    }
    g_string_assign(text, converted->str);
}

static gboolean has_only_crlf(const GString *text)
{
    gboolean any = FALSE;

    for (gsize i = 0; i < text->len; i++) {
        if (text->str[i] == '\n' && (i == 0 || text->str[i - 1] != '\r'))
            return FALSE;
        any |= text->str[i] == '\n';
    }
    return any;
}

gsize croft_mcp_text_replace(GString *text, const char *old, const char *new, gboolean all,
                             gsize max, GError **error)
{
    g_autoptr(GString) sought = g_string_new(old);
    g_autoptr(GString) given = g_string_new(new);
    g_autoptr(GString) result = g_string_new(NULL);
    gsize count = 0, at = 0;

    if (has_only_crlf(text)) {
        use_crlf(sought);
        use_crlf(given);
    }

    const char *found = sought->len > 0 ? find(text, 0, sought) : NULL;
    if (found == NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("\"oldText\" is not in the file: read it, and quote it exactly"));
    if (!all && find(text, found + 1 - text->str, sought) != NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("\"oldText\" is in the file more than once: quote more of what is "
                            "around it, or set \"replaceAll\""));
    for (; found != NULL && result->len <= max; found = find(text, at, sought), count++) {
        g_string_append_len(result, text->str + at, found - (text->str + at));
        g_string_append_len(result, given->str, (gssize)given->len);
        at = found - text->str + sought->len;
    }
    g_string_append_len(result, text->str + at, (gssize)(text->len - at));
    if (result->len > max)
        return croft_fail(error, CROFT_ERROR_TOO_LARGE,
                          _("The file would be too large to edit: use a command such as sed"));
    g_string_append_len(g_string_truncate(text, 0), result->str, (gssize)result->len);
    return count;
}
