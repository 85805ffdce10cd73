/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Buffers, fields, frames and greetings. */
#include "channel/frame.h"
#include "support/link.h"

#define EPOCH 0x1122334455667788

START_TEST(a_buffer_is_a_queue)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autoptr(GString) model = g_string_new(NULL);
    CROFT_AUTO_BUFFER(buffer);

    for (int i = 0; i < 3000; i++) {
        g_autoptr(GBytes) more = croft_test_noise(rand, g_rand_int_range(rand, 0, 700));
        gsize size, taken = g_rand_int_range(rand, 0, MIN(model->len, 800) + 1);
        const char *data = g_bytes_get_data(more, &size);

        croft_buffer_consume(&buffer, taken);
        croft_buffer_append(&buffer, data, size);
        g_string_append_len(g_string_erase(model, 0, taken), data, size);
        ck_assert_uint_eq(buffer.size, model->len);
        ck_assert(memcmp(croft_buffer_text(&buffer), model->str, model->len + 1) == 0);
    }
    ck_assert_uint_lt(buffer.capacity, 64 * 1024);
}
END_TEST

START_TEST(the_layout_is_the_documented_one)
{
    uint8_t header[CROFT_RECORD_HEADER_SIZE];
    CROFT_AUTO_BUFFER(out);

    croft_record_header_write(header, CROFT_RECORD_END, 0x010203);
    ck_assert_mem_eq(header, "\1\11\0\0\3\2\1\0", sizeof header);

    croft_buffer_add_field(&out, "op", "x");
    croft_frame_append(&out, EPOCH, (CroftFrame){CROFT_RECORD_DATA, 7, (const uint8_t *)"hi", 2});
    ck_assert_mem_eq(out.data, "op\0\1\0\0\0x\0\3\2\0\0\7\0\0\0hi\x88\x77\x66\x55", 23);

    croft_greeting_append(&out, (CroftGreeting){CROFT_GREETING_WELCOME, 1, EPOCH, 2});
    ck_assert_mem_eq(out.data + out.size - CROFT_GREETING_SIZE,
                     "\307CROFTW\1\2\0\0\0\x88\x77\x66\x55\x44\x33\x22\x11", CROFT_GREETING_SIZE);
}
END_TEST

START_TEST(each_type_has_its_limit)
{
    static const size_t limits[][2] = {
        {CROFT_RECORD_REQUEST, 4 << 20}, {CROFT_RECORD_ACCEPTED, 0}, {CROFT_RECORD_DATA, 256 << 10},
        {CROFT_RECORD_EOF, 0},           {CROFT_RECORD_SIGNAL, 256}, {CROFT_RECORD_END, 256 << 10},
    };

    for (size_t i = 0; i < CROFT_COUNT(limits); i++) {
        ck_assert_ptr_null(croft_record_check_size(limits[i][0], limits[i][1]));
        ck_assert_ptr_nonnull(croft_record_check_size(limits[i][0], limits[i][1] + 1));
    }
    ck_assert_ptr_nonnull(croft_record_check_size(0, 0));
    ck_assert_ptr_nonnull(croft_record_check_size(CROFT_RECORD_END + 1, 0));
}
END_TEST

START_TEST(numbers_are_plain_decimals)
{
    static const int64_t good[] = {0, 1, -1, INT64_MAX, INT64_MIN};
    static const char *const bad[] = {"",   "-",    " 1",  "+1",
                                      "1 ", "0x10", "1.5", "9223372036854775808"};

    for (size_t i = 0; i < CROFT_COUNT(good); i++) {
        CROFT_AUTO_BUFFER(fields);

        croft_buffer_add_number(&fields, "n", good[i]);
        ck_assert_int_eq(croft_fields_get_number(croft_buffer_fields(&fields), "n", 42), good[i]);
    }
    for (size_t i = 0; i < CROFT_COUNT(bad); i++) {
        CROFT_AUTO_BUFFER(fields);

        croft_buffer_add_field(&fields, "n", bad[i]);
        ck_assert_int_eq(croft_fields_get_number(croft_buffer_fields(&fields), "n", 42), 42);
    }
}
END_TEST

START_TEST(a_value_with_a_nul_is_not_text)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    CroftField field;

    croft_fields_add_bytes(bytes, "path", "a\0b", 3);
    CroftFields fields = {bytes->data, bytes->len};
    ck_assert_ptr_null(croft_fields_get(fields, "path"));
    ck_assert(croft_fields_next_named(&fields, "path", &field));
    ck_assert_mem_eq(field.value, "a\0b", field.size + 1);
}
END_TEST

/* Whatever is accepted must be exactly what writing its fields again gives. */
START_TEST(damaged_fields_are_refused_or_sound)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    int accepted = 0, refused = 0;

    for (int i = 0; i < 5000; i++) {
        g_autoptr(GByteArray) bytes = g_byte_array_new(), again = g_byte_array_new();
        CroftField field;

        for (int n = g_rand_int_range(rand, 1, 4); n > 0; n--) {
            g_autoptr(GBytes) value = croft_test_noise(rand, g_rand_int_range(rand, 0, 12));
            g_autofree char *name = g_strnfill(g_rand_int_range(rand, 1, 34), 'a');

            croft_fields_add_bytes(bytes, name, g_bytes_get_data(value, NULL),
                                   g_bytes_get_size(value));
        }
        if (i % 3 == 1)
            bytes->data[g_rand_int_range(rand, 0, bytes->len)] = g_rand_int(rand);
        gsize size = i % 3 == 2 ? g_rand_int_range(rand, 1, bytes->len) : (int)bytes->len;
        g_autofree uint8_t *exact = g_memdup2(bytes->data, size);

        if (croft_record_check_payload(CROFT_RECORD_INFO, exact, size) != NULL) {
            refused++;
            continue;
        }
        for (CroftFields rest = {exact, size}; croft_fields_next(&rest, &field);) {
            ck_assert_uint_le(strlen(field.name), CROFT_FIELD_NAME_MAX);
            croft_fields_add_bytes(again, field.name, field.value, field.size);
        }
        ck_assert(again->len == size && memcmp(again->data, exact, size) == 0);
        accepted++;
    }
    ck_assert(accepted > 1000 && refused > 1000);
}
END_TEST

