/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/nft.h"

#include <libnftnl/gen.h>
#include <libnftnl/rule.h>
#include <libnftnl/set.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>

#include "network/elements.h"
#include "network/netlink.h"
#include "network/program.h"

/* The largest change of one guest needs a quarter of this. */
#define BATCH_BYTES_MAX (1 << 20)

/* libnftnl returns NULL only without memory, where GLib would abort too. */
static gpointer allocated(gpointer object)
{
    if (object == NULL)
        g_error("libnftnl is out of memory");
    return object;
}

gboolean croft_nft_open(CroftNft *nft, int netns, GError **error)
{
    *nft = (CroftNft){netns, croft_netlink_open(netns, NETLINK_NETFILTER, 0, error)};
    if (nft->fd < 0)
        return FALSE;
    setsockopt(nft->fd, SOL_SOCKET, SO_SNDBUF, &(int){BATCH_BYTES_MAX}, sizeof(int));
    return TRUE;
}

char *croft_nft_run(int netns, const char *script, GError **error)
{
    return croft_namespace_run(netns, (const char *[]){"nft", "--terse", "--file", "-", NULL},
                               script, error);
}

static void on_generation(const struct nlmsghdr *message, gpointer generation)
{
    struct nftnl_gen *parsed = allocated(nftnl_gen_alloc());

    if (nftnl_gen_nlmsg_parse(message, parsed) == 0)
        *(guint32 *)generation = nftnl_gen_get_u32(parsed, NFTNL_GEN_ID);
    nftnl_gen_free(parsed);
}

static gboolean get_generation(const CroftNft *nft, guint32 *generation)
{
    CroftNetlinkRequest request = {.bytes = {0}};

    nftnl_nlmsg_build_hdr(request.bytes, NFT_MSG_GETGEN, AF_UNSPEC, 0, 0);
    return croft_netlink_call(nft->fd, &request, on_generation, generation);
}

gboolean croft_nft_is_untouched(const CroftNft *nft)
{
    guint32 generation = 0;

    return get_generation(nft, &generation) && generation == nft->generation;
}

gboolean croft_nft_load(CroftNft *nft, const char *body, GError **error)
{
    g_autofree char *script =
        g_strconcat(CROFT_TABLE_REMOVAL "table inet " CROFT_TABLE " {\n", body, "}\n", NULL);

    /* Read before the load, so that a foreign change in between is not taken for ours. */
    if (!get_generation(nft, &nft->generation))
        return croft_fail_errno(error, "Cannot reach nf_tables in the kernel");

    g_autofree char *output = croft_nft_run(nft->netns, script, error);
    nft->generation++;
    return output != NULL;
}

static void on_rule(const struct nlmsghdr *message, gpointer count)
{
    ++*(guint *)count;
}

guint croft_nft_count_rules(const CroftNft *nft)
{
    struct nftnl_rule *filter = allocated(nftnl_rule_alloc());
    CroftNetlinkRequest request = {.bytes = {0}};
    guint count = 0;

    nftnl_rule_set_str(filter, NFTNL_RULE_TABLE, CROFT_TABLE);
    nftnl_rule_nlmsg_build_payload(
        nftnl_nlmsg_build_hdr(request.bytes, NFT_MSG_GETRULE, NFPROTO_INET, NLM_F_DUMP, 0), filter);
    nftnl_rule_free(filter);
    return croft_netlink_call(nft->fd, &request, on_rule, &count) ? count : 0;
}

static void append_message(GByteArray *batch, const struct nlmsghdr *message)
{
    g_byte_array_append(batch, (const guint8 *)message, message->nlmsg_len);
}

static void append_element(GByteArray *batch, guint8 type, const CroftElement *element)
{
    struct nftnl_set *set = allocated(nftnl_set_alloc());
    struct nftnl_set_elem *item = allocated(nftnl_set_elem_alloc());
    gboolean adds = type == NFT_MSG_NEWSETELEM;
    CroftNetlinkRequest request = {.bytes = {0}};

    nftnl_set_elem_set(item, NFTNL_SET_ELEM_KEY, element->key, element->key_size);
    if (element->end_size > 0)
        nftnl_set_elem_set(item, NFTNL_SET_ELEM_KEY_END, element->end, element->end_size);
    if (adds && element->value_size > 0)
        nftnl_set_elem_set(item, NFTNL_SET_ELEM_DATA, &element->value, element->value_size);
    nftnl_set_set_str(set, NFTNL_SET_TABLE, CROFT_TABLE);
    nftnl_set_set_str(set, NFTNL_SET_NAME, element->set);
    nftnl_set_elem_add(set, item);

    nftnl_nlmsg_build_hdr(request.bytes, type, NFPROTO_INET, adds ? NLM_F_CREATE : 0, 0);
    nftnl_set_elems_nlmsg_build_payload(&request.header, set);
    append_message(batch, &request.header);
    nftnl_set_free(set);
}

static void append_difference(GByteArray *batch, guint8 type, GHashTable *these, GHashTable *but)
{
    GHashTableIter each;
    gpointer element;

    if (these == NULL)
        return;
    g_hash_table_iter_init(&each, these);
    while (g_hash_table_iter_next(&each, &element, NULL)) {
        if (but == NULL || !g_hash_table_contains(but, element))
            append_element(batch, type, element);
    }
}

/* libnftnl has no call for the generation, which makes the kernel refuse a batch that is stale. */
static void append_begin(GByteArray *batch, guint32 generation)
{
    CroftNetlinkRequest request = {.bytes = {0}};

    mnl_attr_put_u32(nftnl_batch_begin(request.bytes, 0), NFNL_BATCH_GENID, g_htonl(generation));
    append_message(batch, &request.header);
}

static void append_end(GByteArray *batch)
{
    CroftNetlinkRequest request = {.bytes = {0}};

    append_message(batch, nftnl_batch_end(request.bytes, 0));
}

static void on_failure(const struct nlmsghdr *message, gpointer failure)
{
    if (message->nlmsg_type == NLMSG_ERROR && *(int *)failure == 0)
        *(int *)failure = -((const struct nlmsgerr *)mnl_nlmsg_get_payload(message))->error;
}

gboolean croft_nft_change(CroftNft *nft, GHashTable *from, GHashTable *to, GError **error)
{
    g_autoptr(GByteArray) batch = g_byte_array_new();
    int failure = 0;

    append_begin(batch, nft->generation);

    guint empty = batch->len;
    append_difference(batch, NFT_MSG_DELSETELEM, from, to);
    append_difference(batch, NFT_MSG_NEWSETELEM, to, from);
    if (batch->len == empty)
        return TRUE;
    append_end(batch);

    /* The kernel has applied the batch when send() returns, and replies only to what failed. */
    if (send(nft->fd, batch->data, batch->len, 0) < 0)
        failure = errno;
    else if (!croft_netlink_drain(nft->fd, on_failure, &failure) && failure == 0)
        failure = ENOBUFS;
    if (failure == 0) {
        nft->generation++;
        return TRUE;
    }
    errno = failure;
    return croft_fail_errno(error, "Cannot change the sets of the table");
}
