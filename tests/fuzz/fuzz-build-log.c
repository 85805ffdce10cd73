/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A build's output. Whatever it is, each line must be fit to store and to show. */
#include "api/limits.h"
#include "fuzz/support.h"
#include "machine/image/lines.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_auto(CroftLines) unfinished = {NULL};
    g_autoptr(GPtrArray) lines = croft_lines_feed(&unfinished, data, size, TRUE);

    for (guint i = 0; i < lines->len; i++) {
        const char *line = lines->pdata[i];

        g_assert_true(g_utf8_validate(line, -1, NULL));
        g_assert_cmpint(g_utf8_strlen(line, -1), <=, CROFT_BUILD_LINE_BYTES_MAX);
        for (const char *at = line; *at != '\0'; at = g_utf8_next_char(at))
            g_assert_true(*at == '\t' || !g_unichar_iscntrl(g_utf8_get_char(at)));
    }
    return 0;
}
