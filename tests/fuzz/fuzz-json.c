/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* JSON, and the checks that turn a request's body or query into fields. */
#include "common/json.h"
#include "fuzz/support.h"
#include "gateway/http/params.h"

#define VALUES_MAX 1000

static const CroftParam known[] = {
    {"name"},
    {"path", CROFT_QUERY_FILENAME},
    {"to", CROFT_QUERY_FILENAME},
    {"labels", CROFT_QUERY_LABELS},
    {"mode", CROFT_QUERY_MODE},
    {"offset", CROFT_QUERY_INTEGER},
    {"follow", CROFT_QUERY_BOOLEAN},
    {"stdin"},
    {"command"},
    {"env"},
    {"signal"},
    {"encoding"},
    {NULL},
};

static GVariant *reread(const char *text)
{
    g_autoptr(GError) error = NULL;
    GVariant *value = croft_json_parse(text, strlen(text), VALUES_MAX, &error);

    g_assert_no_error(error);
    for (const char *at = text; *at != '\0'; at = g_utf8_next_char(at))
        g_assert_false(g_unichar_iscntrl(g_utf8_get_char(at)));
    return value;
}

static void check_document(const char *text, gsize size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) value = croft_json_parse(text, size, VALUES_MAX, &error);

    fuzz_assert_outcome(value != NULL, error);
    if (value == NULL)
        return;
    g_assert_true(g_utf8_validate_len(text, size, NULL));

    /* 1.0 is written as 1 and comes back whole, so only the second trip must change nothing. */
    g_autofree char *first = croft_json_format(value);
    g_autoptr(GVariant) once = reread(first);
    g_autofree char *second = croft_json_format(once);
    g_autoptr(GVariant) twice = reread(second);
    g_assert_true(g_variant_equal(once, twice));
    g_assert_true(g_variant_equal(value, once) || strpbrk(first, G_CSET_DIGITS) != NULL);
}

/* Any bytes can be written as a string, and text comes back as it was. */
static void check_string(const char *bytes, gsize size)
{
    g_autoptr(GString) json = g_string_new(NULL);

    croft_json_append_string(json, bytes, size);

    g_autoptr(GVariant) value = reread(json->str);
    if (g_utf8_validate_len(bytes, size, NULL)) {
        const char *text = g_variant_get_string(value, NULL);
        g_assert_cmpmem(text, strlen(text), bytes, size);
    }
}

static void check_fields(const char *text, gsize size, gboolean is_query)
{
    g_autoptr(GVariantDict) fields = g_variant_dict_new(NULL);
    g_autoptr(GError) error = NULL;
    g_autofree char *query = g_strndup(text, size);
    g_autofree char *name = NULL;
    gboolean follow, is_base64;
    gint64 offset = 0;
    int signal;

    fuzz_assert_outcome(
        (is_query ? croft_params_read_query(fields, known, query, &error)
                  : croft_params_read_json(fields, known, text, size, size % 2 == 0, &error)) &&
            croft_params_take_string(fields, "name", &name, &error) &&
            croft_params_take_boolean(fields, "follow", &follow, &error) &&
            croft_params_take_integer(fields, "offset", 0, 99, &offset, &error) &&
            croft_params_take_signal(fields, &signal, &error) &&
            croft_params_take_encoding(fields, "encoding", &is_base64, &error),
        error);
    g_assert_true(offset >= 0 && offset <= 99);

    /* The rest goes to the bus, which has no maybe type and limits nesting. */
    g_autoptr(GVariant) rest = croft_params_take_all(fields);
    for (gsize i = 0; i < g_variant_n_children(rest); i++) {
        g_autoptr(GVariant) value = NULL;

        g_variant_get_child(rest, i, "{&sv}", NULL, &value);
        g_assert_null(strpbrk(g_variant_get_type_string(value), "mv"));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_document((const char *)data, size);
    check_string((const char *)data, size);
    check_fields((const char *)data, size, size > 0 && g_ascii_isalpha(data[0]));
    return 0;
}
