/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/policy.h"

#include <netinet/ether.h>

#include "common/names.h"

static void clear_entry(gpointer entry)
{
    g_free(((CroftEgressEntry *)entry)->domain);
}

void croft_policy_free(CroftPolicy *policy)
{
    g_variant_unref(policy->source);
    g_free(policy->sandbox);
    g_free(policy->name);
    g_free(policy->host);
    g_strfreev(policy->networks);
    g_array_unref(policy->entries);
    g_free(policy);
}

static guint32 mark_of(const CroftPolicy *policy, const char *reason)
{
    g_autofree char *text = g_strconcat(policy->sandbox, " ", reason, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);

    hash[8] = '\0';
    /* A new connection has 0. */
    return MAX((guint32)g_ascii_strtoull(hash, NULL, 16), 1);
}

static gboolean covers(const CroftEgressEntry *outer, const CroftEgressEntry *inner)
{
    if (outer->domain != NULL || inner->domain != NULL)
        return g_strcmp0(outer->domain, inner->domain) == 0;
    return croft_range_contains(&outer->range, &inner->range);
}

/* The kernel refuses ranges that overlap. */
static void add_entry(CroftPolicy *policy, char *normal)
{
    CroftEgressEntry entry = {.mark = mark_of(policy, normal)};

    if (croft_range_parse(normal, &entry.range, NULL))
        entry.last = croft_range_last(&entry.range);
    else
        entry.domain = normal;

    for (guint i = policy->entries->len; i-- > 0;) {
        const CroftEgressEntry *other = &g_array_index(policy->entries, CroftEgressEntry, i);

        if (covers(other, &entry))
            return;
        if (covers(&entry, other))
            g_array_remove_index(policy->entries, i);
    }
    entry.domain = g_strdup(entry.domain);
    g_array_append_val(policy->entries, entry);
}

/* IPv4 comes before IPv6. */
static int compare_addresses(gconstpointer a, gconstpointer b)
{
    const CroftRange *one = a, *other = b;

    return one->family != other->family ? one->family - other->family
                                        : memcmp(one->bytes, other->bytes, sizeof one->bytes);
}

/* Moves to the next address or, with -1, the one before. FALSE if there is none. */
static gboolean step(CroftRange *address, int direction)
{
    for (gsize i = croft_range_size(address); i-- > 0;) {
        address->bytes[i] += direction;
        if (address->bytes[i] != (direction > 0 ? 0 : G_MAXUINT8))
            return TRUE;
    }
    return FALSE;
}

static void add_gap(CroftPolicy *policy, CroftRange first, CroftRange last)
{
    g_autofree char *from = croft_range_format(&first), *to = croft_range_format(&last);
    g_autofree char *reason = g_strconcat(from, "-", to, NULL);
    CroftEgressEntry entry = {NULL, first, last, mark_of(policy, reason)};

    if (compare_addresses(&first, &last) <= 0)
        g_array_append_val(policy->entries, entry);
}

/* Allows the addresses of @family that lie in none of @taken, which is sorted. */
static void add_gaps(CroftPolicy *policy, const GArray *taken, int family)
{
    CroftRange all = {family}, first = croft_range_at(&all, 0);

    for (guint i = 0; i < taken->len; i++) {
        const CroftRange *range = &g_array_index(taken, CroftRange, i);
        CroftRange before = croft_range_at(range, 0), after = croft_range_last(range);

        if (range->family != family)
            continue;
        if (step(&before, -1))
            add_gap(policy, first, before);
        if (!step(&after, 1))
            return;
        if (compare_addresses(&after, &first) > 0)
            first = after;
    }
    add_gap(policy, first, croft_range_last(&all));
}

static gboolean add_entries(CroftPolicy *policy, GStrv texts, GError **error)
{
    g_autoptr(GArray) taken = g_array_new(FALSE, FALSE, sizeof(CroftRange));

    for (char **text = texts; *text != NULL; text++) {
        g_autofree char *normal = croft_egress_entry_normalize(*text, error);
        CroftRange range;

        if (normal == NULL)
            return FALSE;
        if (croft_range_parse(normal + (normal[0] == CROFT_EGRESS_EXCEPT), &range, NULL))
            g_array_append_val(taken, range);
        if (g_str_equal(normal, CROFT_EGRESS_ALL))
            policy->resolves_all = TRUE;
        else if (normal[0] != CROFT_EGRESS_EXCEPT)
            add_entry(policy, normal);
    }
    if (policy->resolves_all) {
        g_array_sort(taken, compare_addresses);
        add_gaps(policy, taken, AF_INET);
        add_gaps(policy, taken, AF_INET6);
    }
    return TRUE;
}

static gboolean need(const CroftPolicy *policy, const char *key, const char *format, void *value,
                     GError **error)
{
    return g_variant_lookup(policy->source, key, format, value) ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST, "The policy needs \"%s\", of type %s",
                      key, format + (format[0] == '^'));
}

static gboolean invalid(GError **error, const char *key, const char *rule)
{
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, "The policy's \"%s\" %s", key, rule);
}

