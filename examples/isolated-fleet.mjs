// SPDX-License-Identifier: LGPL-2.1-or-later
// Counts the primes below 1,500 in many isolated sandboxes at once.

import { Croft } from "@croft/sdk";

const LIMIT = 1500;
const SCRIPT = 'seq "$1" "$2" "$3" | factor | awk "NF == 2" | wc -l\n';

const count = Number(process.argv[2] ?? 15);
if (!Number.isInteger(count) || count < 1) {
  console.error("Usage: node isolated-fleet.mjs [COUNT]");
  process.exit(2);
}

const croft = new Croft();
// The lease deletes a sandbox even if this program is killed before it can.
const options = { size: "tiny", isolated: true, labels: { example: "fleet" }, leaseSeconds: 300 };

function countShare(share) {
  return croft.withSandbox(options, async (sandbox) => {
    await sandbox.files.write("count.sh", SCRIPT);
    const command = ["sh", "count.sh", `${share + 1}`, `${count}`, `${LIMIT}`];
    const primes = Number((await sandbox.exec(command, { check: true })).stdout);
    console.log(`${sandbox.name} (${sandbox.info.isolated ? "isolated" : "open"}): ${primes}`);
    return primes;
  });
}

// Not Promise.all, which would give up at the first failure, while the others still clean up.
const shares = await Promise.allSettled(Array.from({ length: count }, (_, i) => countShare(i)));
const failure = shares.find((share) => share.status === "rejected");
if (failure) throw failure.reason;
console.log(`${shares.reduce((sum, share) => sum + share.value, 0)} primes below ${LIMIT}`);
