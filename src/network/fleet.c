/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/fleet.h"

#include <sys/eventfd.h>

#include "common/notice.h"
#include "network/elements.h"
#include "network/links.h"

#define SUFFIX ".croft"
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

static GPtrArray *list_guests(CroftFleet *fleet)
{
    return add_values(g_ptr_array_new(), fleet->by_machine);
}

static GPtrArray *list_with_sleepers(CroftFleet *fleet)
{
    return add_values(list_guests(fleet), fleet->sleepers);
}

/* Takes @wanted, which may be NULL, in place of *@enforced. */
static gboolean exchange(CroftFleet *fleet, GHashTable **enforced, GHashTable *wanted,
                         GError **error)
{
    g_autoptr(GHashTable) before = g_steal_pointer(enforced);

    *enforced = wanted;
    return croft_nft_change(&fleet->nft, before, wanted, error);
}

static gboolean load(CroftFleet *fleet, GError **error)
{
    g_autoptr(GHashTable) ready = croft_elements_of_readiness();
    g_autoptr(GPtrArray) guests = list_with_sleepers(fleet);

    fleet->stale = TRUE;
    if (!croft_nft_load(&fleet->nft, fleet->rules, error) ||
        !croft_nft_change(&fleet->nft, NULL, fleet->host_elements, error))
        return FALSE;
    for (guint i = 0; i < guests->len; i++) {
        CroftGuest *guest = guests->pdata[i];

        g_clear_pointer(&guest->enforced, g_hash_table_unref);
        if (!exchange(fleet, &guest->enforced, croft_elements_of_guest(guest), error))
            return FALSE;
    }
    fleet->stale = !croft_nft_change(&fleet->nft, NULL, ready, error);
    return !fleet->stale;
}

/* A change that the kernel does not take leaves the table to be loaded by settle(). */
static void change(CroftFleet *fleet, GHashTable **enforced, GHashTable *wanted)
{
    g_autoptr(GError) error = NULL;

    if (fleet->stale) {
        g_clear_pointer(enforced, g_hash_table_unref);
        *enforced = wanted;
    } else if (!exchange(fleet, enforced, wanted, &error)) {
        g_message("Loading the table again: %s", error->message);
        fleet->stale = TRUE;
    }
}

static gboolean settle(CroftFleet *fleet, GError **error)
{
    return !fleet->stale || load(fleet, error);
}

static void enforce(CroftFleet *fleet, CroftGuest *guest)
{
    change(fleet, &guest->enforced, croft_elements_of_guest(guest));
}

static void sweep_later(CroftFleet *fleet, const CroftPolicy *policy)
{
    const CroftRange *addresses[] = {&policy->address, &policy->address6};

    for (gsize i = 0; i < G_N_ELEMENTS(addresses) && addresses[i]->family != 0; i++)
        g_hash_table_insert(fleet->unswept, g_memdup2(addresses[i], sizeof(CroftRange)),
                            g_new0(gint64, 1));
}

static void index_addresses(GHashTable *by_address, CroftGuest *guest)
{
    g_hash_table_replace(by_address, &guest->policy->address, guest);
    if (guest->policy->address6.family != 0)
        g_hash_table_replace(by_address, &guest->policy->address6, guest);
}

static void unindex_addresses(CroftFleet *fleet, CroftGuest *guest)
{
    g_hash_table_remove(fleet->by_address, &guest->policy->address);
    g_hash_table_remove(fleet->by_address, &guest->policy->address6);
    sweep_later(fleet, guest->policy);
}

static void close_guest(CroftFleet *fleet, CroftGuest *guest)
{
    croft_guest_remove_record(guest->machine);
    change(fleet, &guest->enforced, NULL);
    unindex_addresses(fleet, guest);
    g_hash_table_remove(fleet->by_machine, guest->machine);
}

static guint32 number_network(CroftFleet *fleet, const GPtrArray *guests, gint64 owner,
                              const char *name)
{
    for (guint i = 0; i < guests->len; i++) {
        const CroftGuest *other = guests->pdata[i];

        for (guint slot = 0; other->policy->owner == owner && other->policy->networks[slot] != NULL;
             slot++) {
            if (g_str_equal(other->policy->networks[slot], name))
                return other->networks[slot];
        }
    }
    return ++fleet->last_network;
}

/* Before @policy is any guest's. */
static void number_networks(CroftFleet *fleet, const CroftPolicy *policy, guint32 *numbers)
{
    g_autoptr(GPtrArray) guests = list_with_sleepers(fleet);

    for (guint slot = 0; policy->networks[slot] != NULL; slot++)
        numbers[slot] = number_network(fleet, guests, policy->owner, policy->networks[slot]);
}

