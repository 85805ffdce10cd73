/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "cluster/member/token.h"

#include <glib/gi18n.h>

#define PREFIX "croft1"
#define BYTE_ORDER_MARK 0xfeff
#define ZERO_WIDTH_SPACE 0x200b

char *croft_join_token_format(const CroftJoinToken *token)
{
    return g_strjoin("_", PREFIX, token->address, token->pin, token->secret, NULL);
}

static char *drop_padding(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *kept = g_string_new(NULL);

    for (const char *at = valid; *at != '\0'; at = g_utf8_next_char(at)) {
        gunichar each = g_utf8_get_char(at);

        if (!g_unichar_isspace(each) && each != BYTE_ORDER_MARK && each != ZERO_WIDTH_SPACE &&
            each != '"' && each != '\'' && each != '`')
            g_string_append_unichar(kept, each);
    }
    return g_string_free(kept, FALSE);
}

static gboolean is_hexadecimal(const char *text, gsize digits)
{
    return strspn(text, "0123456789abcdef") == digits && text[digits] == '\0';
}

CroftJoinToken *croft_join_token_parse(const char *text, GError **error)
{
    g_autofree char *bare = drop_padding(text);
    g_auto(GStrv) parts = g_strsplit(bare, "_", 5);

    if (g_strcmp0(parts[0], PREFIX) != 0) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("That is not a token: \"croftctl cluster token\" on a host of the cluster "
                     "makes one, which starts with %s_"),
                   PREFIX);
        return NULL;
    }
    if (g_strv_length(parts) != 4 || !g_hostname_is_ip_address(parts[1]) ||
        !is_hexadecimal(parts[2], CROFT_JOIN_PIN_DIGITS) ||
        !is_hexadecimal(parts[3], CROFT_JOIN_SECRET_DIGITS)) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("The token is cut short or changed: copy it again"));
        return NULL;
    }

    CroftJoinToken token = {g_strdup(parts[1]), g_strdup(parts[2]), g_strdup(parts[3])};
    return g_memdup2(&token, sizeof token);
}

void croft_join_token_free(CroftJoinToken *token)
{
    g_free(token->address);
    g_free(token->pin);
    g_free(token->secret);
    g_free(token);
}
