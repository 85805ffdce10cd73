// SPDX-License-Identifier: LGPL-2.1-or-later
// ai-sdk.mjs QUESTION: an agent on the Vercel AI SDK that runs Python, and whose charts are saved.

import { writeFile } from "node:fs/promises";

import { openai } from "@ai-sdk/openai";
import { Croft } from "@croft/sdk";
import { generateText, isStepCount, tool } from "ai";
import { z } from "zod";

const options = { image: "code", isolated: true, deleteAfterSeconds: 3600 };
let charts = 0;

async function saveChart({ png }) {
  if (png) await writeFile(`chart-${++charts}.png`, png, "base64");
}

await new Croft().withSandbox(options, async (sandbox) => {
  const python = tool({
    description: "Runs Python with pandas and matplotlib. Variables last between calls.",
    inputSchema: z.object({ code: z.string() }),
    async execute({ code }, { abortSignal }) {
      const { stdout, stderr, results, error } = await sandbox.runCode(
        code, { timeoutSeconds: 120, signal: abortSignal, onResult: saveChart });
      return { stdout, stderr, shown: results.map((result) => result.text), error };
    },
  });
  const { text } = await generateText({
    model: openai(process.env.MODEL ?? "gpt-5"),
    prompt: process.argv[2],
    tools: { python },
    stopWhen: isStepCount(20),
  });
  console.log(text);
});
