/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An image's variables. What was read must read the same when it is written out again. */
#include "channel/assignment.h"
#include "fuzz/support.h"

static void check_entry(const char *entry)
{
    gsize name = croft_assignment_measure_name(entry);
    g_autoptr(GString) text = g_string_new_len(entry, (gssize)name);

    g_assert_cmpuint(name, >, 0);
    g_string_append(text, "=\"");
    for (const char *at = entry + name + 1; *at != '\0'; at++) {
        if (strchr(CROFT_ASSIGNMENT_ESCAPED, *at) != NULL)
            g_string_append_c(text, '\\');
        g_string_append_c(text, *at);
    }
    g_string_append(text, "\"\n");

    char *rest = text->str;
    g_assert_cmpstr(croft_assignment_next(&rest), ==, entry);
    g_assert_null(croft_assignment_next(&rest));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);

    for (char *rest = text, *entry; (entry = croft_assignment_next(&rest)) != NULL;)
        check_entry(entry);
    return 0;
}
