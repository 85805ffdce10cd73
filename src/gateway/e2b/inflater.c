/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/e2b/inflater.h"

#include <gio/gio.h>
#include <glib/gi18n.h>

#define INFLATE_STEP (64 * 1024)

struct CroftInflater {
    GConverter *converter;
    CroftInflatedFunc take;
    gpointer context;
    gboolean is_whole; /* it is at the end of a gzip member */
    guint8 plain[INFLATE_STEP];
};

CroftInflater *croft_inflater_new(CroftInflatedFunc take, gpointer context)
{
    CroftInflater *inflater = g_new0(CroftInflater, 1);

    inflater->converter = G_CONVERTER(g_zlib_decompressor_new(G_ZLIB_COMPRESSOR_FORMAT_GZIP));
    inflater->take = take;
    inflater->context = context;
    return inflater;
}

void croft_inflater_free(CroftInflater *inflater)
{
    g_object_unref(inflater->converter);
    g_free(inflater);
}

static gboolean fail_gzip(GError **error)
{
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("The body is not whole, valid gzip"));
}

gboolean croft_inflater_feed(CroftInflater *inflater, const guint8 *data, gsize size,
                             GError **error)
{
    gsize taken, made = 0;

    while (size > 0 || (made == INFLATE_STEP && !inflater->is_whole)) {
        g_autoptr(GError) failure = NULL;

        if (inflater->is_whole)
            g_converter_reset(inflater->converter);

        GConverterResult result =
            g_converter_convert(inflater->converter, data, size, inflater->plain, INFLATE_STEP, 0,
                                &taken, &made, &failure);
        if (result == G_CONVERTER_ERROR)
            return (size == 0 && g_error_matches(failure, G_IO_ERROR, G_IO_ERROR_PARTIAL_INPUT)) ||
                   fail_gzip(error);
        inflater->is_whole = result == G_CONVERTER_FINISHED;
        data += taken;
        size -= taken;
        if (!inflater->take(inflater->context, inflater->plain, made, error))
            return FALSE;
    }
    return TRUE;
}

gboolean croft_inflater_finish(const CroftInflater *inflater, GError **error)
{
    return inflater->is_whole || fail_gzip(error);
}
