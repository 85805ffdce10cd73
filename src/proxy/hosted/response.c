/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/hosted/response.h"

#include "common/page.h"

CroftHostedResponse *croft_hosted_response_new(const CroftHostedRequest *request)
{
    CroftHostedResponse response = {.request = request, .head = g_byte_array_new()};

    return g_memdup2(&response, sizeof response);
}

void croft_hosted_response_free(CroftHostedResponse *response)
{
    g_byte_array_unref(response->head);
    g_free(response);
}

/* Without Domain a cookie stays with the name that set it. */
static char *strip_cookie_domain(const char *value, gpointer unused)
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

/* The edge cannot tell a close from a truncation, but it notices a missing last chunk. */
static gboolean adds_chunking(const CroftHostedResponse *response)
{
    return response->body.state == CROFT_BODY_UNTIL_CLOSE && response->request->accepts_chunked;
}

static gboolean begin_body(CroftHostedResponse *response, CroftHead *head)
{
    /* Transfer-Encoding overrides Content-Length (RFC 9112), but the connection is not reused. */
    gboolean has_both = croft_head_get(head, "transfer-encoding") != NULL &&
                        croft_head_get(head, "content-length") != NULL;

    if (has_both)
        croft_head_remove(head, "content-length");
    if (!croft_body_init(&response->body, head))
        return FALSE;
    if (response->request->is_head || croft_head_status_is_bodiless(head))
        response->body.state = CROFT_BODY_COMPLETE;
    response->state =
        response->body.state == CROFT_BODY_COMPLETE ? CROFT_RESPONSE_COMPLETE : CROFT_RESPONSE_BODY;
    response->keeps_alive = response->request->is_replayable && !has_both &&
                            response->body.state != CROFT_BODY_UNTIL_CLOSE && head->is_http_1_1 &&
                            !croft_head_lists(head, "connection", "close");
    croft_head_remove(head, "connection");
    croft_head_remove(head, "keep-alive");
    if (adds_chunking(response))
        croft_head_add(head, "transfer-encoding", "chunked");
    return TRUE;
}

static gboolean pass_head(CroftHostedResponse *response, GByteArray *out)
{
    g_autoptr(CroftHead) head =
        croft_head_parse(CROFT_HEAD_RESPONSE, response->head->data, response->head->len);

    g_byte_array_set_size(response->head, 0);
    if (head == NULL)
        return FALSE;
    if (head->status == HTTP_STATUS_SWITCHING_PROTOCOLS) {
        if (!response->request->is_upgrade)
            return FALSE;
        response->state = CROFT_RESPONSE_TUNNEL;
    } else if (head->status < HTTP_STATUS_OK ? ++response->interim > CROFT_HEAD_INTERIM_MAX
                                             : !begin_body(response, head)) {
        return FALSE;
    }
    head->is_http_1_1 = TRUE;
    croft_head_remove(head, CROFT_PAGE_MARKER);
    croft_head_edit(head, "set-cookie", strip_cookie_domain, NULL);
    croft_head_write(head, out);
    return TRUE;
}

static gssize feed_head(CroftHostedResponse *response, const guint8 *bytes, gsize size,
                        GByteArray *out)
{
    guint held = response->head->len;

    if (held >= CROFT_HEAD_BYTES_MAX)
        return -1;
    g_byte_array_append(response->head, bytes, MIN(size, CROFT_HEAD_BYTES_MAX - held));

    gsize length = croft_head_measure(response->head->data, response->head->len, held);
    if (length == 0)
        return response->head->len - held;
    g_byte_array_set_size(response->head, length);
    return pass_head(response, out) ? (gssize)(length - held) : -1;
}

static void put_chunk(GByteArray *out, const guint8 *bytes, gsize size)
{
    char line[24];

    g_byte_array_append(out, (guint8 *)line, g_snprintf(line, sizeof line, "%zx\r\n", size));
    g_byte_array_append(out, bytes, size);
    g_byte_array_append(out, (const guint8 *)"\r\n", 2);
}

static gssize feed_body(CroftHostedResponse *response, const guint8 *bytes, gsize size,
                        GByteArray *out)
{
    gssize used = croft_body_scan(&response->body, bytes, size, NULL);

    if (adds_chunking(response))
        put_chunk(out, bytes, size);
    else if (used > 0)
        g_byte_array_append(out, bytes, used);
    if (response->body.state == CROFT_BODY_COMPLETE)
        response->state = CROFT_RESPONSE_COMPLETE;
    return used;
}

gboolean croft_hosted_response_feed(CroftHostedResponse *response, const guint8 *bytes, gsize size,
                                    GByteArray *out)
{
    for (gssize used = 0; size > 0; bytes += used, size -= used) {
        response->has_begun = TRUE;
        switch (response->state) {
        case CROFT_RESPONSE_HEAD:
            used = feed_head(response, bytes, size, out);
            break;
        case CROFT_RESPONSE_BODY:
            used = feed_body(response, bytes, size, out);
            break;
        case CROFT_RESPONSE_TUNNEL:
            g_byte_array_append(out, bytes, size);
            return TRUE;
        default:
            /* These bytes would be taken for the next client's response. */
            response->keeps_alive = FALSE;
            return TRUE;
        }
        if (used < 0)
            return FALSE;
    }
    return TRUE;
}

gboolean croft_hosted_response_end(CroftHostedResponse *response, GByteArray *out)
{
    response->keeps_alive = FALSE;
    if (response->state == CROFT_RESPONSE_BODY && response->body.state == CROFT_BODY_UNTIL_CLOSE) {
        if (adds_chunking(response))
            put_chunk(out, (const guint8 *)"", 0);
        response->state = CROFT_RESPONSE_COMPLETE;
    }
    return response->state == CROFT_RESPONSE_COMPLETE || response->state == CROFT_RESPONSE_TUNNEL;
}
