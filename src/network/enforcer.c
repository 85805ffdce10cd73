/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/enforcer.h"

#include <sys/eventfd.h>

#include "common/notice.h"
#include "network/elements.h"
#include "network/links.h"

#define SUFFIX "." CROFT_SANDBOX_DOMAIN
/* A guest answers a sweep once in half a second, so it may ignore the first after a change. */
#define SECOND_SWEEP G_TIME_SPAN_SECOND

static GHashTable *address_table_new(void)
{
    return g_hash_table_new_full(croft_range_hash, croft_range_equal, g_free, g_free);
}

static GPtrArray *add_values(GPtrArray *list, GHashTable *table)
{
    GHashTableIter each;
    gpointer value;

    g_hash_table_iter_init(&each, table);
    while (g_hash_table_iter_next(&each, NULL, &value))
        g_ptr_array_add(list, value);
    return list;
}

static GPtrArray *list_guests(CroftEnforcer *enforcer)
{
    return add_values(g_ptr_array_new(), enforcer->by_machine);
}

static GPtrArray *list_with_sleepers(CroftEnforcer *enforcer)
{
    return add_values(list_guests(enforcer), enforcer->sleepers);
}

/* Takes @wanted, which may be NULL, in place of *@enforced. */
static gboolean exchange(CroftEnforcer *enforcer, GHashTable **enforced, GHashTable *wanted,
                         GError **error)
{
    g_autoptr(GHashTable) before = g_steal_pointer(enforced);

    *enforced = wanted;
    return croft_nft_change(&enforcer->nft, before, wanted, error);
}

static gboolean load(CroftEnforcer *enforcer, GError **error)
{
    g_autoptr(GHashTable) ready = croft_elements_of_readiness();
    g_autoptr(GPtrArray) guests =
        add_values(list_with_sleepers(enforcer), enforcer->remotes.by_address);

    enforcer->stale = TRUE;
    if (!croft_nft_load(&enforcer->nft, enforcer->rules, error) ||
        !croft_nft_change(&enforcer->nft, NULL, enforcer->host_elements, error))
        return FALSE;
    for (guint i = 0; i < guests->len; i++) {
        CroftNetworkGuest *guest = guests->pdata[i];

        g_clear_pointer(&guest->enforced, g_hash_table_unref);
        if (!exchange(enforcer, &guest->enforced, croft_elements_of_guest(guest), error))
            return FALSE;
    }
    enforcer->stale = !croft_nft_change(&enforcer->nft, NULL, ready, error);
    return !enforcer->stale;
}

/* If the kernel refuses the change, reload_if_stale() loads the whole table. */
static void change(CroftEnforcer *enforcer, GHashTable **enforced, GHashTable *wanted)
{
    g_autoptr(GError) error = NULL;

    if (enforcer->stale) {
        g_clear_pointer(enforced, g_hash_table_unref);
        *enforced = wanted;
    } else if (!exchange(enforcer, enforced, wanted, &error)) {
        g_message("Loading the table again: %s", error->message);
        enforcer->stale = TRUE;
    }
}

static gboolean reload_if_stale(CroftEnforcer *enforcer, GError **error)
{
    return !enforcer->stale || load(enforcer, error);
}

static void enforce(CroftEnforcer *enforcer, CroftNetworkGuest *guest)
{
    change(enforcer, &guest->enforced, croft_elements_of_guest(guest));
}

static void sweep_later(CroftEnforcer *enforcer, const CroftPolicy *policy)
{
    const CroftRange *addresses[] = {&policy->address, &policy->address6};

    for (gsize i = 0; i < G_N_ELEMENTS(addresses) && addresses[i]->family != 0; i++)
        g_hash_table_insert(enforcer->unswept, g_memdup2(addresses[i], sizeof(CroftRange)),
                            g_new0(gint64, 1));
}

static void index_addresses(GHashTable *by_address, CroftNetworkGuest *guest)
{
    g_hash_table_replace(by_address, &guest->policy->address, guest);
    if (guest->policy->address6.family != 0)
        g_hash_table_replace(by_address, &guest->policy->address6, guest);
}

