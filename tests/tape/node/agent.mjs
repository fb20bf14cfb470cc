// An agent on the official Node client, configured only by its environment.
import OpenAI from "openai";

const client = new OpenAI({ maxRetries: 0 });
const question = process.argv[2];
const stream = await client.chat.completions.create({
  model: "m",
  messages: [{ role: "user", content: question }],
  stream: true,
});
for await (const chunk of stream) process.stdout.write(chunk.choices[0].delta.content ?? "");
const response = await client.responses.create({ model: "m", input: question });
console.log(`|${response.output_text}`);
