/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Measuring a D-Bus message, which stays within it whatever it holds. */
#include "fuzz/support.h"
#include "machine/bus/measure.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CroftBusMeasure measure;

    if (croft_bus_measure(data, size, &measure) && measure.sender != NULL)
        g_assert_true((const uint8_t *)measure.sender + strlen(measure.sender) < data + size);
    g_assert_cmpuint(measure.values, <=, CROFT_BUS_VALUES_MAX + CROFT_BUS_ENTRY_VALUES);
    return 0;
}
