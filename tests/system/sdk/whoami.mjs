// SPDX-License-Identifier: LGPL-2.1-or-later
// For each line of variables and options, prints the owner whom a client acts as, or its error.

import { createInterface } from "node:readline";

import { Croft, CroftError } from "@croft/sdk";

for await (const line of createInterface({ input: process.stdin })) {
  const [variables, options] = JSON.parse(line);
  Object.assign(process.env, variables);
  try {
    const client = new Croft({ ...options, retries: 0 });
    console.log(JSON.stringify((await client.request("GET", "/whoami")).owner));
  } catch (error) {
    if (!(error instanceof CroftError)) throw error;
    console.log(JSON.stringify(`${error.code}: ${error.message}`));
  }
  for (const name of Object.keys(variables)) delete process.env[name];
}
