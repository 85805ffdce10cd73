/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/e2b/templates-names.h"

#include <glib/gi18n.h>

#include "common/image-name.h"
#include "common/names.h"

/* For Docker NAME:latest is NAME, and for E2B it is a tag like any other. */
#define LATEST "latest"
#define STORED_LATEST "_latest"
#define UUID_TAIL "-000000000000"
#define UUID_LENGTH 36

void croft_e2b_name_clear(CroftE2bName *name)
{
    g_clear_pointer(&name->template, g_free);
    g_clear_pointer(&name->tag, g_free);
}

char *croft_e2b_tag_parse(const char *text, GError **error)
{
    g_autofree char *image = g_strconcat("a:", text, NULL);
    g_autofree char *quoted = croft_quote(text);

    if (strpbrk(text, ":/@") == NULL && g_ascii_strcasecmp(text, STORED_LATEST) != 0 &&
        croft_image_name_check(image, NULL))
        return g_ascii_strdown(text, -1);
    croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
               _("%s cannot be a tag: use up to 128 letters, digits, dots, dashes and underscores, "
                 "with a letter or a digit first"),
               quoted);
    return NULL;
}

gboolean croft_e2b_name_parse(CroftE2bName *name, const char *text, GError **error)
{
    const char *colon = strchrnul(text, ':');
    g_autofree char *template = g_ascii_strdown(text, colon - text);
    g_autofree char *quoted = croft_quote(template);

    if (strchr(template, '@') != NULL || !croft_image_name_check(template, NULL))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("%s cannot be a template's name: use letters and digits, with dashes, "
                            "a dot or up to two underscores between them"),
                          quoted);
    name->template = croft_image_name_key(template);
    return *colon == '\0' || (name->tag = croft_e2b_tag_parse(colon + 1, error)) != NULL;
}

char *croft_e2b_image_name(const char *template, const char *tag)
{
    if (tag == NULL || g_str_equal(tag, CROFT_E2B_DEFAULT_TAG))
        return g_strdup(template);
    return g_strconcat(template, ":", g_str_equal(tag, LATEST) ? STORED_LATEST : tag, NULL);
}

const char *croft_e2b_image_tag(const char *image, const char *template)
{
    if (!g_str_has_prefix(image, template))
        return NULL;

    const char *rest = image + strlen(template);
    if (*rest == '\0' || g_str_equal(rest, ":" LATEST))
        return CROFT_E2B_DEFAULT_TAG;
    if (*rest != ':' || strpbrk(rest, "/@") != NULL)
        return NULL;
    return g_str_equal(rest + 1, STORED_LATEST) ? LATEST : rest + 1;
}

char *croft_e2b_build_id_format(const char *id)
{
    g_return_val_if_fail(croft_id_is_valid(id), NULL);
    return g_strdup_printf("%.8s-%.4s-%.4s-%.4s" UUID_TAIL, id, id + 8, id + 12, id + 16);
}

char *croft_e2b_build_id_parse(const char *uuid)
{
    if (strlen(uuid) != UUID_LENGTH || !g_uuid_string_is_valid(uuid) ||
        !g_str_has_suffix(uuid, UUID_TAIL))
        return NULL;

    g_autofree char *id = g_strdup_printf("%.8s%.4s%.4s%.4s", uuid, uuid + 9, uuid + 14, uuid + 19);
    return g_ascii_strdown(id, -1);
}
