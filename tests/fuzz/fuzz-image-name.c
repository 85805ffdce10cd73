/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Images' names. A name's key must name the same image, in the same registry. */
#include "common/image-name.h"
#include "fuzz/support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *name = g_strndup((const char *)data, size);
    /* A look-up takes the key of any text. */
    g_autofree char *key = croft_image_name_key(name != NULL ? name : "");

    if (name == NULL || !croft_image_name_check(name, NULL))
        return 0;

    g_autofree char *again = croft_image_name_key(key);
    g_autofree char *registry = croft_image_name_registry(name);
    g_autofree char *of_key = croft_image_name_registry(key);
    g_autofree char *parsed = croft_registry_parse(registry, NULL);
    g_assert_cmpstr(again, ==, key);
    g_assert_cmpstr(of_key, ==, registry);
    g_assert_cmpstr(parsed, ==, registry);
    return 0;
}
