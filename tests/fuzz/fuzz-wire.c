/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What anyone can send to the port of croft-clusterd. */
#include "cluster/wire.h"
#include "fuzz/support.h"

static GIOStream *open_stream(const void *data, gsize size)
{
    g_autoptr(GInputStream) input = g_memory_input_stream_new_from_data(data, (gssize)size, NULL);
    g_autoptr(GOutputStream) output = g_memory_output_stream_new_resizable();

    return g_simple_io_stream_new(input, output);
}

/* Frames that are written again are the bytes that they were read from. */
static void check_frames(const guint8 *data, gsize size)
{
    static CroftWireFrame frame;
    g_autoptr(GIOStream) stream = open_stream(data, size);
    GMemoryOutputStream *copy = G_MEMORY_OUTPUT_STREAM(g_io_stream_get_output_stream(stream));
    g_autoptr(GError) error = NULL;

    while (croft_wire_read(stream, &frame, NULL, &error))
        g_assert_true(croft_wire_write(stream, &frame, NULL, NULL));
    fuzz_assert_outcome(FALSE, error);

    gsize copied = g_memory_output_stream_get_data_size(copy);
    g_assert_cmpuint(copied, <=, size);
    g_assert_cmpmem(g_memory_output_stream_get_data(copy), copied, data, copied);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GIOStream) stream = open_stream(data, size);
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) message = croft_wire_receive(stream, &error);

    fuzz_assert_outcome(message != NULL, error);
    g_assert_true(message == NULL || g_variant_is_of_type(message, G_VARIANT_TYPE_VARDICT));
    check_frames(data, size);
    return 0;
}