static void close_rivals(CroftFleet *fleet, const char *machine, const CroftPolicy *policy)
{
    g_autoptr(GPtrArray) guests = list_guests(fleet);

    for (guint i = 0; i < guests->len; i++) {
        CroftGuest *other = guests->pdata[i];

        if (!g_str_equal(other->machine, machine) &&
            (g_str_equal(other->policy->sandbox, policy->sandbox) ||
             croft_range_equal(&other->policy->address, &policy->address)))
            close_guest(fleet, other);
    }
}

static CroftGuest *add_guest(CroftFleet *fleet, CroftGuest *guest)
{
    number_networks(fleet, guest->policy, guest->networks);
    g_hash_table_insert(fleet->by_machine, guest->machine, guest);
    index_addresses(fleet->by_address, guest);
    return guest;
}

static void replace_policy(CroftFleet *fleet, CroftGuest *guest, CroftPolicy *policy)
{
    guint32 numbers[CROFT_SLOTS] = {0};

    number_networks(fleet, policy, numbers);
    unindex_addresses(fleet, guest);
    croft_guest_set_policy(guest, policy);
    memcpy(guest->networks, numbers, sizeof numbers);
    index_addresses(fleet->by_address, guest);
    eventfd_write(fleet->changed, 1);
}

gboolean croft_fleet_apply(CroftFleet *fleet, const char *machine, GVariant *source, GError **error)
{
    g_autoptr(CroftPolicy) policy = croft_policy_parse(source, &fleet->settings, error);
    g_autofree char *tap = croft_network_tap_name(machine);

    if (policy == NULL || !croft_links_adopt(fleet->space, tap, error))
        return FALSE;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fleet->lock);
    CroftGuest *guest = g_hash_table_lookup(fleet->by_machine, machine);
    gboolean routed = guest != NULL &&
                      croft_range_equal(&guest->policy->address, &policy->address) &&
                      memcmp(&guest->policy->mac, &policy->mac, sizeof policy->mac) == 0;

    close_rivals(fleet, machine, policy);
    if (guest != NULL)
        replace_policy(fleet, guest, g_steal_pointer(&policy));
    else
        guest = add_guest(fleet, croft_guest_new(machine, g_steal_pointer(&policy)));

    enforce(fleet, guest);
    /* Without its record, a restart would bring back the policy from before. */
    if (croft_guest_save(guest, error) &&
        (routed || croft_links_route(fleet->space, tap, guest->policy, error)))
        return settle(fleet, error);
    close_guest(fleet, guest);
    settle(fleet, NULL);
    return FALSE;
}

gboolean croft_fleet_release(CroftFleet *fleet, const char *machine, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fleet->lock);
    CroftGuest *guest = g_hash_table_lookup(fleet->by_machine, machine);

    if (guest != NULL)
        close_guest(fleet, guest);
    return settle(fleet, error);
}

static void remove_sleeper(CroftFleet *fleet, CroftGuest *sleeper)
{
    if (sleeper == NULL)
        return;
    croft_guest_remove_record(sleeper->machine);
    change(fleet, &sleeper->enforced, NULL);
    g_hash_table_remove(fleet->sleepers_by_address, &sleeper->policy->address);
    g_hash_table_remove(fleet->sleepers_by_address, &sleeper->policy->address6);
    g_hash_table_remove(fleet->sleepers, sleeper->policy->sandbox);
}

/* Takes @sleeper, in place of any that is the same sandbox or has its address. */
static void add_sleeper(CroftFleet *fleet, CroftGuest *sleeper)
{
    const CroftPolicy *policy = sleeper->policy;
    CroftGuest *before = g_hash_table_lookup(fleet->sleepers, policy->sandbox);

    number_networks(fleet, policy, sleeper->networks);
    /* So that what stays the same is never out of the table. */
    if (before != NULL)
        sleeper->enforced = g_steal_pointer(&before->enforced);
    remove_sleeper(fleet, before);
    remove_sleeper(fleet, g_hash_table_lookup(fleet->sleepers_by_address, &policy->address));
    g_hash_table_insert(fleet->sleepers, policy->sandbox, sleeper);
    index_addresses(fleet->sleepers_by_address, sleeper);
    enforce(fleet, sleeper);
}

gboolean croft_fleet_set_sleeper(CroftFleet *fleet, const char *sandbox, GVariant *source,
                                 GError **error)
{
    g_autoptr(CroftPolicy) policy = croft_policy_parse(source, &fleet->settings, error);
    g_autofree char *record = croft_guest_name_sleeper(sandbox);

    if (policy == NULL)
        return FALSE;
    if (!g_str_equal(policy->sandbox, sandbox))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, "The policy is another sandbox's");

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fleet->lock);
    CroftGuest *sleeper = croft_guest_new(record, g_steal_pointer(&policy));

    add_sleeper(fleet, sleeper);
    return croft_guest_save(sleeper, error) && settle(fleet, error);
}