static gboolean parse_egress(CroftPolicy *policy, GError **error)
{
    g_autofree char *egress = NULL;
    g_auto(GStrv) allow = NULL;

    if (!need(policy, "egress", "s", &egress, error))
        return FALSE;
    policy->open_mark = mark_of(policy, "");
    policy->egress_mode =
        g_str_equal(egress, "open") ? CROFT_EGRESS_MODE_OPEN : CROFT_EGRESS_MODE_NONE;
    policy->resolves_all = policy->egress_mode == CROFT_EGRESS_MODE_OPEN;
    if (!g_str_equal(egress, "allow"))
        return policy->egress_mode == CROFT_EGRESS_MODE_OPEN || g_str_equal(egress, "none") ||
               invalid(error, "egress", "must be open, none or allow");

    policy->egress_mode = CROFT_EGRESS_MODE_LISTED;
    if (!need(policy, "allow", "^as", &allow, error))
        return FALSE;
    if (g_strv_length(allow) > CROFT_EGRESS_ENTRIES_MAX)
        return invalid(error, "allow",
                       "may have " G_STRINGIFY(CROFT_EGRESS_ENTRIES_MAX) " entries at most");
    return add_entries(policy, allow, error);
}

static gboolean parse_networks(CroftPolicy *policy, GError **error)
{
    if (!need(policy, "isolated", "b", &policy->isolated, error) ||
        !need(policy, "networks", "^as", &policy->networks, error))
        return FALSE;
    if (g_strv_length(policy->networks) > CROFT_SLOTS)
        return invalid(error, "networks", "are too many");
    if (policy->isolated &&
        g_strv_contains((const char *const *)policy->networks, CROFT_NETWORK_DEFAULT))
        return invalid(error, "networks", "cannot have the default one, since it is isolated");
    return TRUE;
}

static gboolean parse_identity(CroftPolicy *policy, const CroftSettings *settings, GError **error)
{
    g_autofree char *mac = NULL;
    gboolean is_here = !g_variant_lookup(policy->source, "host", "s", &policy->host);
    gint64 address_index;

    if (!need(policy, "sandbox", "s", &policy->sandbox, error) ||
        !need(policy, "name", "s", &policy->name, error) ||
        (is_here && !need(policy, "mac", "s", &mac, error)) ||
        !need(policy, "owner", "x", &policy->owner, error) ||
        !need(policy, "place", "x", &address_index, error))
        return FALSE;
    if (!croft_id_is_valid(policy->sandbox))
        return invalid(error, "sandbox", "must be an id");
    if (is_here && ether_aton_r(mac, &policy->mac) == NULL)
        return invalid(error, "mac", "must be a MAC address");
    if (address_index < CROFT_INDEX_FIRST || address_index > croft_network_last_index(settings))
        return invalid(error, "place",
                       "lies outside Subnet of croft.conf: after changing that, restart both "
                       "croft-networkd and croft-machined");

    policy->address_index = address_index;
    policy->address = croft_range_at(&settings->subnet, address_index);
    if (is_here && settings->prefix6.family != 0)
        policy->address6 = croft_range_at(&settings->prefix6, address_index);
    return TRUE;
}

CroftPolicy *croft_policy_parse(GVariant *source, const CroftSettings *settings, GError **error)
{
    g_autoptr(CroftPolicy) policy = g_new0(CroftPolicy, 1);

    policy->source = g_variant_ref_sink(source);
    policy->entries = g_array_new(FALSE, FALSE, sizeof(CroftEgressEntry));
    g_array_set_clear_func(policy->entries, clear_entry);
    if (!parse_identity(policy, settings, error) || !parse_networks(policy, error) ||
        (policy->host == NULL && !parse_egress(policy, error)))
        return NULL;
    return g_steal_pointer(&policy);
}

static gboolean domain_matches(const char *domain, const char *name)
{
    if (domain[0] != '*')
        return g_str_equal(domain, name);
    return strlen(name) >= strlen(domain) && g_str_has_suffix(name, domain + 1);
}

const CroftEgressEntry *croft_policy_match(const CroftPolicy *policy, const char *name)
{
    for (guint i = 0; i < policy->entries->len; i++) {
        const CroftEgressEntry *entry = &g_array_index(policy->entries, CroftEgressEntry, i);

        if (entry->domain != NULL && domain_matches(entry->domain, name))
            return entry;
    }
    return NULL;
}

gboolean croft_policy_allows(const CroftPolicy *policy, const CroftRange *address, const char *name)
{
    for (guint i = 0; i < policy->entries->len; i++) {
        const CroftEgressEntry *entry = &g_array_index(policy->entries, CroftEgressEntry, i);

        if (entry->domain == NULL && compare_addresses(&entry->range, address) <= 0 &&
            compare_addresses(address, &entry->last) <= 0)
            return TRUE;
    }
    return policy->egress_mode == CROFT_EGRESS_MODE_OPEN ||
           croft_policy_match(policy, name) != NULL;
}

gboolean croft_policy_has_mark(const CroftPolicy *policy, guint32 mark)
{
    for (guint i = 0; i < policy->entries->len; i++) {
        if (g_array_index(policy->entries, CroftEgressEntry, i).mark == mark)
            return TRUE;
    }
    return FALSE;
}

gboolean croft_policies_are_peers(const CroftPolicy *a, const CroftPolicy *b)
{
    if (a->owner != b->owner || (a->isolated && b->isolated))
        return FALSE;
    for (char **network = a->networks; *network != NULL; network++) {
        if (g_strv_contains((const char *const *)b->networks, *network))
            return TRUE;
    }
    return FALSE;
}
