/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/finding.h"

#include "common/vardict.h"

void croft_finding_add(GVariantBuilder *findings, const char *check, const char *level,
                       const char *fix, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);

    g_autofree char *message = g_utf8_make_valid(text, -1);
    g_variant_builder_open(findings, G_VARIANT_TYPE_VARDICT);
    croft_vardict_add_text(findings, "check", check);
    croft_vardict_add_text(findings, "level", level);
    croft_vardict_add_text(findings, "message", message);
    croft_vardict_add_text(findings, "fix", fix);
    g_variant_builder_close(findings);
}

void croft_findings_add_all(GVariantBuilder *findings, GVariant *more)
{
    for (gsize i = 0; i < g_variant_n_children(more); i++) {
        g_autoptr(GVariant) finding = g_variant_get_child_value(more, i);

        g_variant_builder_add_value(findings, finding);
    }
}
