// SPDX-License-Identifier: LGPL-2.1-or-later
// tools/lint runs this from the top of the checkout.

import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

const IN_BROWSER = ["console/**", "**/*.browser.js"];

export default [
  { ignores: ["build*/", "**/dist/", "sdk/typescript/src/generated/"] },
  js.configs.recommended,
  ...typescript.configs.recommended.map((config) => ({ ...config, files: ["**/*.ts"] })),
  { ignores: IN_BROWSER, languageOptions: { globals: globals.node } },
  { files: IN_BROWSER, languageOptions: { globals: globals.browser } },
  {
    rules: {
      eqeqeq: ["error", "smart"],
      "max-len": ["error", { code: 100 }],
      "no-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
];
