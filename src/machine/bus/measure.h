/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Measures a D-Bus message in its wire format. GDBus makes a GVariant of each value in it, which
 * can take a hundred times the message's size.
 */
#pragma once

#include <glib.h>

#include "api/limits.h"

/* The part of a message that tells its length. */
#define CROFT_BUS_PREFIX_BYTES 16
/* No map needs to be as long as that list, so an entry counts as this many values. */
#define CROFT_BUS_ENTRY_VALUES 16

typedef struct {
    guint32 serial;
    const char *sender; /* within the message; NULL if it names none */
    gsize values;       /* counting stops once it is above CROFT_BUS_VALUES_MAX */
} CroftBusMeasure;

/* An array of bytes is one value. FALSE if the message cannot be read. This takes no memory. */
gboolean croft_bus_measure(const guint8 *message, gsize size, CroftBusMeasure *measure);
