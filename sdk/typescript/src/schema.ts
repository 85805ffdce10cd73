// SPDX-License-Identifier: LGPL-2.1-or-later
// Picks types out of what openapi-typescript makes from the API's OpenAPI document.

import type { components, operations } from "./generated/openapi.js";

export type Schemas = components["schemas"];

/** The SDK does not change the arrays that it is given. */
type Input<T> = T extends (infer Item)[] ? readonly Item[] : T;
type Inputs<T> = { [Name in keyof T]: Input<T[Name]> };

/** The fields of an operation's JSON body. */
export type BodyOf<Id extends keyof operations> =
  NonNullable<operations[Id]["requestBody"]> extends { content: { "application/json": infer Body } }
    ? Inputs<Body> : never;

/** An operation's query parameters, without those for paging, which the SDK does itself. */
export type QueryOf<Id extends keyof operations> =
  Omit<NonNullable<operations[Id]["parameters"]["query"]>, "limit" | "cursor">;

/** T, with other types for some of its fields. */
export type Override<T, Changes> = Omit<T, keyof Changes> & Changes;
