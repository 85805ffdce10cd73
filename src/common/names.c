/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/names.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <sys/random.h>

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

static gboolean consists_of(const char *text, const char *allowed)
{
    return text[0] != '\0' && text[strspn(text, allowed)] == '\0';
}

void croft_random_bytes(void *bytes, gsize length)
{
    for (gsize done = 0; done < length;) {
        gssize got = getrandom((guint8 *)bytes + done, length - done, 0);
        if (got < 0 && errno != EINTR)
            g_error("The kernel gives no random bytes: %s", g_strerror(errno));
        done += MAX(got, 0);
    }
}

char *croft_random_hex(gsize digits)
{
    char *text = g_malloc0(digits + 1);

    croft_random_bytes(text, digits);
    for (gsize i = 0; i < digits; i++)
        text[i] = (DIGITS "abcdef")[text[i] & 0xf];
    return text;
}

char *croft_id_new(void)
{
    return croft_random_hex(CROFT_ID_LENGTH);
}

gboolean croft_id_is_valid(const char *text)
{
    return strlen(text) == CROFT_ID_LENGTH && consists_of(text, DIGITS "abcdef");
}

char *croft_name_invent(void)
{
    static const char *const qualities[] = {
        "amber", "bold",  "brisk", "calm",  "clear", "dusky", "early", "fair",
        "fleet", "glad",  "green", "hardy", "keen",  "light", "merry", "misty",
        "neat",  "quiet", "ready", "rosy",  "sunny", "swift", "tidy",  "warm",
    };
    static const char *const things[] = {
        "alder", "barley", "birch", "brook", "clover", "curlew", "fern",  "finch",
        "glen",  "gorse",  "hare",  "hazel", "heron",  "lark",   "loch",  "moss",
        "otter", "plover", "reed",  "rowan", "seal",   "tern",   "thyme", "wren",
    };

    return g_strdup_printf("%s-%s-%d", qualities[g_random_int_range(0, G_N_ELEMENTS(qualities))],
                           things[g_random_int_range(0, G_N_ELEMENTS(things))],
                           g_random_int_range(10, 1000));
}

gboolean croft_name_check(const char *what, const char *name, GError **error)
{
    gsize length = strlen(name);
    g_autofree char *quoted = croft_quote(name);

    if (!consists_of(name, LOWER DIGITS "-") || length > CROFT_NAME_MAX || name[0] == '-' ||
        name[length - 1] == '-')
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("%s is not a valid %s name: use 1 to %d lower-case letters, digits and "
                            "hyphens, with no hyphen at either end"),
                          quoted, what, CROFT_NAME_MAX);
    if (croft_id_is_valid(name))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("%s is not a valid %s name: it would be taken for an id"), quoted,
                          what);
    return TRUE;
}

static gboolean check_label(const char *key, const char *value, GError **error)
{
    g_autofree char *quoted = croft_quote(key);

    if (!consists_of(key, LOWER UPPER DIGITS "._-/:") || strlen(key) > CROFT_LABEL_KEY_MAX)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("%s is not a valid label: use 1 to %d letters, digits and . _ - / :"),
                          quoted, CROFT_LABEL_KEY_MAX);
    if (strlen(value) > CROFT_LABEL_VALUE_MAX)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The value of label %s is longer than %d bytes"), quoted,
                          CROFT_LABEL_VALUE_MAX);
    return TRUE;
}

gboolean croft_labels_check(GVariant *labels, GError **error)
{
    GVariantIter iter;
    const char *key, *value;

    if (g_variant_iter_init(&iter, labels) > CROFT_LABELS_MAX)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("There are more than %d labels"),
                          CROFT_LABELS_MAX);
    while (g_variant_iter_next(&iter, "{&s&s}", &key, &value)) {
        if (!check_label(key, value, error))
            return FALSE;
    }
    return TRUE;
}

gboolean croft_variable_name_is_valid(const char *name)
{
    return consists_of(name, LOWER UPPER DIGITS "_") && !g_ascii_isdigit(name[0]);
}

gboolean croft_variables_check(GVariant *variables, GError **error)
{
    GVariantIter iter;
    const char *name, *value;
    gsize total = 0;

    if (g_variant_iter_init(&iter, variables) > CROFT_VARIABLES_MAX)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("There are more than %d variables"),
                          CROFT_VARIABLES_MAX);
    while (g_variant_iter_next(&iter, "{&s&s}", &name, &value)) {
        g_autofree char *quoted = croft_quote(name);
        gsize bytes = strlen(name) + 1 + strlen(value);

        if (!croft_variable_name_is_valid(name))
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                              _("%s is not a valid variable name: use letters, digits and "
                                "underscores, and do not start with a digit"),
                              quoted);
        if (bytes > CROFT_VARIABLE_BYTES_MAX)
            return croft_fail(error, CROFT_ERROR_TOO_LARGE,
                              _("Variable %s is longer than 128 KiB: put it in a file"), quoted);
        total += bytes;
    }
    if (total > CROFT_VARIABLES_BYTES_MAX)
        return croft_fail(error, CROFT_ERROR_TOO_LARGE,
                          _("The variables are longer than 512 KiB together: put some in files"));
    return TRUE;
}
