/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/json.h"
#include "common/key.h"
#include "common/names.h"
#include "gateway/e2b/envelope.h"
#include "gateway/e2b/multipart.h"
#include "gateway/e2b/rules.h"
#include "support/suite.h"

#define ROUNDS 500
#define BOUNDARY "--b0"

/* Mostly pieces of the delimiter, which are what a parser trips over. */
static void append_noise(GString *out, GRand *rand, int pieces_max)
{
    static const char *const pieces[] = {"\r",        "\n", "\r\n", "-", "--",
                                         "\r\n----b", "\"", ";",    "x"};

    for (int i = g_rand_int_range(rand, 0, pieces_max); i > 0; i--) {
        if (g_rand_int_range(rand, 0, 8) == 0)
            g_string_append_c(out, (char)g_rand_int_range(rand, -128, '0'));
        else
            g_string_append(out, pieces[g_rand_int_range(rand, 0, G_N_ELEMENTS(pieces))]);
    }
}

START_TEST(a_frame_is_read_back_and_no_other_length_is)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GString) frame = g_string_new(NULL);
        gsize start = croft_envelope_open(frame, CROFT_ENVELOPE_MESSAGE), length;
        GError *error = NULL;
        const char *message;

        append_noise(frame, rand, 300);
        croft_envelope_close(frame, start);
        croft_assert_ok(croft_envelope_read(frame->str, frame->len, &message, &length, &error),
                        error);
        ck_assert_ptr_eq(message, frame->str + CROFT_ENVELOPE_HEADER_SIZE);
        ck_assert_uint_eq(length, frame->len - CROFT_ENVELOPE_HEADER_SIZE);

        gsize cut = g_rand_int_range(rand, 0, (int)frame->len);
        g_autofree char *shorter = g_memdup2(frame->str, cut);
        ck_assert(!croft_envelope_read(shorter, cut, &message, &length, &error));
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "exactly one");
        ck_assert(!croft_envelope_read(frame->str, frame->len + 1, &message, &length, &error));
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "exactly one");
        frame->str[0] = (char)g_rand_int_range(rand, 1, 256);
        ck_assert(!croft_envelope_read(frame->str, frame->len, &message, &length, &error));
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "flags");
    }
}
END_TEST

START_TEST(frames_have_connects_layout)
{
    g_autoptr(GString) frames = g_string_new(NULL);

    croft_envelope_append(frames, CROFT_ENVELOPE_MESSAGE, g_variant_new_parsed("{'a': 1}"));
    croft_envelope_append(frames, CROFT_ENVELOPE_END, g_variant_new("a{sv}", NULL));
    ck_assert_uint_eq(frames->len, 19);
    ck_assert_mem_eq(frames->str, "\0\0\0\0\7{\"a\":1}\2\0\0\0\2{}", 19);
}
END_TEST

/* Writes each part as [name|filename]data<end>. Without @rand the form is fed in one piece. */
static gboolean read_form(const GString *form, GRand *rand, GString *parts, GError **error)
{
    g_autoptr(CroftMultipart) multipart = croft_multipart_new(BOUNDARY, error);
    CroftMultipartEvent event;

    for (gsize at = 0, size; at < form->len; at += size) {
        size = rand != NULL ? (gsize)g_rand_int_range(rand, 1, 24) : form->len;
        size = MIN(size, form->len - at);
        croft_multipart_feed(multipart, form->str + at, size);
        do {
            if (!croft_multipart_next(multipart, &event, error))
                return FALSE;
            if (event.kind == CROFT_MULTIPART_BEGIN)
                g_string_append_printf(parts, "[%s|%s]", event.name != NULL ? event.name : "",
                                       event.filename != NULL ? event.filename : "");
            if (event.kind == CROFT_MULTIPART_DATA)
                g_string_append_len(parts, (const char *)event.data, (gssize)event.size);
            if (event.kind == CROFT_MULTIPART_END)
                g_string_append(parts, "<end>");
        } while (event.kind != CROFT_MULTIPART_NONE);
    }
    return croft_multipart_finish(multipart, error);
}