static void unindex_addresses(CroftEnforcer *enforcer, CroftNetworkGuest *guest)
{
    g_hash_table_remove(enforcer->by_address, &guest->policy->address);
    g_hash_table_remove(enforcer->by_address, &guest->policy->address6);
    sweep_later(enforcer, guest->policy);
}

static void close_guest(CroftEnforcer *enforcer, CroftNetworkGuest *guest)
{
    croft_network_guest_remove_record(guest->machine);
    change(enforcer, &guest->enforced, NULL);
    unindex_addresses(enforcer, guest);
    croft_network_numbers_release(&enforcer->numbers, guest->policy);
    g_hash_table_remove(enforcer->by_machine, guest->machine);
}

static void close_conflicting(CroftEnforcer *enforcer, const char *machine,
                              const CroftPolicy *policy)
{
    g_autoptr(GPtrArray) guests = list_guests(enforcer);

    for (guint i = 0; i < guests->len; i++) {
        CroftNetworkGuest *other = guests->pdata[i];

        if (!g_str_equal(other->machine, machine) &&
            (g_str_equal(other->policy->sandbox, policy->sandbox) ||
             croft_range_equal(&other->policy->address, &policy->address)))
            close_guest(enforcer, other);
    }
}

static CroftNetworkGuest *add_guest(CroftEnforcer *enforcer, CroftNetworkGuest *guest)
{
    croft_network_numbers_acquire(&enforcer->numbers, guest->policy, guest->networks);
    g_hash_table_insert(enforcer->by_machine, guest->machine, guest);
    index_addresses(enforcer->by_address, guest);
    return guest;
}

static void replace_policy(CroftEnforcer *enforcer, CroftNetworkGuest *guest, CroftPolicy *policy)
{
    guint32 numbers[CROFT_SLOTS] = {0};

    croft_network_numbers_acquire(&enforcer->numbers, policy, numbers);
    croft_network_numbers_release(&enforcer->numbers, guest->policy);
    unindex_addresses(enforcer, guest);
    croft_network_guest_set_policy(guest, policy);
    memcpy(guest->networks, numbers, sizeof numbers);
    index_addresses(enforcer->by_address, guest);
    eventfd_write(enforcer->changed, 1);
}

static gboolean check_is_here(const CroftPolicy *policy, GError **error)
{
    return policy->host == NULL ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST, "The policy is another host's");
}

gboolean croft_enforcer_apply(CroftEnforcer *enforcer, const char *machine, GVariant *source,
                              GError **error)
{
    g_autoptr(CroftPolicy) policy = croft_policy_parse(source, &enforcer->settings, error);
    g_autofree char *tap = croft_network_tap_name(machine);

    if (policy == NULL || !check_is_here(policy, error) ||
        !croft_links_adopt(enforcer->netns, tap, error))
        return FALSE;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&enforcer->lock);
    CroftNetworkGuest *guest = g_hash_table_lookup(enforcer->by_machine, machine);
    gboolean routed = guest != NULL &&
                      croft_range_equal(&guest->policy->address, &policy->address) &&
                      memcmp(&guest->policy->mac, &policy->mac, sizeof policy->mac) == 0;

    /* After a join, the old address may be that of a sandbox on another host. */
    if (guest != NULL && !croft_range_equal(&guest->policy->address, &policy->address) &&
        !croft_links_unroute(enforcer->netns, tap, &guest->policy->address, error))
        return FALSE;
    close_conflicting(enforcer, machine, policy);
    if (guest != NULL)
        replace_policy(enforcer, guest, g_steal_pointer(&policy));
    else
        guest = add_guest(enforcer, croft_network_guest_new(machine, g_steal_pointer(&policy)));

    enforce(enforcer, guest);
    /* Without its record, a restart would bring back the policy from before. */
    if (croft_network_guest_save(guest, error) &&
        (routed || croft_links_route(enforcer->netns, tap, guest->policy, error)))
        return reload_if_stale(enforcer, error);
    close_guest(enforcer, guest);
    reload_if_stale(enforcer, NULL);
    return FALSE;
}

