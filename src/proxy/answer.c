/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/answer.h"

#include "common/page.h"

#define SWITCHING_PROTOCOLS 101
#define NO_CONTENT 204
#define NOT_MODIFIED 304

CroftAnswer *croft_answer_new(const CroftRequest *request)
{
    CroftAnswer answer = {.request = request, .head = g_byte_array_new()};

    return g_memdup2(&answer, sizeof answer);
}

void croft_answer_free(CroftAnswer *answer)
{
    g_byte_array_unref(answer->head);
    g_free(answer);
}

/* Without Domain a cookie stays with the name that set it. */
static char *confine_cookie(const char *value, gpointer unused)
{
    if (croft_cookie_is_ours(value))
        return NULL;

    g_auto(GStrv) parts = g_strsplit(value, ";", -1);
    GString *kept = g_string_new(parts[0]);

    for (guint i = 1; parts[0] != NULL && parts[i] != NULL; i++) {
        g_autofree char *name = g_strstrip(g_strndup(parts[i], strcspn(parts[i], "=")));

        if (g_ascii_strcasecmp(name, "domain") != 0)
            g_string_append(g_string_append_c(kept, ';'), parts[i]);
    }
    return g_string_free(kept, FALSE);
}

/* The edge cannot tell a close from a cut, but it can tell that the last chunk is missing. */
static gboolean makes_chunks(const CroftAnswer *answer)
{
    return answer->body.state == CROFT_BODY_UNTIL_CLOSE && answer->request->takes_chunks;
}

static gboolean begin_body(CroftAnswer *answer, CroftHead *head, guint status)
{
    /* As RFC 9112 says, the coding overrides the length; but such a server is not trusted again. */
    gboolean has_both = croft_head_get(head, "transfer-encoding") != NULL &&
                        croft_head_get(head, "content-length") != NULL;

    if (has_both)
        croft_head_remove(head, "content-length");
    if (!croft_body_init(&answer->body, head))
        return FALSE;
    if (answer->request->is_head || status == NO_CONTENT || status == NOT_MODIFIED)
        answer->body.state = CROFT_BODY_COMPLETE;
    answer->state =
        answer->body.state == CROFT_BODY_COMPLETE ? CROFT_ANSWER_COMPLETE : CROFT_ANSWER_BODY;
    answer->keeps_alive = answer->request->is_repeatable && !has_both &&
                          answer->body.state != CROFT_BODY_UNTIL_CLOSE &&
                          g_str_equal(head->words[0], "HTTP/1.1") &&
                          !croft_head_lists(head, "connection", "close");
    croft_head_remove(head, "connection");
    croft_head_remove(head, "keep-alive");
    if (makes_chunks(answer))
        croft_head_add(head, "transfer-encoding", "chunked");
    return TRUE;
}

static gboolean pass_head(CroftAnswer *answer, GByteArray *out)
{
    g_autoptr(CroftHead) head = croft_head_parse(answer->head->data, answer->head->len);
    guint64 status;

    g_byte_array_set_size(answer->head, 0);
    if (head == NULL || strlen(head->words[1]) != 3 ||
        !(g_str_equal(head->words[0], "HTTP/1.1") || g_str_equal(head->words[0], "HTTP/1.0")) ||
        !g_ascii_string_to_unsigned(head->words[1], 10, 100, 999, &status, NULL))
        return FALSE;
    if (status == SWITCHING_PROTOCOLS) {
        if (!answer->request->is_upgrade)
            return FALSE;
        answer->state = CROFT_ANSWER_TUNNEL;
    } else if (status < 200 ? ++answer->interim > CROFT_ANSWER_INTERIM_MAX
                            : !begin_body(answer, head, status)) {
        return FALSE;
    }
    g_free(head->words[0]);
    head->words[0] = g_strdup("HTTP/1.1");
    croft_head_remove(head, CROFT_PAGE_MARKER);
    croft_head_edit(head, "set-cookie", confine_cookie, NULL);
    croft_head_write(head, out);
    return TRUE;
}

static gssize feed_head(CroftAnswer *answer, const guint8 *bytes, gsize size, GByteArray *out)
{
    guint held = answer->head->len;

    if (held >= CROFT_HEAD_BYTES_MAX)
        return -1;
    g_byte_array_append(answer->head, bytes, MIN(size, CROFT_HEAD_BYTES_MAX - held));

    gsize length = croft_head_measure(answer->head->data, answer->head->len, held);
    if (length == 0)
        return answer->head->len - held;
    g_byte_array_set_size(answer->head, length);
    return pass_head(answer, out) ? (gssize)(length - held) : -1;
}

static void put_chunk(GByteArray *out, const guint8 *bytes, gsize size)
{
    char line[24];

    g_byte_array_append(out, (guint8 *)line, g_snprintf(line, sizeof line, "%zx\r\n", size));
    g_byte_array_append(out, bytes, size);
    g_byte_array_append(out, (const guint8 *)"\r\n", 2);
}

static gssize feed_body(CroftAnswer *answer, const guint8 *bytes, gsize size, GByteArray *out)
{
    gssize used = croft_body_scan(&answer->body, bytes, size);

    if (makes_chunks(answer))
        put_chunk(out, bytes, size);
    else if (used > 0)
        g_byte_array_append(out, bytes, used);
    if (answer->body.state == CROFT_BODY_COMPLETE)
        answer->state = CROFT_ANSWER_COMPLETE;
    return used;
}

gboolean croft_answer_feed(CroftAnswer *answer, const guint8 *bytes, gsize size, GByteArray *out)
{
    for (gssize used = 0; size > 0; bytes += used, size -= used) {
        answer->has_begun = TRUE;
        switch (answer->state) {
        case CROFT_ANSWER_HEAD:
            used = feed_head(answer, bytes, size, out);
            break;
        case CROFT_ANSWER_BODY:
            used = feed_body(answer, bytes, size, out);
            break;
        case CROFT_ANSWER_TUNNEL:
            g_byte_array_append(out, bytes, size);
            return TRUE;
        default:
            /* These bytes would be taken for the next visitor's answer. */
            answer->keeps_alive = FALSE;
            return TRUE;
        }
        if (used < 0)
            return FALSE;
    }
    return TRUE;
}

gboolean croft_answer_end(CroftAnswer *answer, GByteArray *out)
{
    answer->keeps_alive = FALSE;
    if (answer->state == CROFT_ANSWER_BODY && answer->body.state == CROFT_BODY_UNTIL_CLOSE) {
        if (makes_chunks(answer))
            put_chunk(out, (const guint8 *)"", 0);
        answer->state = CROFT_ANSWER_COMPLETE;
    }
    return answer->state == CROFT_ANSWER_COMPLETE || answer->state == CROFT_ANSWER_TUNNEL;
}
