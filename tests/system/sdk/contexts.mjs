// SPDX-License-Identifier: LGPL-2.1-or-later
// Starts the builds that standard input lists, and prints the error of each, or null.

import { json } from "node:stream/consumers";

import { Croft, InvalidRequestError } from "@croft/sdk";

for (const { name, ...options } of await json(process.stdin)) {
  try {
    await new Croft().images.startBuild(name, options);
    console.log("null");
  } catch (error) {
    if (!(error instanceof InvalidRequestError)) throw error;
    console.log(JSON.stringify(error.message));
  }
}