gboolean croft_fleet_remove_sleeper(CroftFleet *fleet, const char *sandbox, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fleet->lock);

    remove_sleeper(fleet, g_hash_table_lookup(fleet->sleepers, sandbox));
    return settle(fleet, error);
}

void croft_fleet_note_use(CroftFleet *fleet, const CroftRange *address)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fleet->lock);
    const CroftGuest *used = g_hash_table_lookup(fleet->by_address, address);

    if (used == NULL && (used = g_hash_table_lookup(fleet->sleepers_by_address, address)) == NULL)
        return;
    g_hash_table_add(fleet->used, g_strdup(used->policy->sandbox));
    eventfd_write(fleet->uses, 1);
}

static GVariant *list_keys(GHashTable *table)
{
    g_autofree gpointer *keys = g_hash_table_get_keys_as_array(table, NULL);

    return g_variant_new_strv((const char *const *)keys, -1);
}

GVariant *croft_fleet_list_sleepers(CroftFleet *fleet)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fleet->lock);

    return list_keys(fleet->sleepers);
}

GVariant *croft_fleet_take_uses(CroftFleet *fleet)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fleet->lock);
    GVariant *used = list_keys(fleet->used);

    g_hash_table_remove_all(fleet->used);
    return used;
}

gboolean croft_fleet_repair(CroftFleet *fleet, const char *rules, const GArray *host_addresses,
                            GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fleet->lock);
    g_autoptr(GPtrArray) guests = list_guests(fleet);

    if (g_strcmp0(fleet->rules, rules) != 0) {
        g_free(fleet->rules);
        fleet->rules = g_strdup(rules);
        fleet->stale = TRUE;
    } else if (!fleet->stale && !croft_nft_is_untouched(&fleet->nft)) {
        croft_notice(CROFT_NOTICE_RULES_RESTORED,
                     "Loading the table again: something else has changed the namespace's rules");
        fleet->stale = TRUE;
    }

    change(fleet, &fleet->host_elements, croft_elements_of_host(host_addresses));
    for (guint i = 0; i < guests->len; i++) {
        CroftGuest *guest = guests->pdata[i];

        if (croft_links_is_gone(fleet->space, guest->tap))
            close_guest(fleet, guest);
        else if (croft_guest_expire(guest, g_get_monotonic_time()))
            enforce(fleet, guest);
    }
    return settle(fleet, error);
}

gboolean croft_fleet_throttle(CroftFleet *fleet, GHashTable *places, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fleet->lock);
    g_autoptr(GPtrArray) guests = list_guests(fleet);
    gboolean changed = FALSE;

    for (guint i = 0; i < guests->len; i++) {
        CroftGuest *guest = guests->pdata[i];
        gboolean wanted = g_hash_table_contains(places, GUINT_TO_POINTER(guest->policy->place));

        if (guest->is_throttled == wanted)
            continue;
        guest->is_throttled = wanted;
        enforce(fleet, guest);
        changed = TRUE;
    }
    return !changed || settle(fleet, error);
}

/* A deleted sandbox's machine may outlast it a little, so the newest of a name counts. */
static const CroftGuest *find_by_name(CroftFleet *fleet, gint64 owner, const char *name)
{
    g_autoptr(GPtrArray) guests = list_with_sleepers(fleet);
    const CroftGuest *found = NULL;

    for (guint i = 0; i < guests->len; i++) {
        const CroftGuest *guest = guests->pdata[i];

        if (guest->policy->owner == owner && g_str_equal(guest->policy->name, name) &&
            (found == NULL || guest->since > found->since))
            found = guest;
    }
    return found;
}

static CroftVerdict judge_sandbox_name(CroftFleet *fleet, const CroftGuest *asker,
                                       CroftLookup *lookup)
{
    g_autofree char *name = g_strndup(lookup->name, strlen(lookup->name) - strlen(SUFFIX));
    const CroftGuest *found = find_by_name(fleet, asker->policy->owner, name);

    if (found == NULL)
        return CROFT_VERDICT_REFUSE;
    if (found != asker && !croft_policies_meet(asker->policy, found->policy)) {
        croft_refusals_add(fleet->refusals, asker->policy->sandbox, "dns", lookup->name, 0,
                           "network");
        return CROFT_VERDICT_REFUSE;
    }
    lookup->addresses[lookup->count++] = found->policy->address;
    if (found->policy->address6.family != 0)
        lookup->addresses[lookup->count++] = found->policy->address6;
    return CROFT_VERDICT_ANSWER;
}

static void grant(CroftFleet *fleet, CroftGuest *guest, guint32 mark, const CroftRange *addresses,
                  guint count)
{
    g_autoptr(GError) error = NULL;
    gboolean changed = FALSE;

    for (guint i = 0; i < count; i++)
        changed |= croft_guest_grant(guest, &addresses[i], mark, g_get_monotonic_time());
    if (changed)
        enforce(fleet, guest);
    if (count > 0 && !(croft_guest_save(guest, &error) && settle(fleet, &error)))
        g_message("Cannot allow the addresses of a name: %s", error->message);
}