gboolean croft_enforcer_release(CroftEnforcer *enforcer, const char *machine, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&enforcer->lock);
    CroftNetworkGuest *guest = g_hash_table_lookup(enforcer->by_machine, machine);

    if (guest != NULL)
        close_guest(enforcer, guest);
    return reload_if_stale(enforcer, error);
}

static void remove_sleeper(CroftEnforcer *enforcer, CroftNetworkGuest *sleeper)
{
    if (sleeper == NULL)
        return;
    croft_network_guest_remove_record(sleeper->machine);
    change(enforcer, &sleeper->enforced, NULL);
    croft_network_numbers_release(&enforcer->numbers, sleeper->policy);
    g_hash_table_remove(enforcer->sleepers_by_address, &sleeper->policy->address);
    g_hash_table_remove(enforcer->sleepers_by_address, &sleeper->policy->address6);
    g_hash_table_remove(enforcer->sleepers, sleeper->policy->sandbox);
}

/* Takes @sleeper, in place of any that is the same sandbox or has its address. */
static void add_sleeper(CroftEnforcer *enforcer, CroftNetworkGuest *sleeper)
{
    const CroftPolicy *policy = sleeper->policy;
    CroftNetworkGuest *before = g_hash_table_lookup(enforcer->sleepers, policy->sandbox);

    croft_network_numbers_acquire(&enforcer->numbers, policy, sleeper->networks);
    /* So that unchanged elements never leave the table. */
    if (before != NULL)
        sleeper->enforced = g_steal_pointer(&before->enforced);
    remove_sleeper(enforcer, before);
    remove_sleeper(enforcer, g_hash_table_lookup(enforcer->sleepers_by_address, &policy->address));
    g_hash_table_insert(enforcer->sleepers, policy->sandbox, sleeper);
    index_addresses(enforcer->sleepers_by_address, sleeper);
    enforce(enforcer, sleeper);
}

gboolean croft_enforcer_set_sleeper(CroftEnforcer *enforcer, const char *sandbox, GVariant *source,
                                    GError **error)
{
    g_autoptr(CroftPolicy) policy = croft_policy_parse(source, &enforcer->settings, error);
    g_autofree char *record = croft_network_guest_name_sleeper(sandbox);

    if (policy == NULL || !check_is_here(policy, error))
        return FALSE;
    if (!g_str_equal(policy->sandbox, sandbox))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, "The policy is another sandbox's");

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&enforcer->lock);
    CroftNetworkGuest *sleeper = croft_network_guest_new(record, g_steal_pointer(&policy));

    add_sleeper(enforcer, sleeper);
    return croft_network_guest_save(sleeper, error) && reload_if_stale(enforcer, error);
}

gboolean croft_enforcer_remove_sleeper(CroftEnforcer *enforcer, const char *sandbox, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&enforcer->lock);

    remove_sleeper(enforcer, g_hash_table_lookup(enforcer->sleepers, sandbox));
    return reload_if_stale(enforcer, error);
}

/* Its connections are swept in the next round, since a large cluster changes all the time. */
static void remove_remote(CroftEnforcer *enforcer, CroftNetworkGuest *remote)
{
    change(enforcer, &remote->enforced, NULL);
    sweep_later(enforcer, remote->policy);
    croft_network_numbers_release(&enforcer->numbers, remote->policy);
    croft_remotes_remove(&enforcer->remotes, remote);
}

static void add_remote(CroftEnforcer *enforcer, CroftNetworkGuest *remote)
{
    CroftNetworkGuest *before =
        g_hash_table_lookup(enforcer->remotes.by_address, &remote->policy->address);

    croft_network_numbers_acquire(&enforcer->numbers, remote->policy, remote->networks);
    if (before != NULL) {
        remote->enforced = g_steal_pointer(&before->enforced);
        remove_remote(enforcer, before);
    }
    croft_remotes_add(&enforcer->remotes, remote);
    enforce(enforcer, remote);
}