START_TEST(frames_survive_any_splitting)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autoptr(GBytes) noise = croft_test_noise(rand, CROFT_FRAME_PAYLOAD_MAX);
    const uint8_t *data = g_bytes_get_data(noise, NULL);
    size_t sizes[200] = {0, CROFT_FRAME_PAYLOAD_MAX}, taken = 0;
    CROFT_AUTO_BUFFER(wire);
    CROFT_AUTO_BUFFER(in);

    for (size_t i = 0; i < CROFT_COUNT(sizes); i++) {
        if (i >= 2)
            sizes[i] = g_rand_int_range(rand, 0, 1 << g_rand_int_range(rand, 1, 15));
        croft_frame_append(&wire, EPOCH, (CroftFrame){CROFT_RECORD_DATA, i, data, sizes[i]});
    }
    while (wire.size > 0) {
        size_t step = g_rand_int_range(rand, 1, MIN(wire.size, 600) + 1);
        const char *problem;
        CroftFrame frame;

        croft_buffer_append(&in, wire.data, step);
        croft_buffer_consume(&wire, step);
        for (; croft_frame_take(&in, EPOCH, CROFT_FRAME_PAYLOAD_MAX, &frame, &problem); taken++)
            ck_assert(frame.stream == taken && frame.size == sizes[taken] &&
                      memcmp(frame.payload, data, frame.size) == 0);
        ck_assert_ptr_null(problem);
    }
    ck_assert_uint_eq(taken, CROFT_COUNT(sizes));
}
END_TEST

static void check_greeting_after_cut(GRand *rand, CroftGreetingKind kind, size_t limit)
{
    size_t size = g_rand_boolean(rand) ? limit : (size_t)g_rand_int_range(rand, 0, 40);
    g_autoptr(GBytes) noise = croft_test_noise(rand, size);
    uint64_t epoch = croft_epoch_from_random(g_rand_int(rand));
    CROFT_AUTO_BUFFER(in);
    CroftGreeting greeting;
    const char *problem;
    CroftFrame frame;

    croft_frame_append(&in, epoch,
                       (CroftFrame){CROFT_RECORD_DATA, 1, g_bytes_get_data(noise, NULL), size});
    size_t cut = g_rand_int_range(rand, 0, MIN(in.size, 16));
    in.size = g_rand_boolean(rand) ? cut : in.size - 1 - cut;
    croft_greeting_append(&in, (CroftGreeting){kind, CROFT_CHANNEL_VERSION, EPOCH, 3});

    ck_assert(!croft_frame_take(&in, epoch, limit, &frame, &problem));
    ck_assert_ptr_nonnull(problem);
    ck_assert(croft_greeting_take(&in, &greeting));
    ck_assert(greeting.kind == kind && greeting.epoch == EPOCH && greeting.jobs == 3);
    ck_assert_uint_eq(in.size, 0);
}

START_TEST(a_cut_frame_is_never_delivered_and_hides_no_greeting)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int i = 0; i < 200; i++) {
        check_greeting_after_cut(rand, CROFT_GREETING_HELLO, CROFT_FRAME_PAYLOAD_MAX);
        check_greeting_after_cut(rand, CROFT_GREETING_STARTED, CROFT_FRAME_BULK_PAYLOAD_MAX);
    }
}
END_TEST

START_TEST(a_greeting_is_found_in_noise_that_is_not_kept)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autoptr(GBytes) noise = croft_test_noise(rand, 20000);
    CroftGreeting greeting = {0};
    CROFT_AUTO_BUFFER(wire);
    CROFT_AUTO_BUFFER(in);
    size_t most = 0;

    croft_buffer_append(&wire, g_bytes_get_data(noise, NULL), g_bytes_get_size(noise));
    croft_buffer_append(&wire, "\307CRO", 4);
    croft_greeting_append(&wire, (CroftGreeting){CROFT_GREETING_WELCOME, 1, EPOCH});
    for (size_t i = 0; i < wire.size && !croft_greeting_take(&in, &greeting); i++) {
        croft_buffer_append(&in, wire.data + i, 1);
        most = MAX(most, in.size);
    }
    ck_assert(croft_greeting_take(&in, &greeting) && greeting.epoch == EPOCH);
    ck_assert_uint_le(most, CROFT_GREETING_SIZE);
}
END_TEST

CROFT_TEST_MAIN(a_buffer_is_a_queue, the_layout_is_the_documented_one, each_type_has_its_limit,
                numbers_are_plain_decimals, a_value_with_a_nul_is_not_text,
                damaged_fields_are_refused_or_sound, frames_survive_any_splitting,
                a_cut_frame_is_never_delivered_and_hides_no_greeting,
                a_greeting_is_found_in_noise_that_is_not_kept)
