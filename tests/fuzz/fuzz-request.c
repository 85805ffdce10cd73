/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An HTTP message's head and body; for a request, also what a hosted application gets. */
#include "fuzz/support.h"
#include "proxy/hosted/request.h"
#include "proxy/http/body.h"

/* The application must read the same message, and find none of our tokens in it. */
static void check_forwarded(const CroftHostedRequest *request, const CroftBody *body)
{
    const GByteArray *sent = request->forwarded;
    g_autoptr(CroftHead) head = croft_head_parse(CROFT_HEAD_REQUEST, sent->data, sent->len);
    CroftBody its_body;

    g_assert_cmpuint(croft_head_measure(sent->data, sent->len, 0), ==, sent->len);
    /* One header is added, which may be one too many. */
    if (head == NULL && !request->is_replayable)
        return;
    g_assert_nonnull(head);
    g_assert_true(croft_body_init(&its_body, head));
    g_assert_true(its_body.state == body->state && its_body.length == body->length);

    g_autoptr(CroftHostedRequest) again = croft_hosted_request_from_head(head);
    g_assert_nonnull(again);
    croft_hosted_request_finish(again, head, NULL);
    g_assert_cmpuint(again->candidates->len, ==, 0);
    g_assert_cmpuint(again->tokens->len, ==, 0);
    g_assert_false(again->cookie_refused);
    g_assert_null(again->location);
    g_assert_cmpmem(again->forwarded->data, again->forwarded->len, sent->data, sent->len);
}

static void check_request(CroftHead *head, const CroftBody *body)
{
    g_autoptr(CroftHostedRequest) request = croft_hosted_request_from_head(head);

    if (request == NULL)
        return;
    croft_hosted_request_finish(request, head, NULL);
    g_assert_true(request->port == 0 || croft_id_is_valid(request->subdomain));
    g_assert_cmpuint(request->tokens->len, <=, CROFT_PORT_TOKENS_MAX);
    /* A browser drops tabs from a URL, and takes a backslash for a slash. */
    if (request->location != NULL) {
        char next = request->location[1 + strspn(request->location + 1, "\t")];
        g_assert_true(request->location[0] == '/' && next != '/' && next != '\\');
    }
    check_forwarded(request, body);
}

static void read_request(FuzzPieces *input, GString *log)
{
    const guint8 *start = input->rest, *piece;
    gsize size, length = 0;
    g_autoptr(GByteArray) content = g_byte_array_new();
    CroftBody body;

    while (length == 0 && fuzz_pieces_next(input, &piece, &size))
        length = croft_head_measure(start, input->rest - start, piece - start);
    g_string_append_printf(log, "head %zu\n", length);

    g_autoptr(CroftHead) head = croft_head_parse(CROFT_HEAD_REQUEST, start, length);
    if (head == NULL)
        head = croft_head_parse(CROFT_HEAD_RESPONSE, start, length);
    if (head == NULL || !croft_body_init(&body, head))
        return;
    if (input->state == 0 && head->method != NULL)
        check_request(head, &body);

    piece = start + length;
    size = input->rest - piece;
    do {
        gssize used = croft_body_scan(&body, piece, size, content);

        if (used < 0) {
            g_string_append(log, "malformed");
            return;
        }
        g_assert_true((gsize)used == size || body.state == CROFT_BODY_COMPLETE);
        length += used;
    } while (fuzz_pieces_next(input, &piece, &size));
    g_string_append_printf(log, "message %zu, state %d, content %u", length, body.state,
                           content->len);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_read_whole_and_split(data, size, read_request);
    return 0;
}