gboolean croft_enforcer_set_remote(CroftEnforcer *enforcer, CroftPolicy *policy, GError **error)
{
    g_autofree char *record = croft_network_guest_name_remote(policy->address_index);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&enforcer->lock);
    CroftNetworkGuest *remote = croft_network_guest_new(record, policy);

    add_remote(enforcer, remote);
    return croft_network_guest_save(remote, error) && reload_if_stale(enforcer, error);
}

gboolean croft_enforcer_remove_remote(CroftEnforcer *enforcer, guint32 address_index,
                                      GError **error)
{
    CroftRange address = croft_range_at(&enforcer->settings.subnet, address_index);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&enforcer->lock);
    CroftNetworkGuest *remote = g_hash_table_lookup(enforcer->remotes.by_address, &address);

    if (remote != NULL) {
        croft_network_guest_remove_record(remote->machine);
        remove_remote(enforcer, remote);
    }
    return reload_if_stale(enforcer, error);
}

gboolean croft_enforcer_has_remote(CroftEnforcer *enforcer, const CroftRange *address)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&enforcer->lock);

    return g_hash_table_contains(enforcer->remotes.by_address, address);
}

void croft_enforcer_foreach_remote(CroftEnforcer *enforcer, CroftPolicyFunc func, gpointer data)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&enforcer->lock);
    g_autoptr(GPtrArray) remotes = add_values(g_ptr_array_new(), enforcer->remotes.by_address);

    for (guint i = 0; i < remotes->len; i++)
        func(((CroftNetworkGuest *)remotes->pdata[i])->policy, data);
}

void croft_enforcer_note_use(CroftEnforcer *enforcer, const CroftRange *address)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&enforcer->lock);
    const CroftNetworkGuest *used = g_hash_table_lookup(enforcer->by_address, address);

    if (used == NULL &&
        (used = g_hash_table_lookup(enforcer->sleepers_by_address, address)) == NULL)
        return;
    g_hash_table_add(enforcer->used, g_strdup(used->policy->sandbox));
    eventfd_write(enforcer->uses, 1);
}

static GVariant *list_keys(GHashTable *table)
{
    g_autofree gpointer *keys = g_hash_table_get_keys_as_array(table, NULL);

    return g_variant_new_strv((const char *const *)keys, -1);
}

GVariant *croft_enforcer_list_sleepers(CroftEnforcer *enforcer)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&enforcer->lock);

    return list_keys(enforcer->sleepers);
}

GVariant *croft_enforcer_take_uses(CroftEnforcer *enforcer)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&enforcer->lock);
    GVariant *used = list_keys(enforcer->used);

    g_hash_table_remove_all(enforcer->used);
    return used;
}

gboolean croft_enforcer_repair(CroftEnforcer *enforcer, const char *rules,
                               const GArray *host_addresses, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&enforcer->lock);
    g_autoptr(GPtrArray) guests = list_guests(enforcer);

    if (g_strcmp0(enforcer->rules, rules) != 0) {
        g_free(enforcer->rules);
        enforcer->rules = g_strdup(rules);
        enforcer->stale = TRUE;
    } else if (!enforcer->stale && !croft_nft_is_untouched(&enforcer->nft)) {
        croft_notice(CROFT_NOTICE_RULES_RESTORED,
                     "Loading the table again: something else has changed the namespace's rules");
        enforcer->stale = TRUE;
    }

    change(enforcer, &enforcer->host_elements, croft_elements_of_host(host_addresses));
    for (guint i = 0; i < guests->len; i++) {
        CroftNetworkGuest *guest = guests->pdata[i];

        if (croft_links_is_gone(enforcer->netns, guest->tap))
            close_guest(enforcer, guest);
        else if (croft_network_guest_expire(guest, g_get_monotonic_time()))
            enforce(enforcer, guest);
    }
    return reload_if_stale(enforcer, error);
}

gboolean croft_enforcer_throttle(CroftEnforcer *enforcer, GHashTable *address_indexes,
                                 GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&enforcer->lock);
    g_autoptr(GPtrArray) guests = list_guests(enforcer);
    gboolean changed = FALSE;

    for (guint i = 0; i < guests->len; i++) {
        CroftNetworkGuest *guest = guests->pdata[i];
        gboolean wanted =
            g_hash_table_contains(address_indexes, GUINT_TO_POINTER(guest->policy->address_index));

        if (guest->is_throttled == wanted)
            continue;
        guest->is_throttled = wanted;
        enforce(enforcer, guest);
        changed = TRUE;
    }
    return !changed || reload_if_stale(enforcer, error);
}

