import { createInterface } from "node:readline";

const methods = {
  initialize: () => ({ operators: ["Slug"] }),
  "Slug.execute": ({ inputs }) => ({
    slug: (inputs.text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []).join("-"),
  }),
};

// Standard output is only for answers. Log with console.error.
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  let answer;
  try {
    answer = { result: methods[method](params) };
  } catch (error) {
    answer = { error: { code: -32000, message: error.message } };
  }
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
}
