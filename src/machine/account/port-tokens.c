/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/port-tokens.h"

#include "api/limits.h"
#include "common/hosted.h"
#include "machine/account/hmac.h"
#include "machine/cluster/cluster.h"
#include "machine/records/ports.h"

#define ANSWER_TIMEOUT (2 * G_TIME_SPAN_SECOND)

/* They point into @candidates, which may be NULL. The array ends with NULL. */
static GPtrArray *list_unknown_here(CroftHost *host, GVariant *candidates, GError **error)
{
    g_autoptr(GPtrArray) unknown = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    gsize count = candidates != NULL ? g_variant_n_children(candidates) : 0;

    for (gsize i = 0; i < MIN(count, CROFT_PORT_TOKENS_MAX); i++) {
        const char *candidate;
        gboolean is_token = FALSE;

        g_variant_get_child(candidates, i, "&s", &candidate);
        g_auto(GStrv) tokens = croft_records_list_similar_tokens(host, candidate, error);
        if (tokens == NULL)
            return NULL;
        for (char **token = tokens; *token != NULL; token++)
            is_token |= croft_hmac_equal(candidate, *token);
        if (!is_token)
            g_ptr_array_add(unknown, (gpointer)candidate);
    }
    return g_steal_pointer(&unknown);
}

GVariant *croft_port_tokens_answer(CroftRemoteCall *call, GError **error)
{
    g_autoptr(GVariant) candidates =
        g_variant_lookup_value(call->arguments, "candidates", G_VARIANT_TYPE_STRING_ARRAY);
    g_autoptr(GPtrArray) unknown = list_unknown_here(call->host, candidates, error);

    return unknown != NULL ? g_variant_new_parsed("{'unknown': <%^as>}", unknown->pdata) : NULL;
}

static gboolean has_form_of_token(gconstpointer text, gconstpointer unused)
{
    return strlen(text) == CROFT_HOSTED_TOKEN_DIGITS &&
           strspn(text, G_CSET_DIGITS "abcdef") == CROFT_HOSTED_TOKEN_DIGITS;
}

static void ask_other_hosts(CroftHost *host, GPtrArray *unknown)
{
    CroftRemoteRequest request = {CROFT_PORT_TOKENS_OPERATION,
                                  g_variant_new_parsed("{'candidates': <%^as>}", unknown->pdata),
                                  ANSWER_TIMEOUT};
    g_autoptr(GPtrArray) answers = croft_remote_call_all(host, &request);

    for (guint i = 0; i < answers->len; i++) {
        const CroftRemoteAnswer *answer = answers->pdata[i];
        g_autofree const char **there = NULL;

        if (answer->result != NULL)
            g_variant_lookup(answer->result, "unknown", "^a&s", &there);
        for (guint j = unknown->len; j-- > 0;) {
            if (has_form_of_token(unknown->pdata[j], NULL) &&
                (there == NULL || !g_strv_contains(there, unknown->pdata[j])))
                g_ptr_array_remove_index(unknown, j);
        }
    }
}

GVariant *croft_port_tokens_list_unknown(CroftHost *host, GVariant *candidates, GError **error)
{
    g_autoptr(GPtrArray) unknown = list_unknown_here(host, candidates, error);

    if (unknown == NULL)
        return NULL;
    if (croft_cluster_is_member(host) &&
        g_ptr_array_find_with_equal_func(unknown, NULL, has_form_of_token, NULL))
        ask_other_hosts(host, unknown);
    return g_variant_new_strv((const char *const *)unknown->pdata, unknown->len);
}
