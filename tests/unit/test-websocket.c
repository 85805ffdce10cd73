/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/websocket.h"
#include "support/suite.h"

#define ROUNDS 300
#define BYTES(text) (const guint8 *)(text), sizeof(text) - 1

static void expect(CroftWebsocket *websocket, CroftWebsocketKind kind, const void *data, gsize size)
{
    g_autoptr(GError) error = NULL;
    CroftWebsocketMessage message;

    croft_assert_ok(croft_websocket_next(websocket, &message, &error), error);
    ck_assert_int_eq(message.kind, kind);
    ck_assert_uint_eq(message.size, size);
    ck_assert(size == 0 || memcmp(message.data, data, size) == 0);
}

START_TEST(the_examples_of_the_rfc_are_read)
{
    g_autoptr(CroftWebsocket) server = croft_websocket_new(FALSE);
    g_autoptr(CroftWebsocket) client = croft_websocket_new(TRUE);

    g_byte_array_append(server->input, BYTES("\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58"));
    expect(server, CROFT_WEBSOCKET_TEXT, "Hello", 5);

    /* With a ping between the fragments. */
    g_byte_array_append(client->input, BYTES("\x01\x03Hel\x89\x02hi"));
    expect(client, CROFT_WEBSOCKET_NONE, NULL, 0);
    g_byte_array_append(client->input, BYTES("\x80\x02lo"));
    expect(client, CROFT_WEBSOCKET_TEXT, "Hello", 5);
    ck_assert_uint_eq(client->output->len, 8);
    ck_assert_uint_eq(client->output->data[0], 0x80 | CROFT_WEBSOCKET_PONG);
}
END_TEST

START_TEST(bad_frames_are_refused_by_their_header)
{
    static const struct {
        const guint8 *bytes;
        gsize size;
        CroftError code;
        const char *part;
    } cases[] = {
        {BYTES("\x81\x80"), CROFT_ERROR_INVALID_REQUEST, "masked"},
        {BYTES("\xc1\x00"), CROFT_ERROR_INVALID_REQUEST, "reserved"},
        {BYTES("\x83\x00"), CROFT_ERROR_INVALID_REQUEST, "opcode"},
        {BYTES("\x80\x00"), CROFT_ERROR_INVALID_REQUEST, "order"},
        {BYTES("\x01\x00\x81\x00"), CROFT_ERROR_INVALID_REQUEST, "order"},
        {BYTES("\x09\x00"), CROFT_ERROR_INVALID_REQUEST, "control"},
        {BYTES("\x82\x7f\xff\xff\xff\xff\xff\xff\xff\xff"), CROFT_ERROR_TOO_LARGE, "MiB"},
        {BYTES("\x02\x01x\x00\x7f\0\0\0\0\x01\0\0\0"), CROFT_ERROR_TOO_LARGE, "MiB"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(CroftWebsocket) client = croft_websocket_new(TRUE);
        CroftWebsocketMessage message;
        GError *error = NULL;

        g_byte_array_append(client->input, cases[i].bytes, cases[i].size);
        ck_assert(!croft_websocket_next(client, &message, &error));
        croft_assert_error(error, cases[i].code, cases[i].part);
    }
}
END_TEST

START_TEST(a_message_survives_however_its_bytes_are_split)
{
    static const gint32 edges[] = {1, 125, 65535};
    static guint8 payload[65540];
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autoptr(CroftWebsocket) server = croft_websocket_new(FALSE);
    g_autoptr(CroftWebsocket) client = croft_websocket_new(TRUE);

    for (gsize i = 0; i < sizeof payload; i++)
        payload[i] = g_rand_int(rand);
    for (int round = 0; round < ROUNDS; round++) {
        GByteArray *wire = (round % 2 == 0 ? client : server)->output;
        CroftWebsocket *receiver = round % 2 == 0 ? server : client;
        gsize size = edges[round % 3] + g_rand_int_range(rand, -1, 3);

        croft_websocket_queue(round % 2 == 0 ? client : server, CROFT_WEBSOCKET_BINARY, payload,
                              size);
        for (gint32 most = 2; wire->len > 0; most *= 2) {
            guint part = g_rand_int_range(rand, 1, MIN(most, (gint32)wire->len) + 1);

            expect(receiver, CROFT_WEBSOCKET_NONE, NULL, 0);
            g_byte_array_append(receiver->input, wire->data, part);
            g_byte_array_remove_range(wire, 0, part);
            most = MIN(most, 1 << 20);
        }
        expect(receiver, CROFT_WEBSOCKET_BINARY, payload, size);
    }
}
END_TEST

START_TEST(any_bytes_give_messages_or_an_error)
{
    static const guint8 likely[] = {0, 0, 0, 1, 1, 2, 0x7e, 0x7f, 0x80, 0x81, 0x82, 0x88, 0x89};
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < 100 * ROUNDS; round++) {
        g_autoptr(CroftWebsocket) websocket = croft_websocket_new(round % 2);
        g_autoptr(GError) error = NULL;
        CroftWebsocketMessage message;
        gsize total = 0;

        while (websocket->input->len < 24)
            g_byte_array_append(websocket->input, likely + g_rand_int(rand) % sizeof likely, 1);
        while (croft_websocket_next(websocket, &message, &error) &&
               message.kind != CROFT_WEBSOCKET_NONE)
            total += message.size + 2;
        if (total > 24)
            ck_abort_msg("more came out than went in");
    }
}
END_TEST

CROFT_TEST_MAIN(the_examples_of_the_rfc_are_read, bad_frames_are_refused_by_their_header,
                a_message_survives_however_its_bytes_are_split, any_bytes_give_messages_or_an_error)
