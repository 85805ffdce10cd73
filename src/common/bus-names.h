/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where Croft's services are on the system bus. */
#pragma once

#define CROFT_MACHINED_NAME "org.croft.Machine1"
#define CROFT_FLEET_INTERFACE CROFT_MACHINED_NAME ".Fleet"
#define CROFT_MANAGER_PATH "/org/croft/Machine1"
#define CROFT_CLUSTER_BUS_NAME "org.croft.Cluster1"
#define CROFT_CLUSTER_PATH "/org/croft/Cluster1"
#define CROFT_NETWORK_BUS_NAME "org.croft.Network1"
#define CROFT_PROXY_BUS_NAME "org.croft.Proxy1"
#define CROFT_SNAPSHOT_BUS_NAME "org.croft.Snapshot1"