static GString *make_form(GRand *rand, GString *parts)
{
    GString *form = g_string_new(g_rand_boolean(rand) ? "a preamble\r\n" : "");

    for (int i = g_rand_int_range(rand, 0, 5); i > 0; i--) {
        g_string_append_printf(
            form,
            "--" BOUNDARY "\r\ncontent-disposition: form-data; name=\"file\"; "
            "filename=\"a/%d; name=\\\\%%22ü\\\"\r\nContent-Type: text/plain\r\n\r\n",
            i);
        g_string_append_printf(parts, "[file|a/%d; name=\\\"ü\\]", i);

        gsize start = form->len;
        append_noise(form, rand, 60);
        g_string_append_len(parts, form->str + start, (gssize)(form->len - start));
        g_string_append(parts, "<end>");
        g_string_append(form, "\r\n");
    }
    return g_string_append(form, "--" BOUNDARY "--");
}

START_TEST(a_form_reads_the_same_in_any_pieces)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GString) expected = g_string_new(NULL);
        g_autoptr(GString) form = make_form(rand, expected);
        g_autoptr(GString) parts = g_string_new(NULL);
        g_autoptr(GString) whole = g_string_new_len(form->str, (gssize)form->len);
        GError *error = NULL;

        append_noise(whole, rand, 5);
        croft_assert_ok(read_form(whole, round % 4 > 0 ? rand : NULL, parts, &error), error);
        ck_assert(g_string_equal(parts, expected));

        /* A form that is cut off gives a start of the same, and never counts as whole. */
        g_string_truncate(form, g_rand_int_range(rand, 0, (int)form->len));
        ck_assert(!read_form(form, rand, g_string_truncate(parts, 0), &error));
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "closing boundary");
        ck_assert(parts->len <= expected->len);
        ck_assert_mem_eq(parts->str, expected->str, parts->len);
    }
}
END_TEST

START_TEST(a_damaged_form_has_one_outcome_in_any_pieces)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < 4 * ROUNDS; round++) {
        g_autoptr(GString) at_once = g_string_new(NULL);
        g_autoptr(GString) in_pieces = g_string_new(NULL);
        g_autoptr(GString) form = make_form(rand, at_once);

        for (int i = g_rand_int_range(rand, 1, 6); i > 0; i--)
            form->str[g_rand_int_range(rand, 0, (int)form->len)] =
                "\0\r\n\";=-"[g_rand_int_range(rand, 0, 7)];
        ck_assert_int_eq(read_form(form, NULL, g_string_truncate(at_once, 0), NULL),
                         read_form(form, rand, in_pieces, NULL));
        ck_assert(g_string_equal(at_once, in_pieces));
    }
}
END_TEST

