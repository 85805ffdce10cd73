/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/capture.h"

#include "api/limits.h"

struct CroftCapture {
    GString *streams[2]; /* stdout and stderr */
    gboolean truncated;
};

CroftCapture *croft_capture_new(void)
{
    CroftCapture capture = {{g_string_new(NULL), g_string_new(NULL)}};

    return g_memdup2(&capture, sizeof capture);
}

void croft_capture_free(CroftCapture *capture)
{
    g_string_free(capture->streams[0], TRUE);
    g_string_free(capture->streams[1], TRUE);
    g_free(capture);
}

void croft_capture_add(CroftCapture *capture, gboolean is_stderr, const void *bytes, gsize size)
{
    GString *stream = capture->streams[is_stderr];
    gsize kept = MIN(size, (gsize)CROFT_COMMAND_OUTPUT_MAX - stream->len);

    g_string_append_len(stream, bytes, (gssize)kept);
    capture->truncated |= kept < size;
}

static void add_stream(GVariantBuilder *object, const char *name, const GString *stream)
{
    g_autofree char *exact_name = g_strconcat(name, "Base64", NULL);

    g_variant_builder_add(
        object, "{sv}", name,
        g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, stream->str, stream->len, 1));
    if (!g_utf8_validate_len(stream->str, stream->len, NULL))
        g_variant_builder_add(
            object, "{sv}", exact_name,
            g_variant_new_take_string(g_base64_encode((const guchar *)stream->str, stream->len)));
}

static void add_member(GVariantBuilder *object, GVariant *result, const char *name,
                       GVariant *fallback)
{
    g_autoptr(GVariant) held = g_variant_ref_sink(fallback);
    g_autoptr(GVariant) value = g_variant_lookup_value(result, name, NULL);

    g_variant_builder_add(object, "{sv}", name, value != NULL ? value : held);
}

GVariant *croft_capture_describe(const CroftCapture *capture, GVariant *result)
{
    GVariantBuilder object = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    add_member(&object, result, "exitCode", g_variant_new_int64(EXIT_FAILURE));
    add_member(&object, result, "signal", g_variant_new_maybe(G_VARIANT_TYPE_VARIANT, NULL));
    add_member(&object, result, "timedOut", g_variant_new_boolean(FALSE));
    add_member(&object, result, "outOfMemory", g_variant_new_boolean(FALSE));
    add_stream(&object, "stdout", capture->streams[0]);
    add_stream(&object, "stderr", capture->streams[1]);
    g_variant_builder_add(&object, "{sv}", "encoding", g_variant_new_string("utf8"));
    g_variant_builder_add(&object, "{sv}", "truncated", g_variant_new_boolean(capture->truncated));
    return g_variant_builder_end(&object);
}
