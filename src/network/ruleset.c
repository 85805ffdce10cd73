/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The rules are in namespace.nft and host.nft. A line there that has a $variable is written once
 * for each of its values, and so not at all if it has none.
 */
#include "network/ruleset.h"

#include "network/filter.h"
#include "network/links.h"
#include "network/lookup.h"
#include "network/templates.h"

#define VARIABLES_MAX 32
/* How long all guests together need to reach TotalConnections: many rounds of counting. */
#define SECONDS_TO_FILL 8

typedef struct {
    const char *name;
    GPtrArray *values;
} Variable;

typedef struct {
    Variable list[VARIABLES_MAX];
    guint count;
} Variables;

static void variables_clear(Variables *variables)
{
    for (guint i = 0; i < variables->count; i++)
        g_ptr_array_unref(variables->list[i].values);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Variables, variables_clear)

static GPtrArray *define(Variables *variables, const char *name)
{
    g_assert(variables->count < VARIABLES_MAX);
    variables->list[variables->count] = (Variable){name, g_ptr_array_new_with_free_func(g_free)};
    return variables->list[variables->count++].values;
}

static void define_number(Variables *variables, const char *name, gint64 number)
{
    GPtrArray *values = define(variables, name);

    if (number > 0)
        g_ptr_array_add(values, g_strdup_printf("%" G_GINT64_FORMAT, number));
}

static void define_text(Variables *variables, const char *name, const char *text)
{
    g_ptr_array_add(define(variables, name), g_strdup(text));
}

static void define_private_ranges(Variables *variables, const char *name, gboolean is_ipv6)
{
    g_autoptr(GString) list = g_string_new(NULL);

    for (const char *const *range = croft_private_ranges; *range != NULL; range++) {
        if ((strchr(*range, ':') != NULL) == is_ipv6)
            g_string_append_printf(list, "%s%s", list->len > 0 ? ", " : "", *range);
    }
    define_text(variables, name, list->str);
}

static char *match(const char *side, const CroftRange *range, guint port)
{
    g_autofree char *text = croft_range_format(range);
    const char *protocol = range->family == AF_INET ? "ip" : "ip6";

    if (port == 0)
        return g_strdup_printf("%s %s %s", protocol, side, text);
    return g_strdup_printf("%s %s %s meta l4proto { tcp, udp } th dport %u", protocol, side, text,
                           port);
}

static void define_guests(Variables *variables, const char *name, const char *side,
                          const CroftSettings *settings)
{
    GPtrArray *values = define(variables, name);

    g_ptr_array_add(values, match(side, &settings->subnet, 0));
    if (settings->prefix6.family != 0)
        g_ptr_array_add(values, match(side, &settings->prefix6, 0));
}

static void define_gateways(Variables *variables, const char *name, const CroftSettings *settings)
{
    const CroftRange *ranges[] = {&settings->subnet, &settings->prefix6};
    GPtrArray *values = define(variables, name);

    for (gsize i = 0; i < G_N_ELEMENTS(ranges) && ranges[i]->family != 0; i++) {
        CroftRange gateway = croft_range_at(ranges[i], CROFT_INDEX_GATEWAY);

        g_ptr_array_add(values, match("daddr", &gateway, 0));
    }
}

/* A range opens none of the host's own addresses, and port 25 opens only where it is named. */
static void define_exceptions(Variables *variables, const CroftDestinations *exceptions)
{
    GPtrArray *addresses = define(variables, "$excepted_address");
    GPtrArray *ranges = define(variables, "$excepted_range");
    GPtrArray *mail = define(variables, "$excepted_mail");

    for (guint i = 0; i < exceptions->count; i++) {
        const CroftDestination *each = &exceptions->list[i];
        gboolean single = each->range.length == croft_range_size(&each->range) * 8;

        g_ptr_array_add(single ? addresses : ranges, match("daddr", &each->range, each->port));
        if (each->port == CROFT_MAIL_PORT)
            g_ptr_array_add(mail, match("daddr", &each->range, 0));
    }
}

