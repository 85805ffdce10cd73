/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* /etc/croft/croft.conf and croft.conf.d/, as croft.conf(5) describes them. */
#pragma once

#include "common/destinations.h"
#include "common/sizes.h"

#define CROFT_SETTING_TEXT_MAX 256
/* Leaves room in a DNS name for a label of full length. */
#define CROFT_HOSTED_DOMAIN_MAX 189

typedef struct {
    gboolean allow_emulation;
    gboolean allow_nesting;
    gboolean fast_path;
    char libvirt_uri[CROFT_SETTING_TEXT_MAX];
    char default_image[CROFT_SETTING_TEXT_MAX];
    CroftSize default_size;
    GTimeSpan default_idle_stop; /* 0 is never */
    GTimeSpan default_ttl;       /* 0 is never */
    gint64 pool_size;            /* these two are -1 for auto */
    gint64 pool_max;
    gint64 template_space;
    gint64 build_cache;
    gint64 builds_at_once; /* -1 for auto */
    double memory_overcommit;
    double disk_overcommit;
    gint64 memory_reserve;
    gint64 disk_reserve;
    gint64 qemu_user_first;
    gint64 qemu_user_count;
    CroftRange subnet;
    CroftRange prefix6; /* its family is 0 if there is none */
    gboolean default_network;
    CroftDestinations exceptions;
    char guest_ca[CROFT_SETTING_TEXT_MAX];    /* a path, or empty */
    char guest_proxy[CROFT_SETTING_TEXT_MAX]; /* a URL, or empty */
    gint64 sandbox_bandwidth;                 /* bytes a second; 0 is no limit */
    gint64 sandbox_connections;
    gint64 total_connections;     /* -1 leaves it to croft-networkd */
    CroftDestinations api_listen; /* in these three, each is one address and has a port */
    CroftDestinations hosted_listen;
    CroftDestinations hosted_plain_listen;
    char hosted_domain[CROFT_SETTING_TEXT_MAX];
    gint64 hosted_url_port; /* 0 leaves it to croft_hosted_domain() */
    gboolean hosted_api;
    char tls_certificate[CROFT_SETTING_TEXT_MAX]; /* a path, or empty */
    char tls_key[CROFT_SETTING_TEXT_MAX];         /* a path, or empty */
    CroftDestinations trusted_proxies;            /* without ports */
    gint64 edge_connections;
    gboolean edge_access_log;
    gint64 owner_running; /* from here to the prices, off is -1 */
    gint64 owner_starts_per_minute;
    gint64 owner_memory;
    gint64 owner_storage;
    gint64 owner_snapshots;
    gint64 guest_snapshots;
    double guest_snapshot_ratio;
    double owner_budget;
    double prices[5]; /* of an hour, from tiny to xlarge */
    char currency[CROFT_SETTING_TEXT_MAX];
    char s3_endpoint[CROFT_SETTING_TEXT_MAX]; /* a URL, or empty */
    char s3_bucket[CROFT_SETTING_TEXT_MAX];   /* BUCKET, BUCKET/PREFIX, or empty for no copies */
    char s3_region[CROFT_SETTING_TEXT_MAX];
} CroftSettings;

void croft_settings_init(CroftSettings *settings);

/* Applies one file's text. An error names @path, the line and the cause. */
CROFT_MUST_USE gboolean croft_settings_apply(CroftSettings *settings, const char *path,
                                             const char *text, gsize length, GError **error);

/* The defaults, then croft.conf, then the drop-ins in the order of their names. */
CROFT_MUST_USE gboolean croft_settings_load(CroftSettings *settings, GError **error);

/* Those that must be the same on all hosts of a cluster, as a floating a{ss}. */
GVariant *croft_settings_describe_shared(const CroftSettings *settings);

/*
 * "Key=value, ..." of @wanted where @other has another value, or NULL. Both are such descriptions,
 * or their JSON as an a{sv}. A key that one lacks is of another release, and does not count.
 */
char *croft_settings_compare_shared(GVariant *wanted, GVariant *other);
