/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A machine's NIC: its tap on the host, and its settings in the guest. */
#pragma once

#include "machine/base/host.h"

/* Reads GuestCA. Returns its text, which is empty if there is none. */
char *croft_nic_read_ca(const CroftSettings *settings, GError **error);

/* Hands the tap to croft-networkd, before the guest first runs. */
CROFT_MUST_USE gboolean croft_nic_attach(CroftHost *host, const char *machine, GError **error);
void croft_nic_detach(CroftHost *host, const char *machine);

/* As OpenSocket of org.croft.Network1. -1 if that fails or is slow: the channel is used then. */
int croft_nic_open_socket(const char *machine, guint16 port, char **address);

/* Adds the gateway, the CA and the addresses of a valid index to an "identity" request. */
void croft_nic_add_settings(GByteArray *request, CroftHost *host, gint64 address_index);
/* Of those, only the addresses. */
void croft_nic_add_address(GByteArray *request, CroftHost *host, gint64 address_index);

/* Whether it lies in the subnet. 0 never does. */
gboolean croft_address_is_valid(CroftHost *host, gint64 address_index);
