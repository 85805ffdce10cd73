/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A token as it was pasted. One that is taken must come out as a token that reads the same. */
#include "cluster/member/token.h"
#include "fuzz/support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    g_autoptr(CroftJoinToken) token = croft_join_token_parse(text != NULL ? text : "", NULL);

    if (token == NULL)
        return 0;

    g_autofree char *clean = croft_join_token_format(token);
    g_autoptr(CroftJoinToken) again = croft_join_token_parse(clean, NULL);
    g_assert_nonnull(again);
    g_assert_cmpstr(again->address, ==, token->address);
    g_assert_cmpstr(again->secret, ==, token->secret);
    return 0;
}
