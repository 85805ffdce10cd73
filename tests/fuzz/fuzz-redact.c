/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Command lines for the history. What comes out is text of a bounded size, and so is the time. */
#include "fuzz/support.h"
#include "machine/account/redact.h"

#define MOST 256

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) line = g_string_new_len((const char *)data, (gssize)size);
    g_autoptr(GPtrArray) argv = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    gboolean truncated;

    for (gsize at = 0; at <= line->len; at += strlen(line->str + at) + 1)
        g_ptr_array_add(argv, line->str + at);

    g_auto(GStrv) words = croft_redact_command((const char **)argv->pdata, MOST, &truncated);
    g_autofree char *joined = g_strjoinv(" ", words);
    g_assert_true(g_utf8_validate(joined, -1, NULL));
    g_assert_cmpuint(strlen(joined), <=, 3 * MOST);
    g_assert_true(truncated ? size >= MOST : size <= MOST && g_strv_length(words) == argv->len);
    for (guint i = 0; !truncated && i < argv->len; i++)
        g_assert_true(strstr(words[i], CROFT_REDACTED) != NULL ||
                      !g_utf8_validate(argv->pdata[i], -1, NULL) ||
                      g_str_equal(words[i], argv->pdata[i]));
    return 0;
}