/* A deleted sandbox's machine may outlast it a little, so the newest of a name counts. */
static const CroftNetworkGuest *find_by_name(CroftEnforcer *enforcer, gint64 owner,
                                             const char *name)
{
    g_autoptr(GPtrArray) guests = list_with_sleepers(enforcer);
    const CroftNetworkGuest *found = NULL;

    for (guint i = 0; i < guests->len; i++) {
        const CroftNetworkGuest *guest = guests->pdata[i];

        if (guest->policy->owner == owner && g_str_equal(guest->policy->name, name) &&
            (found == NULL || guest->since > found->since))
            found = guest;
    }
    return found != NULL ? found : croft_remotes_find(&enforcer->remotes, owner, name);
}

static CroftLookupVerdict resolve_sandbox_name(CroftEnforcer *enforcer,
                                               const CroftNetworkGuest *client, CroftLookup *lookup)
{
    g_autofree char *name = g_strndup(lookup->name, strlen(lookup->name) - strlen(SUFFIX));
    const CroftNetworkGuest *found = find_by_name(enforcer, client->policy->owner, name);

    if (found == NULL)
        return CROFT_VERDICT_REFUSE;
    if (found != client && !croft_policies_are_peers(client->policy, found->policy)) {
        croft_refusals_add(enforcer->refusals, client->policy->sandbox, "dns", lookup->name, 0,
                           "network");
        return CROFT_VERDICT_REFUSE;
    }
    lookup->addresses[lookup->count++] = found->policy->address;
    if (found->policy->address6.family != 0)
        lookup->addresses[lookup->count++] = found->policy->address6;
    return CROFT_VERDICT_ANSWER;
}

static void grant(CroftEnforcer *enforcer, CroftNetworkGuest *guest, guint32 mark,
                  const CroftRange *addresses, guint count)
{
    g_autoptr(GError) error = NULL;
    gboolean changed = FALSE;

    for (guint i = 0; i < count; i++)
        changed |= croft_network_guest_grant(guest, &addresses[i], mark, g_get_monotonic_time());
    if (changed)
        enforce(enforcer, guest);
    if (count > 0 &&
        !(croft_network_guest_save(guest, &error) && reload_if_stale(enforcer, &error)))
        g_message("Cannot allow the addresses of a name: %s", error->message);
}

static CroftLookupVerdict decide(CroftEnforcer *enforcer, CroftLookup *lookup, guint reported)
{
    CroftNetworkGuest *client = g_hash_table_lookup(enforcer->by_address, &lookup->client);

    if (client == NULL || g_str_equal(lookup->name, CROFT_SANDBOX_DOMAIN))
        return CROFT_VERDICT_REFUSE;
    if (g_str_has_suffix(lookup->name, SUFFIX))
        return resolve_sandbox_name(enforcer, client, lookup);

    const CroftEgressEntry *entry = croft_policy_match(client->policy, lookup->name);
    if (entry == NULL && client->policy->resolves_all)
        return CROFT_VERDICT_FORWARD;
    if (entry == NULL) {
        croft_refusals_add(enforcer->refusals, client->policy->sandbox, "dns", lookup->name, 0,
                           "egress");
        return CROFT_VERDICT_REFUSE;
    }
    grant(enforcer, client, entry->mark, lookup->addresses, reported);
    return CROFT_VERDICT_REPORT;
}

void croft_enforcer_check_lookup(CroftEnforcer *enforcer, CroftLookup *lookup)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&enforcer->lock);
    guint reported = lookup->count;

    lookup->count = 0;
    lookup->verdict = decide(enforcer, lookup, reported);
}

