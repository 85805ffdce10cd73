/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a guest sends its link: greetings, frames, and the records and fields in them. */
#include "channel/frame.h"
#include "fuzz/support.h"

static void assert_holds(const CroftBuffer *buffer, const guint8 *bytes, gsize size)
{
    g_assert_cmpmem(buffer->data, buffer->size, bytes, size);
}

static void check_fields(const CroftFrame *frame)
{
    CroftFields all = {frame->payload, frame->size}, rest = all;
    CROFT_AUTO_BUFFER(again);

    for (CroftField field; croft_fields_next(&rest, &field);) {
        gsize size = croft_field_size(field.name, field.size);
        CroftFields one = {croft_buffer_reserve(&again, size), size};
        CROFT_AUTO_BUFFER(number);

        croft_field_write(again.data + again.size, field.name, field.value, field.size);
        again.size += size;

        gint64 value = croft_fields_get_number(one, field.name, 0);
        croft_buffer_add_number(&number, "n", value);
        g_assert_cmpint(croft_fields_get_number(croft_buffer_fields(&number), "n", 1), ==, value);
    }
    assert_holds(&again, all.data, all.size - rest.size);
    g_assert_true((rest.size == 0) ==
                  (croft_record_check_payload(CROFT_RECORD_INFO, all.data, all.size) == NULL));
}

static void check_frame(const CroftFrame *frame, guint64 epoch)
{
    CROFT_AUTO_BUFFER(again);

    g_assert_cmpuint(frame->size, <=, CROFT_FRAME_BULK_PAYLOAD_MAX);
    croft_frame_append(&again, epoch, *frame);
    assert_holds(&again, frame->payload - CROFT_FRAME_HEADER_SIZE,
                 frame->size + CROFT_FRAME_OVERHEAD);
    check_fields(frame);
}

/* As the link does: after a bad frame it looks for the next greeting. */
static void read_channel(FuzzPieces *input, GString *log)
{
    CROFT_AUTO_BUFFER(in);
    CroftGreeting greeting = {0};
    gboolean greeted = FALSE;
    const guint8 *piece;

    for (gsize size; fuzz_pieces_next(input, &piece, &size);) {
        croft_buffer_append(&in, piece, size);
        for (;;) {
            const char *problem;
            CroftFrame frame;

            if (!greeted) {
                if (!(greeted = croft_greeting_take(&in, &greeting)))
                    break;
                g_string_append_printf(log, "greeting %u %u %u\n", greeting.kind, greeting.version,
                                       greeting.jobs);
            } else if (croft_frame_take(&in, greeting.epoch, CROFT_FRAME_BULK_PAYLOAD_MAX, &frame,
                                        &problem)) {
                check_frame(&frame, greeting.epoch);
                g_string_append_printf(log, "frame %u %u ", frame.type, frame.stream);
                g_string_append_len(log, (const char *)frame.payload, (gssize)frame.size);
            } else if (problem != NULL) {
                g_string_append(log, problem);
                greeted = FALSE;
            } else {
                break;
            }
        }
        g_assert_cmpuint(in.size, <, CROFT_FRAME_BULK_PAYLOAD_MAX + CROFT_FRAME_OVERHEAD);
    }
}

static void check_record_header(const guint8 *header)
{
    guint8 again[CROFT_RECORD_HEADER_SIZE];
    CroftRecordType type;
    gsize size;

    if (croft_record_header_read(header, &type, &size) != NULL)
        return;
    g_assert_cmpuint(size, <=, CROFT_RECORD_REQUEST_MAX);
    croft_record_header_write(again, type, size);
    g_assert_cmpmem(again, sizeof again, header, sizeof again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size >= CROFT_RECORD_HEADER_SIZE)
        check_record_header(data);
    fuzz_read_whole_and_split(data, size, read_channel);
    return 0;
}
