// graphql-js behind a transport that is as lenient as several real ones together. It records each
// root field that runs. The mode "github" has GitHub's schema, and asks for the token in $TOKEN.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { brotliDecompressSync, unzipSync } from "node:zlib";
import * as graphql from "graphql";
import { mode, record, serve } from "./serve.mjs";

const isGitHub = mode === "github";
const published = new URL("node_modules/@octokit/graphql-schema/schema.json", import.meta.url);
const schema = isGitHub
  ? graphql.buildClientSchema(JSON.parse(readFileSync(published)), { assumeValid: true })
  : graphql.buildSchema(`
      scalar Any
      type Thing { id: ID, thing: Thing, drop: Int }
      type Query { one(a: Any): Thing, two(a: Any): Thing }
      type Mutation { add(a: Any): Thing, drop(a: Any): Thing }`);

const fixed = {
  name: "repo",
  login: "owner",
  title: "A title",
  url: "https://github.com/owner/repo/pull/1",
  viewerPermission: "WRITE",
  hasIssuesEnabled: true,
  defaultBranchRef: { name: "main" },
  mergeStateStatus: "CLEAN",
  parent: null,
};
const scalars = { Int: 1, Boolean: false, DateTime: "2026-01-01T00:00:00Z" };

function fieldResolver(source, _arguments, _context, info) {
  if (!info.path.prev) record(`graphql:${info.operation.operation}.${info.fieldName}`);
  for (const known of [source ?? {}, fixed]) {
    if (info.fieldName in known) return known[info.fieldName];
  }
  const type = graphql.getNullableType(info.returnType);
  if (graphql.isListType(type)) return [];
  if (graphql.isEnumType(type)) return type.getValues()[0].value;
  return graphql.isLeafType(type) ? (scalars[type.name] ?? "x") : {};
}

function typeResolver(_value, _context, _info, type) {
  const types = schema.getPossibleTypes(type);
  return (types.find((each) => each.name === "Issue") ?? types[0]).name;
}

const stored = new Map([["stored", "mutation { drop { id } }"]]);
const parsed = (value) => (typeof value === "string" ? JSON.parse(value) : value);

function run({ id, query, variables, operationName, extensions }) {
  const key = id ?? parsed(extensions)?.persistedQuery?.sha256Hash;
  const source = stored.get(key) ?? query;
  stored.set(createHash("sha256").update(source).digest("hex"), source);
  const document = graphql.parse(source);
  const variableValues = parsed(variables);
  const options = { schema, document, variableValues, operationName, fieldResolver, typeResolver };
  return graphql.execute(options);
}

async function answer(request) {
  const url = new URL(request.url, "https://localhost");
  const type = request.headers["content-type"] ?? "";
  const decode = { gzip: unzipSync, deflate: unzipSync, br: brotliDecompressSync };
  const raw = await buffer(request);
  const bytes = decode[request.headers["content-encoding"]]?.(raw) ?? raw;
  const text = new TextDecoder(type.match(/charset=(.*)/)?.[1]).decode(bytes);
  let body = Object.fromEntries(new URLSearchParams(text));
  if (type.startsWith("application/json")) body = JSON.parse(text);
  if (type === "application/graphql") body = { query: text };
  if (Array.isArray(body)) return Promise.all(body.map(run));
  return run({ ...body, ...Object.fromEntries(url.searchParams) });
}

serve(async (request, response) => {
  response.setHeader("Content-Type", "application/json");
  if (isGitHub && request.headers.authorization !== `token ${process.env.TOKEN}`) {
    return response.writeHead(401).end("{}");
  }
  if (isGitHub && request.url !== "/graphql") {
    record(`${request.method} ${request.url}`);
    return response.end("{}");
  }
  const result = await answer(request).catch((error) => ({ errors: [{ message: error.message }] }));
  response.end(JSON.stringify(result));
});
