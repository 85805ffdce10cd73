/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Measuring a D-Bus message, against what GDBus writes. */
#include <gio/gio.h>

#include "machine/bus/measure.h"
#include "support/suite.h"

#define ROUNDS 500

static GVariant *random_value(GRand *rand, int depth, gsize *values)
{
    static const char *const leaves[] = {
        "byte 1", "true",     "int16 1", "uint32 1",        "int64 1",        "1.5",       "'abc'",
        "''",     "b'bytes'", "@at []",  "objectpath '/a'", "signature 'as'", "@a{sv} {}",
    };
    int kind = g_rand_int_range(rand, 0, depth > 0 ? 5 : 1), count = g_rand_int_range(rand, 1, 4);
    GVariant *children[3];

    ++*values;
    if (kind == 0)
        return g_variant_new_parsed(leaves[g_rand_int_range(rand, 0, G_N_ELEMENTS(leaves))]);
    if (kind == 1)
        return g_variant_new_variant(random_value(rand, depth - 1, values));
    for (int i = 0; i < count; i++) {
        children[i] = random_value(rand, depth - 1, values);
        if (kind >= 3) {
            children[i] = g_variant_new_variant(children[i]);
            ++*values;
        }
        if (kind == 4) {
            children[i] = g_variant_new_dict_entry(g_variant_new_string("k"), children[i]);
            *values += CROFT_BUS_ENTRY_VALUES + 1;
        }
    }
    return kind == 2 ? g_variant_new_tuple(children, count)
                     : g_variant_new_array(NULL, children, count);
}

static guint8 *write_call(GVariant *argument, gboolean big_endian, gsize *size)
{
    g_autoptr(GDBusMessage) call = g_dbus_message_new_method_call("a.b", "/a", "a.b", "C");

    g_dbus_message_set_sender(call, ":1.7");
    g_dbus_message_set_serial(call, 42);
    g_dbus_message_set_byte_order(call, big_endian ? G_DBUS_MESSAGE_BYTE_ORDER_BIG_ENDIAN
                                                   : G_DBUS_MESSAGE_BYTE_ORDER_LITTLE_ENDIAN);
    g_dbus_message_set_body(call, g_variant_new_tuple(&argument, 1));
    return g_dbus_message_to_blob(call, size, 0, NULL);
}

START_TEST(every_value_is_counted_and_a_cut_message_is_not_read)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < ROUNDS; round++) {
        /* The header has four fields beside the sender and the signature. */
        gsize values = 4, size;
        g_autofree guint8 *blob = write_call(random_value(rand, 4, &values), round % 2, &size);
        CroftBusMeasure measure;

        ck_assert(croft_bus_measure(blob, size, &measure));
        ck_assert_uint_eq(measure.values, values);
        ck_assert_uint_eq(measure.serial, 42);
        ck_assert_str_eq(measure.sender, ":1.7");

        gsize shorter = g_rand_int_range(rand, 0, (int)size);
        g_autofree guint8 *cut = g_memdup2(blob, shorter);
        ck_assert(!croft_bus_measure(cut, shorter, &measure));
    }
}
END_TEST

START_TEST(counting_stops_at_the_limit)
{
    gsize count = (gsize)2 * CROFT_BUS_VALUES_MAX, size;
    g_autofree guint32 *numbers = g_new0(guint32, count);
    g_autofree guint8 *blob = write_call(
        g_variant_new_fixed_array(G_VARIANT_TYPE_UINT32, numbers, count, sizeof *numbers), FALSE,
        &size);
    CroftBusMeasure measure;

    ck_assert(croft_bus_measure(blob, size, &measure));
    ck_assert_uint_eq(measure.values, CROFT_BUS_VALUES_MAX + 1);
}
END_TEST

CROFT_TEST_MAIN(every_value_is_counted_and_a_cut_message_is_not_read, counting_stops_at_the_limit)
