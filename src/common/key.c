/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/key.h"

#include "common/names.h"

char *croft_key_to_e2b(const char *key)
{
    const char *id = key + strlen(CROFT_KEY_PREFIX);

    return g_strdup_printf(CROFT_KEY_E2B_PREFIX "%.*s%s", CROFT_ID_LENGTH, id,
                           id + CROFT_ID_LENGTH + 1);
}

char *croft_key_normalize(const char *text)
{
    if (!g_str_has_prefix(text, CROFT_KEY_E2B_PREFIX))
        return g_strdup(text);

    const char *digits = text + strlen(CROFT_KEY_E2B_PREFIX);
    gsize length = strspn(digits, "0123456789abcdef");
    if (length <= CROFT_ID_LENGTH || digits[length] != '\0')
        return g_strdup(text);
    return g_strdup_printf(CROFT_KEY_PREFIX "%.*s_%s", CROFT_ID_LENGTH, digits,
                           digits + CROFT_ID_LENGTH);
}