gboolean croft_enforcer_check_filter_query(CroftEnforcer *enforcer, const CroftFilterQuery *query)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&enforcer->lock);
    const CroftNetworkGuest *client = g_hash_table_lookup(enforcer->by_address, &query->source);

    if (client == NULL)
        return FALSE;
    if (croft_policy_allows(client->policy, &query->target, query->name))
        return TRUE;

    g_autofree char *address = croft_range_format(&query->target);
    croft_refusals_add(enforcer->refusals, client->policy->sandbox, "tcp",
                       query->name[0] != '\0' ? query->name : address, query->port, "egress");
    return FALSE;
}

char *croft_enforcer_find_sandbox(CroftEnforcer *enforcer, const CroftRange *address)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&enforcer->lock);
    const CroftNetworkGuest *guest = g_hash_table_lookup(enforcer->by_address, address);

    return guest != NULL ? g_strdup(guest->policy->sandbox) : NULL;
}

char *croft_enforcer_find_address(CroftEnforcer *enforcer, const char *machine)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&enforcer->lock);
    const CroftNetworkGuest *guest = g_hash_table_lookup(enforcer->by_machine, machine);

    return guest != NULL ? croft_range_format(&guest->policy->address) : NULL;
}

GHashTable *croft_enforcer_take_unswept(CroftEnforcer *enforcer)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&enforcer->lock);
    GHashTable *due = address_table_new();
    gint64 now = g_get_monotonic_time(), *swept;
    GHashTableIter each;
    gpointer address;

    g_hash_table_iter_init(&each, enforcer->unswept);
    while (g_hash_table_iter_next(&each, &address, (gpointer *)&swept)) {
        if (*swept != 0 && now < *swept + SECOND_SWEEP)
            continue;
        g_hash_table_insert(due, g_memdup2(address, sizeof(CroftRange)), NULL);
        if (*swept == 0)
            *swept = now;
        else
            g_hash_table_iter_remove(&each);
    }
    return due;
}

static void restore_guest(CroftEnforcer *enforcer, const char *machine)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(CroftNetworkGuest) guest =
        croft_network_guest_load(machine, &enforcer->settings, &error);

    if (guest != NULL && guest->policy->host != NULL) {
        sweep_later(enforcer, guest->policy);
        add_remote(enforcer, g_steal_pointer(&guest));
        return;
    }
    if (guest != NULL && guest->tap == NULL) {
        add_sleeper(enforcer, g_steal_pointer(&guest));
        return;
    }
    /* The last run may have ended before a sweep, and the machine may have ended since. */
    if (guest != NULL)
        sweep_later(enforcer, guest->policy);
    if (guest != NULL && croft_links_route(enforcer->netns, guest->tap, guest->policy, &error)) {
        close_conflicting(enforcer, machine, guest->policy);
        add_guest(enforcer, g_steal_pointer(&guest));
        return;
    }
    if (!g_error_matches(error, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        g_message("Machine %s stays closed: %s", machine, error->message);
    croft_network_guest_remove_record(machine);
}

CroftEnforcer *croft_enforcer_new(const CroftSettings *settings, int netns, GError **error)
{
    g_autofree CroftEnforcer *enforcer = g_new0(CroftEnforcer, 1);
    g_auto(GStrv) machines = croft_network_guest_list_records();

    if (!croft_nft_open(&enforcer->nft, netns, error))
        return NULL;
    enforcer->settings = *settings;
    enforcer->netns = netns;
    enforcer->stale = TRUE;
    enforcer->changed = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    enforcer->uses = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    enforcer->refusals = croft_refusals_new();
    enforcer->by_machine = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
                                                 (GDestroyNotify)croft_network_guest_free);
    enforcer->by_address = g_hash_table_new(croft_range_hash, croft_range_equal);
    enforcer->sleepers = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
                                               (GDestroyNotify)croft_network_guest_free);
    enforcer->sleepers_by_address = g_hash_table_new(croft_range_hash, croft_range_equal);
    enforcer->used = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    enforcer->unswept = address_table_new();
    croft_remotes_init(&enforcer->remotes);
    croft_network_numbers_init(&enforcer->numbers);
    g_mutex_init(&enforcer->lock);
    for (char **machine = machines; *machine != NULL; machine++)
        restore_guest(enforcer, *machine);
    return g_steal_pointer(&enforcer);
}
