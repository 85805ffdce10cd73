/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/backend/guest-cell.h"

#include <glib/gi18n.h>

#include "gateway/backend/backend.h"
#include "gateway/http/memory.h"

/* As many bytes of text take the memory of one parsed value. */
#define VALUE_BYTES 64

struct CroftGuestCell {
    CroftGuestStream *guest;
    CroftCodeReader *reader;
    gboolean keeps;
    gsize kept;
};

void croft_guest_cell_free(CroftGuestCell *cell)
{
    croft_guest_stream_free(cell->guest);
    croft_code_reader_free(cell->reader);
    g_free(cell);
}

static gboolean reserve(gsize bytes, gsize values, gboolean is_whole, gpointer data, GError **error)
{
    CroftGuestCell *cell = data;
    gsize size = cell->kept + bytes + values * VALUE_BYTES;

    if (cell->keeps && is_whole)
        cell->kept = size;
    return croft_memory_charge(cell->guest->request, CROFT_MEMORY_OUTPUT, size, error);
}

gboolean croft_guest_cell_next(CroftGuestCell *cell, int timeout_ms, CroftCodeType *type,
                               GVariant **value, GError **error)
{
    while (croft_code_reader_next(cell->reader, type, value, error)) {
        g_autoptr(CroftRecord) record = NULL;

        if (*type != CROFT_CODE_NONE)
            return TRUE;
        if (!croft_guest_stream_poll(cell->guest, timeout_ms, &record, error))
            return FALSE;
        if (record == NULL)
            return TRUE;
        if (record->type == CROFT_RECORD_END)
            return croft_code_fail_cut(croft_fields_get_flag(record->fields, "timedOut"), error);
        if (record->type == CROFT_RECORD_DATA)
            croft_code_reader_feed(cell->reader, record->fields.data, record->fields.size);
    }
    return FALSE;
}

CroftGuestCell *croft_guest_cell_start(CroftHttpRequest *request, gboolean keeps, GError **error)
{
    int socket = -1;
    g_autoptr(GVariant) reply =
        croft_backend_call_sandbox(request, "StartCode", NULL, &socket, error);
    g_autoptr(GVariant) value = NULL;
    CroftCodeType type;

    if (reply == NULL)
        return NULL;

    g_autoptr(CroftGuestCell) cell = g_new0(CroftGuestCell, 1);
    cell->guest = croft_guest_stream_new(request, socket);
    cell->reader = croft_code_reader_new((CroftCodeLimits)CROFT_CODE_STREAM_LIMITS, reserve, cell);
    cell->keeps = keeps;
    if (!croft_guest_cell_next(cell, -1, &type, &value, error))
        return NULL;
    if (type == CROFT_CODE_STARTED)
        return g_steal_pointer(&cell);
    croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The sandbox answered out of order"));
    return NULL;
}
