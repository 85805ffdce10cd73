/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A template's name, and on the lines after it one step's type, files' hash and arguments. */
#include "common/image-name.h"
#include "fuzz/support.h"
#include "gateway/e2b/templates-names.h"
#include "machine/image/steps-parse.h"

static void check_name(const char *text)
{
    g_auto(CroftE2bName) name = {0};
    g_autoptr(GError) error = NULL;
    gboolean parsed = croft_e2b_name_parse(&name, text, &error);

    fuzz_assert_outcome(parsed, error);
    g_free(croft_e2b_build_id_parse(text));
    if (parsed) {
        g_autofree char *image = croft_e2b_image_name(name.template, name.tag);

        g_assert_cmpstr(croft_e2b_image_tag(image, name.template), ==,
                        name.tag != NULL ? name.tag : CROFT_E2B_DEFAULT_TAG);
    }
}

static void check_step(char **lines)
{
    g_autoptr(GVariant) given = g_variant_ref_sink(
        g_variant_new_parsed("[(%s, %^as, %s, false)]", lines[0], lines + 2, lines[1]));
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) steps = croft_steps_parse(given, &error);

    fuzz_assert_outcome(steps != NULL, error);
    if (steps != NULL) {
        const CroftStep *step = steps->pdata[0];

        g_assert_true(g_utf8_validate(step->text, -1, NULL) && strchr(step->text, '\r') == NULL);
        g_free(croft_step_key(step, ""));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_utf8_make_valid((const char *)data, (gssize)size);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

    if (g_strv_length(lines) >= 3) {
        check_name(lines[0]);
        check_step(lines + 1);
    }
    return 0;
}