static CroftVerdict judge(CroftFleet *fleet, CroftLookup *lookup, guint reported)
{
    CroftGuest *asker = g_hash_table_lookup(fleet->by_address, &lookup->asker);

    if (asker == NULL || g_str_equal(lookup->name, SUFFIX + 1))
        return CROFT_VERDICT_REFUSE;
    if (g_str_has_suffix(lookup->name, SUFFIX))
        return judge_sandbox_name(fleet, asker, lookup);
    if (asker->policy->reach == CROFT_REACH_OPEN)
        return CROFT_VERDICT_FORWARD;

    const CroftEntry *entry = croft_policy_match(asker->policy, lookup->name);
    if (entry == NULL) {
        croft_refusals_add(fleet->refusals, asker->policy->sandbox, "dns", lookup->name, 0,
                           "egress");
        return CROFT_VERDICT_REFUSE;
    }
    grant(fleet, asker, entry->mark, lookup->addresses, reported);
    return CROFT_VERDICT_REPORT;
}

void croft_fleet_judge(CroftFleet *fleet, CroftLookup *lookup)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fleet->lock);
    guint reported = lookup->count;

    lookup->count = 0;
    lookup->verdict = judge(fleet, lookup, reported);
}

gboolean croft_fleet_judge_name(CroftFleet *fleet, const CroftQuestion *question)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fleet->lock);
    const CroftGuest *asker = g_hash_table_lookup(fleet->by_address, &question->source);

    if (asker == NULL)
        return FALSE;
    if (croft_policy_lets_through(asker->policy, &question->target, question->name))
        return TRUE;

    g_autofree char *address = croft_range_format(&question->target);
    croft_refusals_add(fleet->refusals, asker->policy->sandbox, "tcp",
                       question->name[0] != '\0' ? question->name : address, question->port,
                       "egress");
    return FALSE;
}

char *croft_fleet_find_sandbox(CroftFleet *fleet, const CroftRange *address)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fleet->lock);
    const CroftGuest *guest = g_hash_table_lookup(fleet->by_address, address);

    return guest != NULL ? g_strdup(guest->policy->sandbox) : NULL;
}

char *croft_fleet_find_address(CroftFleet *fleet, const char *machine)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fleet->lock);
    const CroftGuest *guest = g_hash_table_lookup(fleet->by_machine, machine);

    return guest != NULL ? croft_range_format(&guest->policy->address) : NULL;
}

GHashTable *croft_fleet_take_unswept(CroftFleet *fleet)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fleet->lock);
    GHashTable *due = address_table_new();
    gint64 now = g_get_monotonic_time(), *swept;
    GHashTableIter each;
    gpointer address;

    g_hash_table_iter_init(&each, fleet->unswept);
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

static void take_up(CroftFleet *fleet, const char *machine)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(CroftGuest) guest = croft_guest_load(machine, &fleet->settings, &error);

    if (guest != NULL && guest->tap == NULL) {
        add_sleeper(fleet, g_steal_pointer(&guest));
        return;
    }
    /* The last run may have ended before a sweep, and the machine may have ended since. */
    if (guest != NULL)
        sweep_later(fleet, guest->policy);
    if (guest != NULL && croft_links_route(fleet->space, guest->tap, guest->policy, &error)) {
        close_rivals(fleet, machine, guest->policy);
        add_guest(fleet, g_steal_pointer(&guest));
        return;
    }
    if (!g_error_matches(error, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        g_message("Machine %s stays closed: %s", machine, error->message);
    croft_guest_remove_record(machine);
}

CroftFleet *croft_fleet_new(const CroftSettings *settings, int space, GError **error)
{
    g_autofree CroftFleet *fleet = g_new0(CroftFleet, 1);
    g_auto(GStrv) machines = croft_guest_list_records();

    if (!croft_nft_open(&fleet->nft, space, error))
        return NULL;
    fleet->settings = *settings;
    fleet->space = space;
    fleet->stale = TRUE;
    fleet->changed = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    fleet->uses = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    fleet->refusals = croft_refusals_new();
    fleet->by_machine =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)croft_guest_free);
    fleet->by_address = g_hash_table_new(croft_range_hash, croft_range_equal);
    fleet->sleepers =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)croft_guest_free);
    fleet->sleepers_by_address = g_hash_table_new(croft_range_hash, croft_range_equal);
    fleet->used = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    fleet->unswept = address_table_new();
    g_mutex_init(&fleet->lock);
    for (char **machine = machines; *machine != NULL; machine++)
        take_up(fleet, *machine);
    return g_steal_pointer(&fleet);
}