static void define_all(Variables *variables, const CroftSettings *settings, const GArray *proxies)
{
    static const char *const reasons[] = {"egress", "host", "limit", "mail", "network", "private"};
    GPtrArray *values = define(variables, "$proxy");

    for (guint i = 0; i < proxies->len; i++) {
        const CroftDestination *proxy = &g_array_index(proxies, CroftDestination, i);

        g_ptr_array_add(values, match("daddr", &proxy->range, proxy->port));
    }
    values = define(variables, "$slot");
    for (guint i = 0; i < CROFT_SLOTS; i++)
        g_ptr_array_add(values, g_strdup_printf(CROFT_SLOT_MAP, i));
    values = define(variables, "$reason");
    for (gsize i = 0; i < G_N_ELEMENTS(reasons); i++)
        g_ptr_array_add(values, g_strdup(reasons[i]));

    g_ptr_array_add(define(variables, "$subnet"), croft_range_format(&settings->subnet));
    g_ptr_array_add(define(variables, "$gateway"), croft_network_gateway(settings));
    g_ptr_array_add(define(variables, "$host_end"),
                    croft_network_address(settings, CROFT_INDEX_HOST));
    define_text(variables, "$ipv6_gateway", CROFT_GATEWAY6);
    define_text(variables, "$host_link", CROFT_HOST_LINK);
    define_text(variables, "$uplink", CROFT_UPLINK);
    define_text(variables, "$wireguard", CROFT_WIREGUARD_LINK);
    define_text(variables, "$use_of_target", CROFT_LOG_USE_OF_TARGET);
    define_text(variables, "$use_of_source", CROFT_LOG_USE_OF_SOURCE);
    define_private_ranges(variables, "$private4", FALSE);
    define_private_ranges(variables, "$private6", TRUE);
    define_guests(variables, "$to_guests", "daddr", settings);
    define_guests(variables, "$from_guests", "saddr", settings);
    define_gateways(variables, "$to_gateway", settings);
    define_exceptions(variables, &settings->exceptions);
    define_number(variables, "$bandwidth", settings->sandbox_bandwidth);
    define_number(variables, "$connections", settings->sandbox_connections);
    define_number(variables, "$total_rate", settings->total_connections / SECONDS_TO_FILL);
    define_number(variables, "$checked", CROFT_MARK_CHECKED);
    define_number(variables, "$diverted", CROFT_MARK_DIVERTED);
    define_number(variables, "$dns_port", CROFT_DNS_PORT);
    define_number(variables, "$mail_port", CROFT_MAIL_PORT);
    define_number(variables, "$filter_port", CROFT_FILTER_PORT);
    define_number(variables, "$log_group", CROFT_LOG_GROUP);
}

static void expand(GString *text, const char *line, const Variables *variables)
{
    for (const Variable *variable = variables->list; variable < variables->list + variables->count;
         variable++) {
        if (strstr(line, variable->name) == NULL)
            continue;
        for (guint i = 0; i < variable->values->len; i++) {
            g_autoptr(GString) filled = g_string_new(line);

            g_string_replace(filled, variable->name, variable->values->pdata[i], 0);
            expand(text, filled->str, variables);
        }
        return;
    }
    g_string_append_printf(text, "%s\n", line);
}

static char *fill(const char *const *lines, const CroftSettings *settings, const GArray *proxies)
{
    GString *text = g_string_new(NULL);
    g_auto(Variables) variables = {0};

    define_all(&variables, settings, proxies);
    for (; *lines != NULL; lines++)
        expand(text, *lines, &variables);
    return g_string_free(text, FALSE);
}

char *croft_ruleset_of_namespace(const CroftSettings *settings, const GArray *proxies)
{
    return fill(namespace_template, settings, proxies);
}

char *croft_ruleset_of_host(const CroftSettings *settings, const GArray *proxies)
{
    return fill(host_template, settings, proxies);
}
