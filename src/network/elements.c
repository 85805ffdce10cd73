/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/elements.h"

#include <linux/netfilter.h>

static guint hash_element(gconstpointer element)
{
    const guint8 *bytes = element;
    guint hash = 0;

    for (gsize i = 0; i < offsetof(CroftElement, end); i++)
        hash = hash * 257 + bytes[i];
    return hash;
}

static gboolean elements_equal(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, sizeof(CroftElement)) == 0;
}

static GHashTable *elements_new(void)
{
    return g_hash_table_new_full(hash_element, elements_equal, g_free, NULL);
}

static void append(CroftElement *element, const void *bytes, gsize size)
{
    memcpy(element->key + element->key_size, bytes, size);
    element->key_size += size;
}

/* The key is @tap and then @address; either may be NULL. Sets of addresses come in 4 and 6. */
static CroftElement element_of(const char *set, const char *tap, const CroftRange *address)
{
    CroftElement element = {0};

    g_strlcpy(element.set, set, sizeof element.set);
    if (tap != NULL) {
        g_strlcpy((char *)element.key, tap, IFNAMSIZ);
        element.key_size = IFNAMSIZ;
    }
    if (address != NULL) {
        g_strlcat(element.set, address->family == AF_INET ? "4" : "6", sizeof element.set);
        append(&element, address->bytes, croft_range_size(address));
    }
    return element;
}

static void add(GHashTable *elements, CroftElement element)
{
    g_hash_table_add(elements, g_memdup2(&element, sizeof element));
}

static void add_mapping(GHashTable *elements, CroftElement element, guint32 value)
{
    element.value = value;
    element.value_size = sizeof value;
    add(elements, element);
}

static void add_pair(GHashTable *elements, const char *set, const char *tap, guint32 number)
{
    CroftElement element = element_of(set, tap, NULL);

    append(&element, &number, sizeof number);
    add(elements, element);
}

static void add_networks(GHashTable *elements, const CroftNetworkGuest *guest)
{
    if (guest->policy->isolated)
        add(elements, element_of("isolated", guest->tap, NULL));
    for (guint i = 0; guest->policy->networks[i] != NULL; i++) {
        g_autofree char *slot = g_strdup_printf(CROFT_SLOT_MAP, i);

        add_mapping(elements, element_of(slot, guest->tap, NULL), guest->networks[i]);
        add_pair(elements, "members", guest->tap, guest->networks[i]);
    }
}

static void add_entry(GHashTable *elements, const char *tap, const CroftEgressEntry *entry)
{
    add_pair(elements, "marks", tap, entry->mark);
    if (entry->domain != NULL)
        return;

    CroftElement element = element_of("ranges", tap, &entry->range);
    CroftElement end = element_of("ranges", tap, &entry->last);
    memcpy(element.end, end.key, sizeof element.end);
    element.end_size = end.key_size;
    add_mapping(elements, element, entry->mark);
}

/* Names under several entries may share an address, which a map can hold only once. */
static void add_grants(GHashTable *elements, const CroftNetworkGuest *guest)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(croft_range_hash, croft_range_equal);

    for (guint i = guest->grants->len; i-- > 0;) {
        CroftAddressGrant *grant = &g_array_index(guest->grants, CroftAddressGrant, i);

        if (g_hash_table_add(seen, &grant->address))
            add_mapping(elements, element_of("grants", guest->tap, &grant->address), grant->mark);
    }
}

/* For one that has no tap: @members gets its networks, and @isolated its address if it is. */
static void add_by_address(GHashTable *elements, const CroftNetworkGuest *guest,
                           const CroftRange *address, const char *members, const char *isolated)
{
    if (address->family == 0)
        return;
    if (guest->policy->isolated)
        add(elements, element_of(isolated, NULL, address));
    for (guint i = 0; guest->policy->networks[i] != NULL; i++) {
        CroftElement element = element_of(members, NULL, address);

        append(&element, &guest->networks[i], sizeof guest->networks[i]);
        add(elements, element);
    }
}

static void add_remote(GHashTable *elements, const CroftNetworkGuest *remote)
{
    const CroftPolicy *policy = remote->policy;

    add_by_address(elements, remote, &policy->address, "remotes", "remote_apart");
    for (guint i = 0; policy->networks[i] != NULL; i++) {
        g_autofree char *slot = g_strdup_printf("remote_" CROFT_SLOT_MAP "_", i);

        add_mapping(elements, element_of(slot, NULL, &policy->address), remote->networks[i]);
    }
}

GHashTable *croft_elements_of_guest(const CroftNetworkGuest *guest)
{
    const CroftPolicy *policy = guest->policy;
    GHashTable *elements = elements_new();

    if (policy->host != NULL) {
        add_remote(elements, guest);
        return elements;
    }
    if (guest->tap == NULL) {
        add_by_address(elements, guest, &policy->address, "sleepers", "apart");
        add_by_address(elements, guest, &policy->address6, "sleepers", "apart");
        return elements;
    }
    add(elements, element_of("sources", guest->tap, &policy->address));
    if (policy->address6.family != 0)
        add(elements, element_of("sources", guest->tap, &policy->address6));
    if (guest->is_throttled)
        add(elements, element_of("throttled", guest->tap, NULL));
    add_networks(elements, guest);
    if (policy->egress_mode == CROFT_EGRESS_MODE_OPEN) {
        add_mapping(elements, element_of("open", guest->tap, NULL), policy->open_mark);
        add_pair(elements, "marks", guest->tap, policy->open_mark);
    }
    for (guint i = 0; i < policy->entries->len; i++)
        add_entry(elements, guest->tap, &g_array_index(policy->entries, CroftEgressEntry, i));
    add_grants(elements, guest);
    return elements;
}

GHashTable *croft_elements_of_host(const GArray *addresses)
{
    GHashTable *elements = elements_new();

    for (guint i = 0; i < addresses->len; i++)
        add(elements, element_of("host", NULL, &g_array_index(addresses, CroftRange, i)));
    return elements;
}

GHashTable *croft_elements_of_readiness(void)
{
    GHashTable *elements = elements_new();

    add(elements, (CroftElement){.set = "ready", .key_size = 1, .key = {NFPROTO_IPV4}});
    add(elements, (CroftElement){.set = "ready", .key_size = 1, .key = {NFPROTO_IPV6}});
    return elements;
}
