/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/base/size-request.h"

#include <glib/gi18n.h>

static gint64 round_up(gint64 bytes)
{
    return (bytes + CROFT_MIB - 1) / CROFT_MIB * CROFT_MIB;
}

gboolean croft_size_request_apply(const CroftSizeRequest *request, gint64 disk_min, CroftSize *size,
                                  GError **error)
{
    size->disk = MAX(size->disk, disk_min);
    if (request->name != NULL && !croft_size_from_name(request->name, size, error))
        return FALSE;
    if (request->numbers.cpus != 0)
        size->cpus = request->numbers.cpus;
    if (request->numbers.memory != 0)
        size->memory = round_up(request->numbers.memory);
    if (request->numbers.disk != 0)
        size->disk = round_up(request->numbers.disk);
    if (size->disk >= disk_min)
        return TRUE;

    g_autofree char *has = croft_bytes_format(disk_min), *asked = croft_bytes_format(size->disk);
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("A disk cannot shrink from %s to %s: ask for a disk of %s or more"), has,
                      asked, has);
}

gboolean croft_size_equal(const CroftSize *a, const CroftSize *b)
{
    return a->cpus == b->cpus && a->memory == b->memory && a->disk == b->disk;
}
