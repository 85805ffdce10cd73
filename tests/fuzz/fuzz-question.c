/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What croft-filter asks croft-networkd, with a name that a guest chose. */
#include "fuzz/support.h"
#include "network/question.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *line = g_strndup((const char *)data, size);
    CroftQuestion question;

    if (line == NULL || !croft_question_parse(line, &question))
        return 0;

    gsize length = strnlen(question.name, sizeof question.name);
    g_assert_cmpuint(length, <=, CROFT_DOMAIN_MAX);
    g_assert_cmpuint(strspn(question.name, G_CSET_a_2_z G_CSET_DIGITS "-_."), ==, length);
    g_assert_cmpuint(question.target.length, ==, croft_range_size(&question.target) * 8);
    return 0;
}
