/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/nft.h"

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>

#include "network/elements.h"
#include "network/netlink.h"
#include "network/program.h"

/* The largest change of one guest needs a quarter of this. */
#define BATCH_BYTES_MAX (1 << 20)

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
    const struct nlattr *id = croft_netlink_find(message, sizeof(struct nfgenmsg), NFTA_GEN_ID);

    if (id != NULL)
        *(guint32 *)generation = g_ntohl(mnl_attr_get_u32(id));
}

static gboolean get_generation(const CroftNft *nft, guint32 *generation)
{
    CroftNetlinkRequest request;

    croft_netlink_begin_netfilter(&request, NFNL_SUBSYS_NFTABLES, NFT_MSG_GETGEN, 0, AF_UNSPEC, 0);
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

    /* Counted from before, so that a stranger's change in between is not taken for ours. */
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
    CroftNetlinkRequest request;
    guint count = 0;

    croft_netlink_begin_netfilter(&request, NFNL_SUBSYS_NFTABLES, NFT_MSG_GETRULE, NLM_F_DUMP,
                                  NFPROTO_INET, 0);
    mnl_attr_put_strz(&request.header, NFTA_RULE_TABLE, CROFT_TABLE);
    return croft_netlink_call(nft->fd, &request, on_rule, &count) ? count : 0;
}

static void put_data(struct nlmsghdr *message, guint16 type, const void *bytes, gsize size)
{
    if (size == 0)
        return;

    struct nlattr *nest = mnl_attr_nest_start(message, type);
    mnl_attr_put(message, NFTA_DATA_VALUE, size, bytes);
    mnl_attr_nest_end(message, nest);
}

static void append_element(GByteArray *batch, guint8 type, const CroftElement *element)
{
    CroftNetlinkRequest request;
    struct nlmsghdr *message = &request.header;

    croft_netlink_begin_netfilter(&request, NFNL_SUBSYS_NFTABLES, type,
                                  type == NFT_MSG_NEWSETELEM ? NLM_F_CREATE : 0, NFPROTO_INET, 0);
    mnl_attr_put_strz(message, NFTA_SET_ELEM_LIST_TABLE, CROFT_TABLE);
    mnl_attr_put_strz(message, NFTA_SET_ELEM_LIST_SET, element->set);

    struct nlattr *list = mnl_attr_nest_start(message, NFTA_SET_ELEM_LIST_ELEMENTS);
    struct nlattr *item = mnl_attr_nest_start(message, NFTA_LIST_ELEM);
    put_data(message, NFTA_SET_ELEM_KEY, element->key, element->key_size);
    put_data(message, NFTA_SET_ELEM_KEY_END, element->end, element->end_size);
    if (type == NFT_MSG_NEWSETELEM)
        put_data(message, NFTA_SET_ELEM_DATA, &element->value, element->value_size);
    mnl_attr_nest_end(message, item);
    mnl_attr_nest_end(message, list);
    g_byte_array_append(batch, (const guint8 *)message, message->nlmsg_len);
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

static void append_delimiter(GByteArray *batch, guint8 type, guint32 generation)
{
    CroftNetlinkRequest request;

    croft_netlink_begin_netfilter(&request, 0, type, 0, AF_UNSPEC, NFNL_SUBSYS_NFTABLES);
    mnl_attr_put_u32(&request.header, NFNL_BATCH_GENID, g_htonl(generation));
    g_byte_array_append(batch, (const guint8 *)&request, request.header.nlmsg_len);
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

    append_delimiter(batch, NFNL_MSG_BATCH_BEGIN, nft->generation);

    guint empty = batch->len;
    append_difference(batch, NFT_MSG_DELSETELEM, from, to);
    append_difference(batch, NFT_MSG_NEWSETELEM, to, from);
    if (batch->len == empty)
        return TRUE;
    append_delimiter(batch, NFNL_MSG_BATCH_END, nft->generation);

    /* The kernel has done it all when send() returns, and answers only what failed. */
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