START_TEST(a_form_has_limits)
{
    g_autofree char *filler = g_strnfill(CROFT_MULTIPART_HEAD_MAX, 'x');
    g_autoptr(GString) form = g_string_new("--" BOUNDARY "\r\nName: ");
    g_autoptr(GString) parts = g_string_new(NULL);
    GError *error = NULL;

    ck_assert_ptr_null(croft_multipart_new(filler, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "boundary");
    ck_assert_ptr_null(croft_multipart_new(NULL, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "boundary");
    ck_assert(!read_form(g_string_append(form, filler), NULL, parts, &error));
    croft_assert_error(error, CROFT_ERROR_TOO_LARGE, "headers");

    g_string_truncate(form, 0);
    for (int i = 0; i <= CROFT_MULTIPART_PARTS_MAX; i++)
        g_string_append(form, "--" BOUNDARY "\r\n\r\n\r\n");
    ck_assert(!read_form(form, NULL, parts, &error));
    croft_assert_error(error, CROFT_ERROR_TOO_LARGE, "parts");
}
END_TEST

START_TEST(no_rule_is_loosened_in_translation)
{
    static const struct {
        const char *network;
        gboolean internet;
        const char *egress; /* NULL if it is not served */
    } cases[] = {
        {"{}", TRUE, "\"open\""},
        {"{}", FALSE, "\"none\""},
        {"{\"allowOut\": [], \"denyOut\": [], \"rules\": {}}", TRUE, "\"open\""},
        {"{\"denyOut\": [\"8.8.8.8\", \"0.0.0.0/0\"]}", TRUE, "\"none\""},
        {"{\"allowOut\": [\"a.test\"]}", TRUE, "[\"a.test\"]"},
        {"{\"allowOut\": [\"a.test\"], \"denyOut\": [\"0.0.0.0/0\"]}", FALSE, "[\"a.test\"]"},
        {"{\"allowOut\": [\"0.0.0.0/0\"], \"denyOut\": [\"8.8.8.8\"]}", TRUE, "\"open\""},
        {"{\"allowOut\": [\"a.test\"], \"dnsServers\": [\"192.0.2.1\"]}", TRUE,
         "[\"a.test\",\"192.0.2.1\"]"},
        {"{\"allowOut\": [\"192.0.2.2\"], \"dnsServers\": [\"192.0.2.1\"]}", TRUE,
         "[\"192.0.2.2\"]"},
        {"{\"dnsServers\": [\"192.0.2.1\"]}", FALSE, "\"none\""},
        {"{\"denyOut\": [\"8.8.8.8\"]}", FALSE, "\"none\""},
        {"{\"denyOut\": [\"8.8.8.8\"]}", TRUE, "[\"*\",\"!8.8.8.8\",\"!::/0\"]"},
        {"{\"denyOut\": [\"8.0.0.0/8\", \"2001:db8::1\"], \"allowOut\": [\"8.8.8.8\"]}", TRUE,
         "[\"*\",\"!8.0.0.0/8\",\"!2001:db8::1\",\"8.8.8.8\"]"},
        {"{\"denyOut\": [\"8.8.8.8\"], \"allowOut\": [\"a.test\"]}", TRUE, "[\"a.test\"]"},
        {"{\"egressProxy\": {\"address\": \"a.test:1080\"}}", TRUE, NULL},
        {"{\"rules\": {\"a.test\": []}}", TRUE, NULL},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(CroftMembers) read = {0};
        g_autoptr(GVariant) network =
            croft_json_parse(cases[i].network, strlen(cases[i].network), 100, NULL);
        GError *error = NULL;
        GVariant *egress = croft_e2b_rules_to_egress(&read, network, cases[i].internet, &error);
        g_autofree char *json = egress != NULL ? croft_json_format(egress) : NULL;

        ck_assert_pstr_eq(json, cases[i].egress);
        if (egress == NULL)
            croft_assert_error(error, CROFT_E2B_ERROR_UNSUPPORTED, "does not serve");
    }
}
END_TEST

START_TEST(a_key_is_the_same_in_either_spelling)
{
    g_autofree char *id = croft_id_new(), *secret = croft_random_hex(48);
    g_autofree char *key = g_strconcat("croft_", id, "_", secret, NULL);
    g_autofree char *spelt = croft_key_to_e2b(key), *back = croft_key_normalize(spelt);
    g_autofree char *no_secret = g_strconcat("e2b_", id, NULL);
    g_autofree char *derived = g_strconcat(spelt, "_", id, NULL);
    const char *const others[] = {key, no_secret, derived, "e2b_", "e2b_0123", ""};

    ck_assert(g_regex_match_simple("^e2b_[0-9a-f]+$", spelt, 0, 0));
    ck_assert_str_eq(back, key);
    for (gsize i = 0; i < G_N_ELEMENTS(others); i++) {
        g_autofree char *same = croft_key_normalize(others[i]);

        ck_assert_str_eq(same, others[i]);
    }
}
END_TEST

CROFT_TEST_MAIN(a_frame_is_read_back_and_no_other_length_is, frames_have_connects_layout,
                a_form_reads_the_same_in_any_pieces, a_damaged_form_has_one_outcome_in_any_pieces,
                a_form_has_limits, no_rule_is_loosened_in_translation,
                a_key_is_the_same_in_either_spelling)
