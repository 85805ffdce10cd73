/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* croft.conf. Its text values end up in rules and in the edge's configuration. */
#include "common/settings.h"
#include "fuzz/support.h"

static void assert_one_line(const char *text)
{
    g_assert_true(g_utf8_validate(text, -1, NULL) && strpbrk(text, "\r\n") == NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    CroftSettings settings;

    croft_settings_init(&settings);

    gboolean applied = croft_settings_apply(&settings, "a.conf", (const char *)data, size, &error);
    fuzz_assert_outcome(applied, error);
    if (!applied) {
        g_assert_true(g_str_has_prefix(error->message, "a.conf:"));
        return 0;
    }
    assert_one_line(settings.default_image);
    assert_one_line(settings.guest_proxy);
    assert_one_line(settings.tls_certificate);
    assert_one_line(settings.currency);
    g_assert_cmpuint(strspn(settings.hosted_domain, "abcdefghijklmnopqrstuvwxyz0123456789.-"), ==,
                     strlen(settings.hosted_domain));
    g_assert_true(settings.default_ttl >= 0 && settings.default_ttl <= 30 * G_TIME_SPAN_DAY);
    g_assert_true(settings.memory_overcommit > 0 && settings.disk_overcommit > 0);
    g_assert_true(settings.memory_reserve >= 0 && settings.owner_storage >= -1);
    g_assert_true(settings.owner_budget >= -1 && settings.pool_size >= -1);
    return 0;
}
