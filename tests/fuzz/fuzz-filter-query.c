/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What croft-filter asks croft-networkd, with a name that a guest chose. */
#include "fuzz/support.h"
#include "network/filter-query.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *line = g_strndup((const char *)data, size);
    CroftFilterQuery query;

    if (line == NULL || !croft_filter_query_parse(line, &query))
        return 0;

    gsize length = strnlen(query.name, sizeof query.name);
    g_assert_cmpuint(length, <=, CROFT_DOMAIN_MAX);
    g_assert_cmpuint(strspn(query.name, G_CSET_a_2_z G_CSET_DIGITS "-_."), ==, length);
    g_assert_cmpuint(query.target.length, ==, croft_range_size(&query.target) * 8);
    return 0;
}
