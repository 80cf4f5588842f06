// What the servers share. Their arguments are: ADDRESS CERTIFICATE RECORD MODE.
import { appendFileSync, readFileSync } from "node:fs";
import { createServer } from "node:https";

const [address, certificate, recordFile] = process.argv.slice(2);
export const mode = process.argv[5];

export function record(what) {
  appendFileSync(recordFile, `${JSON.stringify(what)}\n`);
}

export function serve(handle) {
  const pem = readFileSync(certificate);
  createServer({ cert: pem, key: pem }, handle).listen(443, address);
}
